// Gets for which libpmix has no data: asking the rank's own node, and answering there.
#pragma once

#include <list>
#include <map>

#include "modex/fences.h"
#include "modex/library.h"
#include "node/node.h"

namespace pmix_custom::modex {

// Serves the data of this node's ranks to those who ask for it between fences.
class Commits {
public:
    Commits(Node& node, Library& library);

    // Waits for the rank's first commit, and fails if the rank finishes without one. Then waits for the key, for
    // as long as the request says.
    void serve(const service::Fetch& request, const Callback<Bytes>& reply);

private:
    // libpmix is asked once for all who want a rank's data at the same time.
    struct Question {
        uint64_t number = 0;
        std::vector<Callback<Bytes>> askers;
    };

    void await_key(const service::Fetch& request, TimePoint due, Duration pause, const Callback<Bytes>& reply);
    void when_committed(Rank rank, Callback<Bytes> done);
    void give_up_if_finished(Rank rank);
    void answer(Rank rank, const Result<Bytes>& data);

    Node& node_;
    Library& library_;
    std::map<Rank, Question> questions_;
    uint64_t last_question_ = 0;
    std::list<std::unique_ptr<Timer>> key_timers_;  // one for each open request whose key has not come yet
};

struct Get {
    StepId step;
    std::optional<Rank> rank;  // nothing for the step as a whole
    std::string key;           // empty if the client wants all, or wants them afresh
    std::optional<std::chrono::seconds> timeout = {};
};

class Gets {
public:
    Gets(Node& node, Library& library, ShortCut& short_cut, Commits& commits, const Fences& fences)
        : node_(node), library_(library), short_cut_(short_cut), commits_(commits), fences_(fences) {}

    // `done` gets what libpmix is to store, unless the step is ending and the rank is better left waiting.
    void get(const Get& wanted, Callback<Bytes> done);

private:
    service::Fetch request_for(const Get& wanted) const;
    void fetch(const Get& wanted, Callback<Bytes> done);
    void on_failure(Rank rank, const Error& reason, const Callback<Bytes>& done);

    Node& node_;
    Library& library_;
    ShortCut& short_cut_;
    Commits& commits_;
    const Fences& fences_;
};

}  // namespace pmix_custom::modex
