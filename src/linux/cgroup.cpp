#include "linux/cgroup.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

std::string text_in(const std::filesystem::path& file) {
    return read_file(file, size_t{16} << 20U).value_or("");
}

std::optional<uint64_t> number_in(const std::filesystem::path& file) {
    return parse_number<uint64_t>(trim(text_in(file)));
}

// The lines are "ID:CONTROLLERS:PATH". The line of v2 has no controllers.
std::optional<std::string_view> path_in(std::string_view memberships, std::string_view controller) {
    for (std::string_view line : split(memberships, "\n")) {
        line.remove_prefix(line.find(':') + 1);
        const std::string_view controllers = line.substr(0, line.find(':'));
        if (controllers.size() == line.size()) continue;
        if (controllers == controller || is_listed(controller, controllers, ","))
            return line.substr(controllers.size() + 1);
    }
    return std::nullopt;
}

}  // namespace

std::optional<Cgroup> Cgroup::of(pid_t pid, std::string_view controller) {
    // The list is long on a node with containers, and the cgroups were mounted before Slurm started the step.
    static const std::string mounts = text_in("/proc/self/mountinfo");
    return find(text_in(fmt::format("/proc/{}/cgroup", pid)), mounts, controller);
}

std::optional<Cgroup> Cgroup::find(std::string_view memberships, std::string_view mounts, std::string_view controller) {
    const auto v1_path = path_in(memberships, controller);
    const auto path = v1_path ? v1_path : path_in(memberships, "");
    if (!path) return std::nullopt;
    std::optional<Cgroup> found;
    // "ID PARENT DEVICE ROOT MOUNT ... - TYPE SOURCE OPTIONS". The last one that fits wins, since it may hide others.
    for (const std::string_view line : split(mounts, "\n")) {
        const auto words = split(line, " ");
        if (words.size() < 10 || words[words.size() - 3] != (v1_path ? "cgroup" : "cgroup2")) continue;
        if (v1_path && !is_listed(controller, words.back(), ",")) continue;
        // A container may have only a subtree mounted.
        const std::filesystem::path below = std::filesystem::path(*path).lexically_relative(words[3]);
        if (below.empty() || *below.begin() == "..") continue;
        const std::filesystem::path mount(words[4]);
        found = Cgroup{mount, below == "." ? mount : mount / below, v1_path.has_value()};
    }
    return found;
}

bool Cgroup::is_frozen() const {
    return is_v1 ? trim(text_in(directory / "freezer.state")) == "FROZEN"
                 : counter_in(text_in(directory / "cgroup.events"), "frozen") == 1;
}

bool Cgroup::is_populated() const {
    return counter_in(text_in(directory / "cgroup.events"), "populated") == 1;
}

std::optional<Cgroup> Cgroup::parent() const {
    if (directory == mount || !directory.has_relative_path()) return std::nullopt;
    return Cgroup{mount, directory.parent_path(), is_v1};
}

std::optional<Cgroup> Cgroup::enclosing_step() const {
    std::optional level = *this;
    while (level && !level->directory.filename().native().starts_with("step_")) level = level->parent();
    return level;
}

std::optional<uint64_t> Cgroup::memory_limit() const {
    constexpr uint64_t v1_no_limit = uint64_t{1} << 62U;
    const auto limit = number_in(directory / (is_v1 ? "memory.limit_in_bytes" : "memory.max"));
    return limit < v1_no_limit ? limit : std::nullopt;
}

std::optional<uint64_t> Cgroup::spare_memory() const {
    std::optional<uint64_t> least;
    for (std::optional level = *this; level; level = level->parent()) {
        auto limit = level->memory_limit();
        // Slurm sets memory.high to the allocation, and memory.max above that if AllowedRAMSpace is over 100.
        if (const auto high = number_in(level->directory / "memory.high"))
            limit = std::min(limit.value_or(*high), *high);
        if (!limit) continue;
        // Cached files count as used, but the kernel drops them before it kills.
        const std::string counters = text_in(level->directory / "memory.stat");
        const uint64_t cached = counter_in(counters, is_v1 ? "total_inactive_file" : "inactive_file") +
                                counter_in(counters, is_v1 ? "total_active_file" : "active_file");
        const uint64_t used =
            number_in(level->directory / (is_v1 ? "memory.usage_in_bytes" : "memory.current")).value_or(0);
        const uint64_t spare = *limit + cached - std::min(used, *limit + cached);
        least = std::min(least.value_or(spare), spare);
    }
    return least;
}

Cgroup::MemoryUse Cgroup::memory_use() const {
    const std::string counters = text_in(directory / "memory.stat");
    return {counter_in(counters, is_v1 ? "total_rss" : "anon"), counter_in(counters, is_v1 ? "total_shmem" : "shmem")};
}

// Under v1 a kill counts only in the victim's own cgroup, and Slurm may give each task one.
uint64_t Cgroup::memory_kills() const {
    uint64_t kills = counter_in(text_in(directory / (is_v1 ? "memory.oom_control" : "memory.events")), "oom_kill");
    for (const std::filesystem::path& child : is_v1 ? entries_of(directory) : std::vector<std::filesystem::path>()) {
        if (child.filename().native().starts_with("task_")) kills += Cgroup{mount, child, true}.memory_kills();
    }
    return kills;
}

// From Linux 5.2 on, memory.events includes the cgroups below.
uint64_t Cgroup::times_at_limit() const {
    if (is_v1) {
        return number_in(directory / "memory.failcnt").value_or(0) +
               number_in(directory / "memory.memsw.failcnt").value_or(0);
    }
    const std::string own = text_in(directory / "memory.events.local");
    return counter_in(own.empty() ? text_in(directory / "memory.events") : own, "oom");
}

}  // namespace pmix_custom
