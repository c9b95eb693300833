// Finds out that a step has hung, at the cost of one question to one node for as long as it has not.
//
//     one node is held for 10 s --> all nodes are held for 60 s --> all still are --> the notice --> a rank moves
//
// Any other answer leads back to the start, and the node that gave it is the one to be asked next.
#pragma once

#include "coordinator/coordinator.h"

namespace pmix_custom {

class HangWatch {
public:
    // Prints a heading with the ranks' stacks.
    using Printer = std::function<void(const std::string& heading, Action done)>;

    HangWatch(Loop& loop, Coordinator& coordinator, Srun& srun, Printer print_stacks);

private:
    using Continuation = std::function<void(const Holds&, Duration held_for)>;

    void ask_one();
    void ask_all(std::chrono::seconds time, Continuation all_held);
    void ask(const std::vector<NodeId>& nodes, std::chrono::seconds time, Continuation all_held);
    void conclude(const Holds& holds, Duration held_for);
    void start_over();
    void note_movement();
    bool has_ranks(NodeId node) const;

    Coordinator& coordinator_;
    Srun& srun_;
    Printer print_stacks_;
    std::unique_ptr<Timer> timer_;
    NodeId first_to_ask_ = 0;
    uint64_t round_ = 0;  // an answer to an earlier round is out of date
    std::string told_;    // what the user was told of the hang, until the step has moved again
    uint64_t told_round_ = 0;
};

}  // namespace pmix_custom
