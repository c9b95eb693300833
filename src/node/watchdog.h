// Sees every wait of this node's ranks, and makes sure that none lasts for ever. It looks once a second, more often
// while something is open, and not at all while the node's tasks make no use of us.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "node/job_clock.h"
#include "node/reporter.h"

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
    struct Limit {
        Duration duration{};
        Action expired;
    };

    Watchdog(Loop& loop, JobClock& clock, const Step& step, LocalRanks& local_ranks, Collectives& collectives,
             Reporter& reporter, Uplink& uplink, std::function<bool()> tasks_suspended);

    void add_source(Source source) { sources_.push_back(std::move(source)); }

    // For a wait that is no open round of a collective, or that has a limit of its own.
    Token watch(Activity activity, RankSet ranks, std::optional<Limit> limit = {});

    // With the state of this moment, after every source has answered.
    void list(std::function<void(std::vector<control::Wait>)> done);

private:
    struct Watched {
        Activity activity{};
        RankSet ranks;
        TimePoint since;
        std::optional<Limit> limit;
    };

    void tick();
    void collect(size_t source, std::vector<LocalWait> found, std::function<void(std::vector<LocalWait>)> done);
    std::vector<control::Wait> merge(const std::vector<LocalWait>& local);
    void check_stranded(const std::vector<LocalWait>& local, const RankSet& ended);
    void check_limits(const std::vector<control::Wait>& waits);
    uint32_t waited_ms(TimePoint since) const;

    Loop& loop_;
    JobClock& clock_;
    const Step& step_;
    LocalRanks& local_ranks_;
    Collectives& collectives_;
    Reporter& reporter_;
    Uplink& uplink_;
    std::function<bool()> tasks_suspended_;
    std::vector<Source> sources_;
    std::shared_ptr<std::list<Watched>> watched_ = std::make_shared<std::list<Watched>>();
    std::map<std::pair<Activity, uint64_t>, TimePoint> first_seen_;  // of local waits
    std::unique_ptr<Timer> timer_;
    std::optional<TimePoint> last_tick_;
    bool noticed_ = false;
    bool gave_up_ = false;
};

}  // namespace pmix_custom
