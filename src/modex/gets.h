// Gets for which libpmix has no data. They are answered from what is kept, or else by the rank's own node.
#pragma once

#include "modex/commits.h"
#include "modex/kept_values.h"

namespace pmix_custom::modex {

struct Get {
    StepId step;
    std::optional<Rank> rank;  // nothing for the step as a whole
    std::string key;           // empty if the client wants all, or wants them afresh
    std::optional<std::chrono::seconds> timeout = {};
};

class Gets {
public:
    Gets(Node& node, Library& library, KeptValues& kept, Commits& commits)
        : node_(node), library_(library), kept_(kept), commits_(commits) {}

    // `done` gets what libpmix is to store, unless the step is ending and the rank is better left waiting.
    void get(const Get& wanted, Callback<Bytes> done);

private:
    service::Fetch request_for(const Get& wanted) const;
    void fetch(const Get& wanted, Callback<Bytes> done);
    void on_failure(Rank rank, const Error& reason, const Callback<Bytes>& done);

    Node& node_;
    Library& library_;
    KeptValues& kept_;
    Commits& commits_;
};

}  // namespace pmix_custom::modex
