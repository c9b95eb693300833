// Sees the waits of this node's ranks, and reports those that last long or can never end. It looks once a second, more
// often while something is open, and not at all while the node's tasks make no use of us.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "collective/collectives.h"
#include "node/reporter.h"
#include "node/time.h"

namespace pmix_custom {

// A wait that has not left this node yet, because it needs local ranks which have not arrived.
struct LocalWait {
    Activity activity{};
    RankSet ranks;
    RankSet arrived;
    uint64_t instance = 0;  // differs between two waits that are otherwise alike
};

class Watchdog {
public:
    // Answers, at once or later, with a bridge's present local waits.
    using Source = std::function<void(std::function<void(std::vector<LocalWait>)>)>;
    // The wait lasts as long as its token does.
    using Token = std::shared_ptr<void>;
    // The client's own limit. `expired` runs once the user has been told.
    struct OwnLimit {
        Duration duration{};
        Action expired;
    };
    // A wait that is no open round of a collective, or that has a limit of its own.
    struct Watched {
        Activity activity{};
        RankSet ranks;                   // none for a request to the coordinator, which has a deadline of its own
        std::optional<PeerId> via = {};  // the link on which the answer is to come
        std::optional<OwnLimit> limit = {};
        // For a collective that libpmix has handed over without some local rank: which ranks will never come.
        bool (RankState::*never_comes)() const = nullptr;
    };
    struct Hooks {
        std::function<bool()> tasks_suspended;
        std::function<MpiCall(Activity, const RankSet&)> mpi_call;
        // Called at each look for each link that is waited on, with the age of the wait.
        std::function<void(PeerId, Duration)> waiting_on;
        // Called once for each time that a source has been silent for long.
        Action source_is_stuck;
    };

    Watchdog(Loop& loop, JobClock& clock, const Step& step, LocalRanks& local_ranks, Collectives& collectives,
             Reporter& reporter, Hooks hooks);

    void add_source(Source source) { sources_.push_back(std::move(source)); }
    Token watch(Watched wait);

    // With the state of this moment. If a source is stuck, it has the sources' last answers, and is not current.
    using Lister = std::function<void(std::vector<control::Wait>, bool is_current)>;
    void list(Lister done);

private:
    void look();
    void ask_sources();
    void answer_listers(bool is_current);
    std::vector<control::Wait> merge(const std::vector<LocalWait>& local);
    void check_stranded(const std::vector<LocalWait>& local, const RankSet& gone);
    void check_links();
    void check_own_limits();
    void check_ages(const std::vector<control::Wait>& waits);
    uint32_t waited_ms(TimePoint since) const;

    Loop& loop_;
    JobClock& clock_;
    const Step& step_;
    LocalRanks& local_ranks_;
    Collectives& collectives_;
    Reporter& reporter_;
    Hooks hooks_;
    std::vector<Source> sources_;
    using WatchedList = std::list<std::pair<Watched, TimePoint>>;
    std::shared_ptr<WatchedList> watched_ = std::make_shared<WatchedList>();
    std::map<std::pair<Activity, uint64_t>, TimePoint> first_seen_;  // of local waits
    std::unique_ptr<Timer> timer_;
    std::optional<TimePoint> last_look_;
    std::optional<TimePoint> asked_sources_at_;  // until they have all answered
    std::vector<LocalWait> local_waits_;         // their last answers
    std::vector<Lister> listers_;
    std::unique_ptr<Timer> listing_timer_;
    Duration next_notice_ = timing::first_notice;
    bool told_stuck_ = false;                       // until the sources have answered
    std::set<std::pair<Rank, Activity>> stranded_;  // at the last look; each is reported when it first appears
    bool told_timeout_ = false;                     // never cleared, since PMIxTimeout ends the step
};

}  // namespace pmix_custom
