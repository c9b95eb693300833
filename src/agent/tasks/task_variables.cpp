#include "agent/tasks/task_variables.h"

#include "agent/tasks/programs.h"
#include "base/wire.h"

namespace pmix_custom {
namespace {

// Omni-Path's PSM2 wants one key that all ranks share and no other step has. It gives away nothing of the secret.
std::string transport_key(const crypto::Secret& secret) {
    const crypto::Proof bits = crypto::prove(secret, "transport key");
    const char* raw = reinterpret_cast<const char*>(bits.data());
    return fmt::format("{:016x}-{:016x}", wire::load<uint64_t>(raw), wire::load<uint64_t>(raw + sizeof(uint64_t)));
}

}  // namespace

void add_variables_of_step(launch::TaskReply& reply, const Step& step, Rank rank, uint32_t node_rank,
                           const crypto::Secret& secret) {
    reply.set["OMPI_MCA_orte_precondition_transports"] = transport_key(secret);
    // Open MPI 5's two-level collectives leave a rank waiting in a communicator that has been revoked.
    if (step.settings.fault_tolerant) reply.set_if_unset["OMPI_MCA_coll_han_priority"] = "0";

    reply.passed_on = step.settings.task_environment;
    if (step.programs.empty()) return;
    // Whatever the parent passes on, the rank's identity is ours to give.
    for (auto& [name, value] :
         environment_for(step.programs.at(step.layout.app_of(rank)), node_rank, step.gpus_per_task)) {
        if (!reply.set.contains(name)) reply.passed_on.emplace(name, std::move(value));
    }
}

}  // namespace pmix_custom
