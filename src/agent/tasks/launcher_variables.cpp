#include "agent/tasks/launcher_variables.h"

namespace pmix_custom {

Environment mpirun_variables(const Step& step, Rank rank, uint32_t node_rank) {
    const std::string size = std::to_string(step.layout.size());
    const std::string local_rank = std::to_string(step.layout.local_rank(rank));
    const std::string local_size = std::to_string(step.local_ranks().size());
    return {
        {"OMPI_COMM_WORLD_RANK", std::to_string(rank)},
        {"OMPI_COMM_WORLD_SIZE", size},
        {"OMPI_COMM_WORLD_LOCAL_RANK", local_rank},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", local_size},
        {"OMPI_COMM_WORLD_NODE_RANK", std::to_string(node_rank)},
        {"PMI_RANK", std::to_string(rank)},
        {"PMI_SIZE", size},
        {"MPI_LOCALRANKID", local_rank},
        {"MPI_LOCALNRANKS", local_size},
    };
}

Environment torch_variables(const Step& step, Rank rank, const control::Rendezvous& rendezvous) {
    return {
        {"RANK", std::to_string(rank)},
        {"WORLD_SIZE", std::to_string(step.layout.size())},
        {"LOCAL_RANK", std::to_string(step.layout.local_rank(rank))},
        {"LOCAL_WORLD_SIZE", std::to_string(step.local_ranks().size())},
        {"GROUP_RANK", std::to_string(step.self)},
        {"GROUP_WORLD_SIZE", std::to_string(step.layout.node_count())},
        {"MASTER_ADDR", rendezvous.host},
        {"MASTER_PORT", std::to_string(rendezvous.port)},
    };
}

}  // namespace pmix_custom
