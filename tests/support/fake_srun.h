// Notes what the coordinator asks of srun, and answers as the test has said.
#pragma once

#include <vector>

#include "coordinator/srun.h"

namespace pmix_custom::test {

struct FakeSrun : Srun {
    explicit FakeSrun(Loop& its_loop) : loop(its_loop) {}

    void print(const std::string& message) override { lines.push_back(message); }
    void pass_on_output(const std::string& text, bool /*is_error*/, Action done) override {
        lines.push_back(text);
        loop.defer(std::move(done));
    }
    void seconds_left(std::function<void(std::optional<uint32_t>)> done) override {
        ++questions;
        const auto left = ends_at ? std::optional<uint32_t>(whole_seconds(std::max(*ends_at - loop.now(), Duration())))
                                  : std::nullopt;
        loop.defer([done, left] { done(left); });
    }
    void allocation(Callback<Allocation> done) override {
        loop.defer([done] { done(Allocation{}); });
    }
    void state(std::function<void(SlurmAnswer)> done) override {
        ++questions;
        if (slurm) return loop.defer([done, answer = SlurmAnswer{*slurm, nodes}] { done(answer); });
        // libslurm gives up after MessageTimeout.
        timeout =
            loop.timer([this, done] { loop.defer([this, done] { done({slurm.value_or(SlurmState::unknown)}); }); });
        timeout->start(10s);
    }
    void signal_step(int signal) override {
        signals.push_back(signal);
        if (on_signal) on_signal(signal);
    }
    void abandon_step(int exit_code) override { abandoned_with = exit_code; }

    Loop& loop;
    std::optional<SlurmState> slurm = SlurmState::running;  // nothing if slurmctld is down
    std::set<std::string> nodes;                            // of the job
    std::unique_ptr<Timer> timeout;
    std::optional<TimePoint> ends_at;
    unsigned questions = 0;  // to slurmctld
    std::function<void(int)> on_signal;
    std::vector<std::string> lines;
    std::vector<int> signals;
    std::optional<int> abandoned_with;
};

}  // namespace pmix_custom::test
