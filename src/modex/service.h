// The PMIx bridge's own logic: what the agent does about clients, collectives and gets. It knows libpmix only as a
// Library, so the simulator runs all of it. It belongs to the loop's thread, and must last as long as the loop runs.
#pragma once

#include "modex/gets.h"
#include "modex/joins.h"

namespace pmix_custom::modex {

class Service {
public:
    // With `takes_short_cut`, the caller must offer every get to short_cut() before libpmix sees it.
    Service(Node& node, Library& library, bool takes_short_cut)
        : node_(node),
          short_cut_(node.step, takes_short_cut),
          commits_(node, library),
          fences_(node, library, short_cut_),
          joins_(node, library, fences_),
          gets_(node, library, short_cut_, commits_, fences_) {}

    // `program` is the client's pid, or 0. It `is_second` if the rank's last client is still connected.
    void connected(Rank rank, uint32_t program, bool is_second) {
        if (node_.local_ranks.find(rank) == nullptr) return;
        node_.local_ranks.connected(rank, program);
        if (is_second && !node_.local_ranks.is_under_shell(rank)) node_.reporter.second_client(rank);
    }

    void join(CollectiveRequest request, Callback<Bytes> done) { joins_.join(std::move(request), std::move(done)); }
    void get(const Get& wanted, Callback<Bytes> done) { gets_.get(wanted, std::move(done)); }

    // For any thread. The caller closes it when a task's second program connects, before that can make a get.
    ShortCut& short_cut() { return short_cut_; }

private:
    Node& node_;
    ShortCut short_cut_;
    Commits commits_;
    Fences fences_;
    Joins joins_;
    Gets gets_;
};

}  // namespace pmix_custom::modex
