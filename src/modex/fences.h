// The data of PMIx fences: what this node brings, and what becomes of the result.
//
// libpmix hands over a blob with all that the node's ranks have ever put, and would store every node's blob anew. If we
// can answer gets ourselves, the node brings only its new values instead, and the agents keep the result. If only some
// can, or the blobs are large, all go round once more with their blobs. From then on libpmix gets every fence's data.
#pragma once

#include <set>

#include "modex/commits.h"
#include "modex/history.h"
#include "modex/kept_values.h"
#include "node/node.h"

namespace pmix_custom::modex {

// Which values the agent may keep from libpmix.
enum class Keeping : uint8_t {
    nothing,
    open_mpi,  // libpmix asks us for what it lacks, unless the get is immediate or for any rank, as Open MPI's are not
    anything,  // we see every get first
};

struct Policy {
    Keeping keeping = Keeping::nothing;
    // Stock's clients on libpmix 4 read a shared store, and so see a key's new value. Ours keep what they have got.
    bool stock_sees_changes = false;
    // Ours read such a store too, but only each task's first program does.
    bool shares_with_first_programs = false;
};

// What libpmix has handed over with a fence that collects data.
struct Collected {
    Bytes blob;
    bool is_partial = false;          // it was made before all the ranks had come
    bool has_foreign_client = false;  // whose release of libpmix we can't answer
};

class Fences {
public:
    Fences(Node& node, Library& library, KeptValues& kept, const Commits& commits, Policy policy);

    // `done` gets what libpmix is to store.
    void join(const CollectiveId& id, const std::optional<Collected>& collected, Callback<Bytes> done);

    // Ranks have met without collecting data, so each may now expect its neighbours' latest values.
    void on_barrier();
    void on_new_program(Rank rank);
    // The node's last program is finalizing, which is the last chance to notice a value that has changed. `done`
    // waits until srun has heard of one, since srun ends with the tasks.
    void look_once_more(const Action& done);

private:
    bool watches_own_node() const;
    void look_at_own_node(Action done);
    void look_for_other_nodes(Action done);
    fence::Part part_for(const CollectiveId& id, const Collected& collected);
    bool is_worth_own_round(const Bytes& blob) const;
    void meet(const CollectiveId& id, const std::optional<fence::Part>& own, const Collected& collected,
              Callback<Bytes> done);
    void conclude(CollectiveId id, const std::vector<fence::Part>& parts, const Collected& collected,
                  Callback<Bytes> done);
    void tell_of_stale_values(std::string_view problem, std::string_view remedy);
    fence::PutAnew worst_of(const std::vector<std::string>& keys_put_anew) const;
    void on_put_anew(NodeId home, fence::PutAnew what);

    Node& node_;
    Library& library_;
    KeptValues& kept_;
    const Commits& commits_;
    Policy policy_;

    bool is_telling_ = false;  // until srun has heard of a stale value
    std::vector<Action> after_telling_;
    std::set<Rank> have_connected_;

    History for_own_node_;
    uint64_t quiet_barriers_ = 0;  // since a look last found a new key

    History for_other_nodes_;
    std::vector<Values> unsent_;                         // by local rank
    fence::PutAnew put_anew_ = fence::PutAnew::nothing;  // since the last fence that collected
    // None of these is ever cleared: what libpmix or a client has been given can't be taken back.
    bool only_open_mpi_ = true;
    bool may_keep_;
    bool has_kept_ = false;
    bool has_handed_over_ = false;
    bool told_ = false;
};

}  // namespace pmix_custom::modex
