#include "pmi/caller.h"

#include "base/text.h"
#include "job/environment.h"
#include "linux/process_state.h"
#include "quirks/pmi_clients.h"

namespace pmix_custom::pmi {

std::optional<Caller> Callers::find(uint64_t socket, const RankState& likeliest, const std::vector<RankState>& tasks) {
    constexpr size_t most_remembered = 65536;
    if (holders_.size() > most_remembered) holders_.clear();
    if (!holders_.contains(socket)) note_sockets_of(likeliest);
    for (const RankState& task : holders_.contains(socket) ? std::vector<RankState>() : tasks) note_sockets_of(task);
    const auto found = holders_.extract(socket);
    return found ? std::optional(found.mapped()) : std::nullopt;
}

void Callers::note_sockets_of(const RankState& task) {
    if (task.pid == 0 || task.ended) return;
    for (const pid_t member : process_state::family_of(static_cast<pid_t>(task.pid))) {
        for (const uint64_t socket : process_state::sockets_of(member))
            holders_.try_emplace(socket, Caller{task.rank, member});
    }
}

bool Callers::misreads_rank(const Caller& caller) {
    const Environment given = environment_of_process(caller.pid);
    const auto believed = given.contains("PMI_ID") ? 0 : parse_number<Rank>(value_of(given, "PMI_RANK")).value_or(0);
    if (believed == caller.rank) return false;

    const std::string maps = read_file(fmt::format("/proc/{}/maps", caller.pid), size_t{16} << 20U).value_or("");
    for (const std::string_view line : split(maps, "\n")) {
        const size_t path = line.find('/');
        if (path == std::string_view::npos || line.find(" r-xp ") == std::string_view::npos) continue;
        const auto [file, is_new] = importers_.try_emplace(std::string(line.substr(path)));
        if (is_new)
            file->second = libpmi2::imports_job_get_rank(fmt::format("/proc/{}/root{}", caller.pid, file->first));
        if (file->second) return true;
    }
    return false;
}

// PMI_JOBID tells that apart from a container that was handed only the port.
bool is_meant_to_run_alone(pid_t caller) {
    const Environment given = environment_of_process(caller);
    return given.contains("PMI_JOBID") && !given.contains("PMI_RANK") && !given.contains("PMI_SIZE");
}

}  // namespace pmix_custom::pmi
