#include "quirks/pmi_clients.h"

#include "base/files.h"

namespace pmix_custom::libpmi2 {

// The names that a file imports come early in it. libpmi2 itself has both names too, as its own.
bool imports_job_get_rank(const std::string& path) {
    const std::string head = read_head(path, size_t{1} << 20U);
    const auto has = [&](std::string_view name) { return head.find(name) != std::string::npos; };
    return head.starts_with("\177ELF") && has("PMI2_Job_GetRank") && has("libpmi2.so") &&
           path.find("/libpmi2.so") == std::string::npos;
}

}  // namespace pmix_custom::libpmi2
