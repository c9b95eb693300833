// Keeps a sampler watching this node's ranks, for as long as they are held and srun wants to know.
#pragma once

#include "inspect/node/sampler_process.h"

namespace pmix_custom {

class RankWatch {
public:
    using Handler = TaskControl::StillnessHandler;

    explicit RankWatch(EventLoop& loop);

    // As control::WatchRanks. `find_processes` is called only if no watch is on. A later request ends an earlier one.
    void await(Duration time, const std::function<std::map<pid_t, Rank>()>& find_processes, Handler done);

    // As of the last check. Empty unless a watch is on.
    const Holds& holds() const { return holds_; }

private:
    bool receive(const Bytes& report);
    void end(const Stillness& outcome);

    SamplerChild sampler_;
    std::unique_ptr<Timer> unwanted_;
    Handler waiter_;
    Duration awaited_{};
    Holds holds_;
    std::optional<Stillness> last_words_;
    pid_t last_mover_ = 0;
};

}  // namespace pmix_custom
