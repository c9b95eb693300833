#include "agent/tasks/variables.h"

#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "job/environment.h"
#include "quirks/open_mpi.h"

namespace pmix_custom {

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

Result<std::string> find_executable(const Program& program) {
    if (program.argv.empty()) return fail(Errc::malformed, "a program has no name");
    if (access((program.directory + "/.").c_str(), X_OK) != 0) {
        return fail_errno("the working directory " + printable(program.directory) + " is unusable");
    }
    const std::string& name = program.argv.front();
    if (auto path = find_program(name, value_of(program.environment, "PATH"), program.directory)) return *path;
    return fail(Errc::not_found, "there is no program {} to run. Check its name, its permissions and PATH",
                printable(name));
}

Environment environment_for(const Program& program, uint32_t slot, uint32_t gpus_per_task) {
    Environment environment = program.environment;
    environment["PWD"] = program.directory;
    const std::string file = find_executable(program).value_or(program.argv.front());
    environment[Invocation::variable] =
        wire::to_text(Invocation{program.directory, file, program.argv, slot, gpus_per_task});
    return environment;
}

void add_variables_of_step(launch::TaskReply& reply, const Step& step, Rank rank, uint32_t node_rank,
                           const crypto::Secret& secret) {
    reply.set.merge(open_mpi::variables(secret));
    reply.passed_on = step.settings.task_environment;
    const uint32_t app = step.layout.app_of(rank);
    if (const TaskCommand* command = command_of_app(step.commands, app, step.layout.apps().size())) {
        reply.command = command->words;
        reply.is_first_of_command = rank == step.layout.apps()[app].first;
    }
    if (step.programs.empty()) return;
    // Whatever the parent passes on, the rank's identity is ours to give.
    for (auto& [name, value] : environment_for(step.programs.at(app), node_rank, step.gpus_per_task)) {
        if (!reply.set.contains(name)) reply.passed_on.emplace(name, std::move(value));
    }
}

}  // namespace pmix_custom
