// pmix-custom-exec: what srun starts for each rank of a spawned step. It becomes that rank's program.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/process.h"
#include "base/text.h"
#include "base/wire_text.h"
#include "job/program.h"

namespace pmix_custom {
namespace {

// Returns only if it fails.
Error become_program() {
    // The directory, the file, and then argv.
    const char* text = std::getenv(Program::variable);
    const auto command = wire::from_text<std::vector<std::string>>(text == nullptr ? "" : text);
    if (!command || command->size() < 3) return {Errc::malformed, "it is only for steps that an MPI program spawns"};
    unsetenv(Program::variable);

    const std::string& directory = (*command)[0];
    const std::string& file = (*command)[1];
    if (chdir(directory.c_str()) != 0) return fail_errno(printable(directory)).value();
    execv(file.c_str(), CStrings({command->begin() + 2, command->end()}).get());
    return fail_errno(printable(file)).value();
}

}  // namespace
}  // namespace pmix_custom

int main() {
    try {
        std::fprintf(stderr, "pmix-custom-exec: %s\n", pmix_custom::become_program().message.c_str());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "pmix-custom-exec: %s\n", error.what());
    }
    return 127;
}
