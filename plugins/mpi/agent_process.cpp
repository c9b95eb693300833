#include "agent_process.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "linux/datagram.h"
#include "protocol/failure_record.h"
#include "protocol/releases.h"
#include "protocol/timing.h"
#include "slurm_support.h"

namespace pmix_custom {
namespace {

constexpr Duration start_timeout = 30s;  // the keeper may be loaded from a slow file system
constexpr size_t max_line_bytes = 2048;

// The user controls the agent, and must not be able to fill the node's disk through it. A job's steps share no state,
// so each gets a share that shrinks with its number: 8 MiB for the first, and 250 MiB for 40,000 together.
class LogBudget {
public:
    void set_step(uint32_t step) { step_ = step; }

    bool admit(log::Level level, size_t bytes) {
        constexpr size_t slurms_prefix = 64;
        // Detail is there only if the site has asked for it, and must not crowd out errors.
        const bool is_detail = level > log::Level::info;
        const size_t share = ((size_t{8} << 20U) / (step_ + 1) + 4096) * (is_detail ? 16 : 1);
        size_t& used = is_detail ? detail_bytes_ : other_bytes_;
        if (used > share) return false;
        used += slurms_prefix + bytes;
        if (used > share)
            slurm_info("pmix_custom: this step has logged its share, %zu KiB; dropping the rest", share >> 10U);
        return used <= share;
    }

private:
    size_t step_ = 0;
    size_t detail_bytes_ = 0;
    size_t other_bytes_ = 0;
};

// The one record of a failed step that an agent may have written.
class Recorder {
public:
    // False if the step has been named before.
    bool name_step(std::string_view text) {
        const auto words = split(text, " ");
        if (owner_ || words.size() != 3) return false;
        const auto number = [&](size_t index) { return parse_number<uint32_t>(words[index]).value_or(0); };
        step = {number(0), number(1)};
        owner_ = number(2);
        return true;
    }

    void write(std::string_view base64) {
        const auto record = wire::decode<FailureRecord>(Bytes(crypto::from_base64(base64).value_or("")));
        if (!record || !owner_ || std::exchange(written_, true)) return;
        slurm::write_record(record->to_json(step, *owner_));
    }

    StepId step;

private:
    std::optional<uint32_t> owner_;
    bool written_ = false;
};

void copy_line(std::string_view line, LogBudget& budget, Recorder& recorder) {
    const bool marked = line.size() >= 2 && line[0] == launch::log_marker;
    const char mark = marked ? line[1] : '\0';
    const bool has_level = mark >= '0' && mark <= '0' + static_cast<int>(log::Level::debug2);
    const auto level = has_level ? static_cast<log::Level>(mark - '0') : log::Level::info;
    const std::string text = printable(line.substr(marked ? 2 : 0), max_line_bytes);
    if (mark == launch::whose_step) {
        if (recorder.name_step(text)) budget.set_step(recorder.step.step);
        return;
    }
    if (mark == launch::failure_record) return recorder.write(text);
    if (trim(line).empty() || !budget.admit(level, text.size())) return;
    if (mark == launch::for_the_user) return slurm_error("pmix_custom: %s", text.c_str());
    slurm::write_to_log(level, marked ? text : "agent: " + text);
}

}  // namespace

Result<std::unique_ptr<AgentProcess>> AgentProcess::start() {
    auto calls = socket_pair(SOCK_SEQPACKET);
    auto lifeline = socket_pair(SOCK_STREAM);
    auto log = socket_pair(SOCK_STREAM);
    if (!calls || !lifeline || !log) return fail("slurmstepd is out of file descriptors");
    const int on = 1;
    if (setsockopt((*calls)[1].get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0) return fail_errno("SO_PASSCRED");

    std::unique_ptr<AgentProcess> agent(new AgentProcess);
    std::array<int, 2> exits{-1, -1};
    if (pipe2(exits.data(), O_CLOEXEC | O_NONBLOCK) != 0) return fail_errno("pipe");
    agent->exits_reader_.reset(exits[0]);
    agent->exits_.reset(exits[1]);
    auto instructions = file_in_memory("instructions");
    if (!instructions) return failure_of(instructions);
    agent->instructions_ = std::move(*instructions);

    static_assert(launch::calls_fd == 3 && launch::lifeline_fd == 4 && launch::exits_fd == 5 &&
                  launch::instructions_fd == 6);
    const int log_fd = (*log)[1].get();
    // Health checks look for the word "slurmstepd" among the ancestors of a user's process.
    const auto keeper = start_process(
        {KEEPER_PATH,
         {"pmix-custom-keeper for slurmstepd", AGENT_PATH},
         {},
         {-1, log_fd, log_fd, (*calls)[1].get(), (*lifeline)[1].get(), exits[0], agent->instructions_.get()}});
    if (!keeper) return failure_of(keeper);
    agent->starter_ = *keeper;
    agent->calls_ = std::move((*calls)[0]);
    agent->lifeline_ = std::move((*lifeline)[0]);
    agent->log_ = std::move((*log)[0]);
    return agent;
}

// The write never waits, so an agent that has stopped reading goes without the news.
void AgentProcess::task_reaped(const launch::TaskExit& exit) const {
    static_cast<void>(write_all(exits_, wire::encode(exit).flatten().view()));
}

Result<> AgentProcess::await_greeting() {
    const auto greeting = receive_datagram(calls_.get(), start_timeout);
    // The keeper descends from slurmstepd until the starter has exited, and would be killed with the tasks.
    if (starter_) starter_->wait(greeting ? start_timeout : 0s);
    if (greeting && can_work_with(greeting->content.view())) return {};
    if (greeting) {
        return fail("the plugin is release {} and {} is release {}", PACKAGE_VERSION, KEEPER_PATH,
                    printable(greeting->content.view(), 40));
    }
    std::array<char, 512> last_words{};
    const ssize_t size = recv(log_.get(), last_words.data(), last_words.size(), MSG_DONTWAIT);
    if (size <= 0) return fail("{} did not start: {}", KEEPER_PATH, greeting.error().message);
    return fail("{}", printable(trim({last_words.data(), static_cast<size_t>(size)})));
}

Result<> AgentProcess::introduce(const launch::KeeperOrder& order, const launch::Instructions& instructions) {
    auto written = write_all(std::exchange(instructions_, {}), wire::encode(instructions).flatten().view());
    if (!written) return written;
    if (auto greeted = await_greeting(); !greeted) return greeted;
    log_thread_ = thread_without_signals([this] {
        try {
            copy_log();
        } catch (const std::exception& error) {
            slurm_info("error: pmix_custom: can't copy the agent's log: %s", error.what());
        }
    });
    return send_datagram(calls_.get(), wire::encode(order), {}, start_timeout);
}

void AgentProcess::copy_log() {
    LogBudget budget;
    Recorder recorder;
    std::string line;
    std::array<char, 4096> block{};
    ssize_t size = 0;
    while ((size = TEMP_FAILURE_RETRY(read(log_.get(), block.data(), block.size()))) > 0) {
        for (const char c : std::string_view(block.data(), static_cast<size_t>(size))) {
            if (c == '\n') {
                copy_line(std::exchange(line, {}), budget, recorder);
            } else if (line.size() <= max_line_bytes) {
                line += c;
            }
        }
    }
    copy_line(line, budget, recorder);
}

AgentProcess::~AgentProcess() {
    // shutdown() reaches the agent even if another process has inherited these.
    const char farewell = 0;
    send(lifeline_.get(), &farewell, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(lifeline_.get(), SHUT_RDWR);
    shutdown(calls_.get(), SHUT_RDWR);
    if (!log_thread_.joinable()) return;

    // The keeper holds the log open until it has removed the step's directories.
    if (!await(log_.get(), POLLRDHUP, timing::slurmstepd_patience)) {
        slurm_info(
            "error: pmix_custom: the agent has not ended, or is waiting out an outage; leaving it to its keeper");
    }
    shutdown(log_.get(), SHUT_RDWR);
    log_thread_.join();
}

}  // namespace pmix_custom
