#include "agent/observer.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/process.h"
#include "base/process_state.h"
#include "launch/datagram.h"

namespace pmix_custom {

Observer::Observer(EventLoop& loop)
    : loop_(loop),
      use_timer_(loop.timer([this] { conclude_use(); })),
      sampler_timer_(loop.timer([this] { conclude_stacks("its node ran out of time to sample it"); })) {}

void Observer::observe(const Pids& tasks, UseHandler done) {
    use_handlers_.push_back(std::move(done));
    if (use_timer_->running()) return;
    for (const auto& [rank, task] : tasks) {
        const pid_t program = process_state::program_behind(task);
        if (const auto usage = process_state::usage_of(program)) {
            cpu_times_.push_back({{rank, static_cast<uint32_t>(program)}, usage->cpu_time});
        }
    }
    observed_at_ = loop_.now();
    use_timer_->start(timing::cpu_window);
}

void Observer::conclude_use() {
    const Duration window = loop_.now() - observed_at_;
    std::vector<control::ProcessUse> uses;
    for (auto [use, earlier] : std::exchange(cpu_times_, {})) {
        const auto usage = process_state::usage_of(static_cast<pid_t>(use.pid));
        if (!usage) continue;
        use.state = usage->state;
        use.cpu_percent = static_cast<uint32_t>(100 * (usage->cpu_time - earlier) / window);
        uses.push_back(use);
    }
    for (const UseHandler& done : std::exchange(use_handlers_, {})) done(uses);
}

void Observer::sample_stacks(const Pids& tasks, PictureHandler done) {
    picture_handlers_.push_back(std::move(done));
    if (picture_handlers_.size() > 1) return;
    sampled_ = tasks;
    if (const auto started = start_sampler(); !started) conclude_stacks(started.error().message);
}

Result<> Observer::start_sampler() {
    // One that has been killed stays only if it is stuck in the kernel, as on a dead file system.
    constexpr size_t most_stuck = 4;
    std::erase_if(samplers_, [](pid_t earlier) { return waitpid(earlier, nullptr, WNOHANG) != 0; });
    if (samplers_.size() >= most_stuck) return fail("earlier samplers are stuck on its node");
    auto ends = launch::socket_pair(SOCK_STREAM);
    if (!ends) return failure_of(ends);
    std::vector<std::string> arguments{SAMPLER_PATH};
    for (const auto& [rank, task] : sampled_) arguments.push_back(fmt::format("{}:{}", rank, task));
    const auto started = start_process({SAMPLER_PATH, arguments, {}, {-1, (*ends)[1].get(), -1}});
    if (!started) return failure_of(started);
    samplers_.push_back(*started);
    output_ = std::move((*ends)[0]);
    output_watch_ = loop_.when_readable(output_.get(), [this] { read_sampler(); });
    sampler_timer_->start(timing::sampling);
    return {};
}

void Observer::read_sampler() {
    constexpr size_t max_bytes_a_rank = 8 * StackGroup::max_frames * StackFrame::max_text_bytes;
    std::array<char, 16384> block{};
    const ssize_t size = read(output_.get(), block.data(), block.size());
    if (size <= 0 || received_.size() > sampled_.size() * max_bytes_a_rank) {
        return conclude_stacks("the sampler failed on its node");
    }
    received_.append(block.data(), static_cast<size_t>(size));
}

// The sampler writes a group for each rank as it goes, so those that it has done count even if it gets no further.
void Observer::conclude_stacks(const std::string& excuse) {
    sampler_timer_->cancel();
    if (output_) kill(samplers_.back(), SIGKILL);
    output_watch_.reset();
    output_.reset();

    StackPicture picture;
    for (wire::Reader reader(Bytes(std::exchange(received_, {}))); !reader.finished();) {
        auto group = reader.read<StackGroup>();
        if (!reader.good() || group.ranks.size() != 1) break;
        if (sampled_.erase(group.ranks.ranges().front().first) > 0) picture.add(std::move(group));
    }
    for (const auto& [rank, task] : sampled_) picture.add({RankSet::of({rank}), excuse, {}, {}});
    for (const PictureHandler& done : std::exchange(picture_handlers_, {})) done(picture);
}

}  // namespace pmix_custom
