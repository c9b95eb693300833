// Finding and reading a process's cgroups, under v1 and v2.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace pmix_custom {

struct Cgroup {
    std::filesystem::path mount;  // the top of the hierarchy, as far as we can see it
    std::filesystem::path directory;
    bool is_v1 = false;

    // The process's cgroup for one v1 controller, or else its v2 one.
    // Nothing if it is not mounted where we can see it.
    static std::optional<Cgroup> of(pid_t pid, std::string_view controller);
    // The same, from the text of /proc/PID/cgroup and of our own /proc/self/mountinfo.
    static std::optional<Cgroup> find(std::string_view memberships, std::string_view mounts,
                                      std::string_view controller);

    bool is_frozen() const;
    // Whether a process runs here or below. Only v2 says.
    bool is_populated() const;

    // How many more bytes its processes can have before some limit, here or above, makes the kernel kill or
    // throttle one.
    // Nothing if there is no limit.
    std::optional<uint64_t> spare_memory() const;
    std::optional<uint64_t> memory_limit() const;

    // What the kernel can't take back without a kill, in bytes.
    struct MemoryUse {
        uint64_t anonymous = 0;
        uint64_t in_files = 0;  // of tmpfs
    };
    MemoryUse memory_use() const;

    // How many processes the kernel has killed for memory, here and below. Before Linux 4.13 it is always 0.
    uint64_t memory_kills() const;

    // How often this cgroup's own memory limit has been in the way. v2 counts only the times that called for a kill,
    // and v1 also those at which cached files made room.
    uint64_t times_at_limit() const;

    std::optional<Cgroup> parent() const;
    // The cgroup of Slurm's step that this one lies in: "step_N", or "step_N+C" for a component.
    std::optional<Cgroup> enclosing_step() const;
};

}  // namespace pmix_custom
