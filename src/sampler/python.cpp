#include "sampler/python.h"

#include <sys/wait.h>

#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"

namespace pmix_custom::sampler {

std::vector<StackFrame> python_frames_of(pid_t pid) {
    // Not the job's own PATH, since we run outside the job's limits.
    const auto py_spy = find_program("py-spy", "/usr/local/bin:/usr/bin", "/");
    const auto output = file_in_memory("py-spy");
    if (!py_spy || !output) return {};
    const auto started =
        start_process({"/usr/bin/timeout",
                       {"timeout", "--signal=KILL", "3", *py_spy, "dump", "--pid", std::to_string(pid)},
                       {},
                       {-1, output->get(), -1}});
    if (!started || waitpid(*started, nullptr, 0) != *started) return {};
    return python_frames_in(read_file(fmt::format("/proc/self/fd/{}", output->get()), size_t{1} << 20U).value_or(""),
                            pid);
}

// Thread 4711 (idle): "MainThread"
//     solve (model.py:12)
std::vector<StackFrame> python_frames_in(std::string_view dump, pid_t pid) {
    std::vector<StackFrame> frames;
    bool of_main_thread = false;
    for (const std::string_view line : split(dump, "\n")) {
        const size_t bracket = line.find(" (");
        if (!line.starts_with(' ')) {
            of_main_thread = line.starts_with(fmt::format("Thread {} ", pid)) || line.ends_with(R"("MainThread")");
        } else if (of_main_thread && bracket != std::string_view::npos && line.ends_with(')')) {
            frames.push_back({std::string(trim(line.substr(0, bracket))),
                              std::string(line.substr(bracket + 2, line.size() - bracket - 3)), "python"});
        }
    }
    return frames;
}

}  // namespace pmix_custom::sampler
