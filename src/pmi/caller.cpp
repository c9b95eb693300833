#include "pmi/caller.h"

#include <algorithm>

#include "base/text.h"
#include "job/environment.h"
#include "linux/process_state.h"
#include "quirks/pmi_clients.h"

namespace pmix_custom::pmi {
namespace {

Environment our_variables_of(pid_t pid) {
    return environment_of_process(
        pid, [](std::string_view name) { return name.starts_with("PMI_") || name == list_of_ours; });
}

}  // namespace

std::optional<Caller> Callers::find(uint64_t socket, const RankState& likeliest, const std::vector<RankState>& tasks) {
    // Mostly the task itself has dialled, and the socket is its newest descriptor.
    const auto task_pid = static_cast<pid_t>(likeliest.pid);
    if (!likeliest.ended && process_state::has_socket(task_pid, [&](uint64_t held) { return held == socket; }))
        return Caller{likeliest.rank, task_pid};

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
    const Environment given = our_variables_of(caller.pid);
    const auto believed = given.contains("PMI_ID") ? 0 : parse_number<Rank>(value_of(given, "PMI_RANK")).value_or(0);
    if (believed == caller.rank) return false;

    const std::string maps = read_file(fmt::format("/proc/{}/maps", caller.pid), size_t{16} << 20U).value_or("");
    for (const std::string_view line : split(maps, "\n")) {
        const size_t path = line.find('/');
        if (path == std::string_view::npos || line.find(" r-xp ") == std::string_view::npos) continue;
        const auto [file, is_new] = importers_.try_emplace(std::string(line.substr(path)));
        if (is_new)
            file->second = pmi_clients::imports_job_get_rank(fmt::format("/proc/{}/root{}", caller.pid, file->first));
        if (file->second) return true;
    }
    return false;
}

// A container that was handed only the port has none of our other variables either.
bool is_stripped_of_its_rank(pid_t caller) {
    const Environment given = our_variables_of(caller);
    if (given.contains("PMI_RANK") || given.contains("PMI_SIZE")) return false;
    return given.contains("PMI_JOBID") || given.contains("PMI_SPAWNED") || given.contains(list_of_ours);
}

bool descends_from(pid_t process, pid_t ancestor) {
    constexpr int most_generations = 1024;
    for (int generation = 0; generation < most_generations && process > 1; ++generation) {
        process = static_cast<pid_t>(counter_in(process_state::status_of(process), "PPid:"));
        if (process == ancestor) return true;
    }
    return false;
}

bool has_process_of_user(const RankState& task, uid_t user) {
    if (task.pid == 0 || task.ended) return false;
    return std::ranges::any_of(process_state::family_of(static_cast<pid_t>(task.pid)), [&](pid_t member) {
        const std::string status = process_state::status_of(member);
        // The real uid comes first, and then the effective one.
        const auto ids = split(std::string_view(status).substr(std::min(status.find("\nUid:"), status.size())), "\t");
        return ids.size() > 2 && parse_number<uid_t>(ids[2]) == user;
    });
}

}  // namespace pmix_custom::pmi
