// The PMIx bridge's own logic: what the agent does about clients, collectives and gets. It knows libpmix only as a
// Library, so the simulator runs all of it. It belongs to the loop's thread, and must last as long as the loop runs.
#pragma once

#include "modex/gets.h"
#include "modex/joins.h"

namespace pmix_custom::modex {

class Service {
public:
    Service(Node& node, Library& library, Policy policy)
        : node_(node),
          kept_(node.step),
          commits_(node, library),
          fences_(node, library, kept_, commits_, policy),
          joins_(node, library, fences_),
          gets_(node, library, kept_, commits_) {}

    // `program` is the client's pid, or 0. It `is_second` if the rank's last client is still connected.
    void connected(Rank rank, uint32_t program, bool is_second) {
        if (node_.local_ranks.find(rank) == nullptr) return;
        node_.local_ranks.connected(rank, program);
        fences_.on_new_program(rank);
        if (is_second && !node_.local_ranks.is_under_shell(rank)) node_.reporter.second_client(rank);
    }
    // The client is to wait for `done`. By then the coordinator is being told, so it never takes a later loss of this
    // agent for harm.
    void finalized(Rank rank, const Action& done) {
        node_.local_ranks.finalized(rank);
        node_.local_ranks.all_finished() ? fences_.look_once_more(done) : done();
    }

    void join(CollectiveRequest request, Callback<Bytes> done) { joins_.join(std::move(request), std::move(done)); }
    void get(const Get& wanted, Callback<Bytes> done) { gets_.get(wanted, std::move(done)); }

    // For any thread.
    KeptValues& kept() { return kept_; }

private:
    Node& node_;
    KeptValues kept_;
    Commits commits_;
    Fences fences_;
    Joins joins_;
    Gets gets_;
};

}  // namespace pmix_custom::modex
