#include "inspect/node/rank_watch.h"

#include <algorithm>

#include "protocol/inspection.h"

namespace pmix_custom {

RankWatch::RankWatch(EventLoop& loop)
    : sampler_(loop, std::bind_front(&RankWatch::receive, this),
               [this](const std::string& excuse) {
                   end(std::exchange(last_words_, {}).value_or(Stillness{{}, excuse}));
               }),
      unwanted_(loop.timer([this] { end({}); })) {}

void RankWatch::await(Duration time, const std::function<std::map<pid_t, Rank>()>& find_processes, Handler done) {
    if (const Handler earlier = std::exchange(waiter_, std::move(done)))
        earlier({Stillness::Verdict::unknown, "srun has asked again"});
    awaited_ = time;
    unwanted_->cancel();
    if (sampler_.is_running()) return;

    const std::map<pid_t, Rank> found = find_processes();
    if (found.empty()) return end({Stillness::Verdict::unknown, "it has no rank to watch"});
    // The process that moved last time is the likeliest to move now, which spares the others.
    SamplerChild::Targets targets(found.begin(), found.end());
    std::stable_partition(targets.begin(), targets.end(),
                          [this](const auto& target) { return target.first == last_mover_; });
    if (const auto started = sampler_.start({std::string(sampling::to_watch)}, targets); !started)
        end({Stillness::Verdict::unknown, started.error().message});
}

bool RankWatch::receive(const Bytes& report) {
    const auto outcome = wire::decode<Stillness>(report);
    if (!outcome) return false;
    sampler_.renew_deadline();
    // The sampler exits after such a report, and the watch ends once it has been reaped.
    if (outcome->verdict != Stillness::Verdict::held) {
        last_mover_ = static_cast<pid_t>(outcome->pid);
        last_words_ = *outcome;
        return true;
    }
    holds_ = outcome->holds;
    if (waiter_ && std::chrono::milliseconds(outcome->held_ms) >= awaited_) {
        unwanted_->start(timing::unwanted_watch);
        std::exchange(waiter_, {})(*outcome);
    }
    return true;
}

void RankWatch::end(const Stillness& outcome) {
    sampler_.stop();
    unwanted_->cancel();
    holds_ = {};
    if (waiter_) std::exchange(waiter_, {})(outcome);
}

}  // namespace pmix_custom
