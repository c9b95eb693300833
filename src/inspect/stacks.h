// Where the ranks' threads are, with those of equal stacks in one group. All text here comes from the users' programs.
#pragma once

#include <string>
#include <vector>

#include "job/layout.h"

namespace pmix_custom {

struct StackFrame {
    static constexpr size_t max_text_bytes = 160;

    std::string function;  // or its offset in the module
    std::string source;    // "solver.c:120", if the program says
    std::string module;    // the file's name, without its directory
    bool is_own = false;   // in the user's program, and in no library that it merely uses

    bool operator==(const StackFrame&) const = default;
    static auto fields(auto& m) { return std::tie(m.function, m.source, m.module, m.is_own); }
};

// At most `most` frames: the innermost few, the outermost, and the user's own before any others. A frame named "..."
// stands for each run that is left out.
std::vector<StackFrame> shortened(std::vector<StackFrame> frames, size_t most);

// One indented line for each frame, and one for the note if there is any.
std::vector<std::string> describe_frames(const std::vector<StackFrame>& frames, const std::string& note);

// "ranks 0-1 on n1". The tasks of an MPI's own launcher are not its ranks, so those are "tasks 0-1 on n1".
std::string describe_tasks(const Layout& layout, const RankSet& tasks, bool of_launcher);

// Threads with equal stacks. The main threads of processes and their other threads are never in one group.
struct StackGroup {
    static constexpr size_t max_frames = 48;

    enum class Doing : uint8_t {
        waiting,    // asleep, for a lock or in a main thread; or we can't tell
        computing,  // running, outside MPI
        in_mpi,
        idle,  // another thread, which has no work
    };

    RankSet ranks;
    std::string note = {};                // why frames are missing, or that the process is stopped
    std::vector<StackFrame> frames = {};  // innermost first, from the call into MPI or the C library if there is one
    std::vector<StackFrame> inside = {};  // the further frames of one of the threads, which change all the time
    std::string command = {};
    bool is_main_thread = true;
    Doing doing = Doing::waiting;
    uint32_t count = 1;  // of threads
    uint32_t pid = 0;    // of a process in the lowest rank

    // For ranks that could not be sampled.
    static StackGroup unseen(const RankSet& ranks, std::string why);

    static auto fields(auto& m) {
        return std::tie(m.ranks, m.note, m.frames, m.inside, m.command, m.is_main_thread, m.doing, m.count, m.pid);
    }
};

class StackPicture {
public:
    // Beyond this, groups are folded into one without frames: other threads first, and those of middling size first.
    static constexpr size_t max_groups = 128;

    void add(StackGroup group);
    void add(const StackPicture& other);

    // Main threads first. Among them the smallest group is first, since that is usually the culprit.
    const std::vector<StackGroup>& groups() const { return groups_; }
    RankSet ranks() const;

    // Whether a picture that came off the wire keeps to its bounds, and has only ranks below `size`.
    bool valid_for(uint32_t size) const;

    // A few dozen printable lines at most, unless `in_full`. Idle threads that all ranks have are only counted.
    std::vector<std::string> describe(const Layout& layout, bool in_full) const;

    bool of_launcher = false;  // the tasks are daemons of mpirun or Hydra

    static auto fields(auto& m) { return std::tie(m.groups_, m.of_launcher); }

private:
    void insert(StackGroup group);

    std::vector<StackGroup> groups_;
};

}  // namespace pmix_custom
