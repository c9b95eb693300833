// Serves the data of this node's ranks to those who ask for it between fences.
#pragma once

#include <list>
#include <map>

#include "modex/library.h"
#include "node/node.h"

namespace pmix_custom::modex {

class Commits {
public:
    Commits(Node& node, Library& library);

    // It waits for the rank's first commit, and fails if the rank finishes without one. Then it waits for the key, for
    // as long as the request says.
    void serve(const service::Fetch& request, const Callback<Bytes>& reply);

    // Whether another node's libpmix may hold data that it has fetched from here.
    bool has_served() const { return last_question_ > 0; }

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

}  // namespace pmix_custom::modex
