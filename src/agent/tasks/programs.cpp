#include "agent/tasks/programs.h"

#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "base/wire_text.h"
#include "job/environment.h"

namespace pmix_custom {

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

}  // namespace pmix_custom
