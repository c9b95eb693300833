#include "inspect/node/sampler_process.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "linux/cgroup.h"
#include "linux/datagram.h"
#include "protocol/inspection.h"

namespace pmix_custom {
namespace {

constexpr size_t mebibyte = size_t{1} << 20U;

std::string excuse_for(int wait_status, size_t allowance_bytes) {
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL) {
        return "the sampler was killed, as it is first when the job runs out of memory";
    }
    const int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 1;
    if (code == sampling::other_release) return "pmix_custom has been replaced on its node since the step began";
    if (code != sampling::out_of_memory) return "the sampler failed on its node";
    return fmt::format("the sampler lacked memory: it may take only {} MiB", allowance_bytes / mebibyte);
}

}  // namespace

SamplerChild::SamplerChild(EventLoop& loop, std::function<bool(const Bytes&)> on_report,
                           std::function<void(const std::string&)> on_end)
    : loop_(loop),
      on_report_(std::move(on_report)),
      on_end_(std::move(on_end)),
      exit_timer_(loop.timer([this] { await_exit(); })),
      deadline_(loop.timer([this] { end("its node ran out of time to sample it"); })) {}

Result<> SamplerChild::start(const std::vector<std::string>& options, const Targets& targets) {
    // A sampler that has been killed stays only if it is stuck in the kernel, as on a dead file system.
    constexpr size_t most_stuck = 4;
    std::erase_if(killed_, [](ChildProcess& earlier) { return earlier.wait(0s).has_value(); });
    if (killed_.size() >= most_stuck) return fail("earlier samplers are stuck on its node");

    // The kernel would kill the sampler and no rank. But under cgroup v1, Slurm then fails the step all the same.
    constexpr size_t least_bytes = 3 * mebibyte;
    constexpr size_t most_bytes = 256 * mebibyte;
    const auto cgroup = Cgroup::of(getpid(), "memory");
    const uint64_t spare = (cgroup ? cgroup->spare_memory() : std::nullopt).value_or(UINT64_MAX);
    allowance_bytes_ = std::min(spare / 2, most_bytes);
    if (allowance_bytes_ < least_bytes) return fail("the sampler lacked memory: the job has too little to spare");

    auto ends = socket_pair(SOCK_SEQPACKET);
    if (!ends) return failure_of(ends);
    std::vector<std::string> arguments{SAMPLER_PATH, PACKAGE_VERSION, std::to_string(allowance_bytes_)};
    arguments.insert(arguments.end(), options.begin(), options.end());
    for (const auto& [pid, rank] : targets) arguments.push_back(fmt::format("{}:{}", rank, pid));
    const auto started = start_process({SAMPLER_PATH, arguments, {}, {-1, (*ends)[1].get(), -1}});
    if (!started) return failure_of(started);
    running_ = *started;
    output_ = std::move((*ends)[0]);
    output_watch_ = loop_.when_readable(output_.get(), [this] { receive(); });
    renew_deadline();
    return {};
}

void SamplerChild::receive() {
    const auto datagram = receive_datagram(output_.get(), {});
    if (!datagram || !on_report_(datagram->content)) await_exit();
}

// A sampler's output closes a moment before its status can be had.
void SamplerChild::await_exit() {
    output_watch_.reset();
    const auto status = running_->wait(0s);
    if (!status) return exit_timer_->start(1ms);
    running_.reset();
    end(excuse_for(*status, allowance_bytes_));
}

void SamplerChild::end(const std::string& excuse) {
    stop();
    on_end_(excuse);
}

void SamplerChild::stop() {
    deadline_->cancel();
    exit_timer_->cancel();
    output_watch_.reset();
    output_.reset();
    if (const auto late = std::exchange(running_, {})) {
        late->signal(SIGKILL);
        killed_.push_back(*late);
    }
}

SamplerProcess::SamplerProcess(EventLoop& loop)
    : child_(loop, std::bind_front(&SamplerProcess::receive, this), std::bind_front(&SamplerProcess::conclude, this)) {}

void SamplerProcess::sample(std::map<pid_t, Rank> processes, Handler done, const std::vector<std::string>& options) {
    handlers_.push_back(std::move(done));
    if (handlers_.size() > 1) return;
    unsampled_ = std::move(processes);
    if (unsampled_.empty()) return conclude({});
    if (const auto started = child_.start(options, {unsampled_.begin(), unsampled_.end()}); !started)
        conclude(started.error().message);
}

// What has come counts even if the sampler gets no further.
bool SamplerProcess::receive(const Bytes& report) {
    auto group = wire::decode<StackGroup>(report);
    const auto process = group ? unsampled_.find(static_cast<pid_t>(group->pid)) : unsampled_.end();
    if (process == unsampled_.end()) return false;
    if (group->is_main_thread) unsampled_.erase(process);
    picture_.add(std::move(*group));
    return true;
}

void SamplerProcess::conclude(const std::string& excuse) {
    for (const auto& [pid, rank] : std::exchange(unsampled_, {}))
        picture_.add(StackGroup::unseen(RankSet::of({rank}), excuse));
    const StackPicture picture = std::exchange(picture_, {});
    for (const Handler& done : std::exchange(handlers_, {})) done(picture);
}

}  // namespace pmix_custom
