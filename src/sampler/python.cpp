#include "sampler/python.h"

#include <algorithm>
#include <filesystem>

#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"
#include "job/environment.h"
#include "sampler/confinement.h"

namespace pmix_custom::sampler {
namespace {

// Beside the interpreter, as in a virtual environment that was not activated, or on the process's own PATH. Both may
// lie in its container.
std::optional<std::string> find_py_spy(pid_t pid) {
    const std::filesystem::path interpreter = read_head(fmt::format("/proc/{}/cmdline", pid), 4096).c_str();
    const std::string directories =
        interpreter.parent_path().native() + ":" + value_of(environment_of_process(pid), "PATH");
    std::string search_path;
    for (const std::string_view directory : split(directories, ":")) {
        search_path += fmt::format("/proc/{}/{}/{}:", pid, directory.starts_with('/') ? "root" : "cwd", directory);
    }
    return find_program("py-spy", search_path + "/usr/local/bin:/usr/bin", "/");
}

}  // namespace

Result<PythonStacks> PythonStacks::of(pid_t pid) {
    const auto py_spy = find_py_spy(pid);
    if (!py_spy) return fail("in Python: install py-spy in the job's environment to see its frames");
    // Without --nonblocking it would stop the process. With it, it can trip over a frame that is just changing.
    constexpr int tries = 3;
    Result<std::string> dump;
    for (int left = tries; left > 0; --left) {
        dump = run_confined({*py_spy, "dump", "--nonblocking", "--pid", std::to_string(pid)}, pid);
        if (dump) return PythonStacks(*dump);
        if (dump.error().code == Errc::timed_out) break;
    }
    return fail("in Python, but py-spy {}", dump.error().message);
}

// Thread 4711 (idle): "MainThread"
//     solve (model.py:12)
PythonStacks::PythonStacks(std::string_view dump) {
    constexpr std::string_view heading = "Thread ";
    for (const std::string_view line : split(dump, "\n")) {
        const size_t bracket = line.find(" (");
        if (line.starts_with(heading)) {
            threads_.push_back({std::strtoull(std::string(line.substr(heading.size())).c_str(), nullptr, 0),
                                line.ends_with(R"("MainThread")")});
        } else if (!threads_.empty() && bracket != std::string_view::npos && line.ends_with(')')) {
            threads_.back().frames.push_back({std::string(trim(line.substr(0, bracket))),
                                              std::string(line.substr(bracket + 2, line.size() - bracket - 3)),
                                              "python"});
        }
    }
    // A program that has not imported `threading` has one thread, without a name.
    if (threads_.size() == 1) threads_.front().is_main = true;
}

std::vector<StackFrame> PythonStacks::frames_of(pid_t thread, bool is_main_thread, uint64_t stack_pointer) const {
    // The C library keeps a thread's pthread_t just above its stack.
    constexpr uint64_t largest_used_stack = uint64_t{1} << 20U;
    const auto found = std::ranges::find_if(threads_, [&](const Thread& one) {
        return one.id == static_cast<uint64_t>(thread) ||
               (is_main_thread ? one.is_main : one.id - stack_pointer < largest_used_stack);
    });
    return found == threads_.end() ? std::vector<StackFrame>() : found->frames;
}

}  // namespace pmix_custom::sampler
