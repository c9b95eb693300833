#include "pmix/workarounds/shared_store.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/log.h"
#include "job/environment.h"
#include "pmix/workarounds/repairs.h"

namespace pmix_custom::pmix {

std::string directory_of_shared_store(const Environment& client_environment) {
    return value_of(client_environment, "PMIX_DSTORE_21_BASE_PATH");
}

void free_reader_slots(const std::string& directory, std::string_view nspace) {
    // Without the repairs a later program would read old values, so it is left to fall back as under stock.
    if (directory.empty() || !pmix_custom_store_is_repaired()) return;
    // The file of locks, from 4.2.0 to 4.2.9. A 32-bit flag for each slot follows this, and the mutexes come later.
    struct {
        size_t file_bytes;
        uint32_t slots;
        size_t mutex_bytes;
        size_t mutexes_at;
    } header{};
    const std::string path = fmt::format("{}/smlockseg-{}", directory, nspace);
    const Fd file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (read(file.get(), &header, sizeof header) != sizeof header) return;
    const size_t flag_bytes = header.slots * sizeof(int32_t);
    if (sizeof header + flag_bytes > header.mutexes_at || !write_all(file, std::string(flag_bytes, '\0')))
        log::error("can't free the readers' slots in {}", path);
}

}  // namespace pmix_custom::pmix
