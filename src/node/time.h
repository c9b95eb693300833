// A node's time: the clock that its deadlines go by, and the record of when things happened.
#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "protocol/control.h"

namespace pmix_custom {

// Time as the job lives it. The agent runs on while its tasks are suspended, and that must not use up their deadlines.
class JobClock final : public Clock {
public:
    explicit JobClock(const Clock& real) : real_(real) {}

    TimePoint now() const override { return real_.now() - suspended_; }
    void discount(Duration suspended) { suspended_ += suspended; }

private:
    const Clock& real_;
    Duration suspended_{};
};

// When things happened on this node, kept only if srun has asked for a trace or a summary.
class Timeline {
public:
    explicit Timeline(bool wanted) : wanted_(wanted) {}

    // Something that began at `since`, and is over now.
    void add(control::Span::Kind kind, TimePoint since, uint64_t detail = 0, Activity activity = {}) {
        if (!wanted_ || trace_.spans.size() == control::Trace::max_spans) return;
        const int64_t took_us = (std::chrono::steady_clock::now() - since) / 1us;
        trace_.spans.push_back({kind, wall_clock_us() - took_us, took_us, detail, activity});
    }

    void note_peak(Rank rank, uint64_t kib) {
        if (kib > trace_.peak_kib) std::tie(trace_.largest_rank, trace_.peak_kib) = std::pair(rank, kib);
    }
    void note_crowding(const std::vector<Crowding>& seen) {
        if (!seen.empty()) trace_.crowdings = seen;
    }

    const control::Trace& trace() const { return trace_; }

private:
    bool wanted_;
    control::Trace trace_;
};

}  // namespace pmix_custom
