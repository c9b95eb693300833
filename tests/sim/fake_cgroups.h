// The files of one node's memory cgroups, as Slurm and the kernel keep them, for the real MemoryKills to read.
#pragma once

#include <filesystem>
#include <map>

#include "node/memory_kills.h"

namespace pmix_custom::sim {

class FakeCgroups {
public:
    enum class Version : uint8_t { v1, v2 };
    enum class Limit : uint8_t { step, job, none };  // with none, the node itself has run out
    static constexpr uint32_t steps_mib = 200;
    static constexpr uint32_t jobs_mib = 300;

    FakeCgroups(Version version, const std::string& step_name);
    ~FakeCgroups();
    FakeCgroups(const FakeCgroups&) = delete;
    FakeCgroups& operator=(const FakeCgroups&) = delete;

    const Cgroup& of_task() const { return task_; }
    MemoryKills reader() const { return MemoryKills(task_, Fd(dup(oom_events_.get())), root_ / "vmstat"); }

    void kill_in_step(Limit limit);
    void kill_in_other_step(Limit limit);
    void kill_in_other_job();
    // Under v1, that counts as reaching the limit.
    void fill_with_cached_files();
    void set_steps_limit(uint32_t mib) const { set_limit(tasks_, mib); }
    void remove_step();

private:
    void set_limit(const std::filesystem::path& cgroup, uint32_t mib) const;
    void run_out(const std::filesystem::path& cgroup);
    void count_kill(const std::filesystem::path& cgroup);
    void write_counts();

    std::filesystem::path root_;
    std::filesystem::path job_;
    std::filesystem::path step_;
    std::filesystem::path tasks_;
    Cgroup task_;
    Fd oom_events_;
    struct Counts {
        uint64_t ran_out = 0;
        uint64_t kills = 0;
    };
    std::map<std::filesystem::path, Counts> own_counts_;
};

}  // namespace pmix_custom::sim
