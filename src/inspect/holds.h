// What holds the ranks that don't move. pmix-custom(1) says what counts as proof.
#pragma once

#include <string>
#include <vector>

#include "job/layout.h"

namespace pmix_custom {

// Processes that are held in the same way.
struct Hold {
    // From the likeliest cause of a hang to the least likely.
    enum class Kind : uint8_t { stopped, file, timer, asleep, call };

    Kind kind = Kind::asleep;
    std::string place = {};   // "a write to /scratch/out.h5" or "MPI_Allreduce", from the user's program; may be empty
    bool of_workers = false;  // each is one of several processes of its rank, and not their parent
    RankSet ranks = {};
    uint32_t count = 1;    // of processes
    uint32_t pid = 0;      // of one in the lowest rank
    uint32_t seconds = 0;  // for which all have been watched

    // "has not left MPI_Allreduce"
    std::string predicate() const;
    // "rank 2 on n3", or "3 workers of ranks 0-1 on n1"
    std::string subject(const Layout& layout) const;

    static auto fields(auto& m) { return std::tie(m.kind, m.place, m.of_workers, m.ranks, m.count, m.pid, m.seconds); }
};

class Holds {
public:
    // Beyond this, the holds that came last are counted as one without a place.
    static constexpr size_t max_places = 64;

    void add(Hold hold);
    void add(const Holds& others);

    // The rarest first.
    const std::vector<Hold>& all() const { return holds_; }
    bool valid_for(uint32_t size) const;

    // False if every process is stopped or has chosen to sleep, as in a suspended job or `srun sleep 1000`.
    bool any_waits() const;
    // "Rank 2 on n3 is stopped, and the 127 others have not left MPI_Allreduce."
    std::string sentence(const Layout& layout) const;

    static auto fields(auto& m) { return std::tie(m.holds_); }

private:
    std::vector<Hold> holds_;
};

// The outcome of watching one node's ranks.
struct Stillness {
    enum class Verdict : uint8_t {
        unknown,  // there is proof of neither, as for a rank that polls or is under a debugger
        moved,
        held,
    };

    Verdict verdict = Verdict::unknown;
    std::string reason = {};  // unless held; for the debug log
    uint32_t pid = 0;         // of the process that the reason speaks of, if any
    uint32_t held_ms = 0;
    Holds holds = {};

    static auto fields(auto& m) { return std::tie(m.verdict, m.reason, m.pid, m.held_ms, m.holds); }
};

}  // namespace pmix_custom
