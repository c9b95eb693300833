#include "srun/needs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/fd.h"
#include "base/process.h"
#include "base/result.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

// The word may be a whole script, as after `bash -c`.
bool names_mpirun(std::string_view word) {
    constexpr auto launchers = std::to_array<std::string_view>({"mpirun", "mpiexec", "orterun", "oshrun"});
    const auto parts = split(word, " \t\n/;&|(");
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return starts_with_any(part, launchers); });
}

// The names that a program imports come early in its file.
bool imports_job_get_rank(const std::string& path) {
    constexpr size_t head_bytes = size_t{1} << 20U;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    std::string head(head_bytes, '\0');
    head.resize(static_cast<size_t>(std::max<ssize_t>(pread(file.get(), head.data(), head.size(), 0), 0)));
    return head.starts_with("\177ELF") && head.find("PMI2_Job_GetRank") != std::string::npos &&
           head.find("libpmi2.so") != std::string::npos;
}

}  // namespace

TaskNeeds needs_of(const std::vector<Component>& components, const std::string& search_path, uint32_t ranks) {
    // Enough to see past a wrapper, such as numactl with its options. A lone rank gets no PMI_ID anyway.
    const size_t most_words = ranks > 1 ? 6 : 0;
    TaskNeeds needs;
    for (const auto& [multi_prog, command] : components) {
        needs.may_run_mpirun |= std::any_of(command.begin(), command.end(), names_mpirun);
        for (size_t at = 0; at < std::min(command.size(), most_words) && !needs.needs_pmi_fd; ++at) {
            const auto program = find_program(command[at], search_path, ".");
            needs.needs_pmi_fd = program && imports_job_get_rank(*program);
        }
    }
    return needs;
}

}  // namespace pmix_custom
