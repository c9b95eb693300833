#include "cli/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "job/environment.h"

namespace pmix_custom::cli {
namespace {

constexpr size_t max_output_bytes = size_t{512} << 20U;  // more than the status of the largest step

struct Pipe {
    Fd read_end;
    Fd write_end;
};

Result<Pipe> make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
    return Pipe{Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Environment own_environment() {
    return environment_of(environ);
}

Result<std::unique_ptr<Child>> Child::start(const Arguments& command, const Environment& environment) {
    const std::string& name = command.front();
    const bool is_path = name.find('/') != std::string::npos;
    const auto program = is_path ? name : find_program(name, value_of(own_environment(), "PATH"), "/nonexistent");
    if (!program) return fail(Errc::not_found, "{} is not in PATH", name);
    auto input = make_pipe();
    auto output = make_pipe();
    auto errors = make_pipe();
    if (!input || !output || !errors) return fail_errno("pipe");
    const auto process = start_process({*program,
                                        command,
                                        entries_of(environment),
                                        {input->read_end.get(), output->write_end.get(), errors->write_end.get()}});
    if (!process) return failure_of(process);

    std::unique_ptr<Child> child(new Child(name, *process));
    child->input_ = std::move(input->write_end);
    child->streams_[0].pipe = std::move(output->read_end);
    child->streams_[1].pipe = std::move(errors->read_end);
    return child;
}

Child::~Child() {
    // On SIGTERM, srun cancels its step and releases an allocation that it made.
    for (const int signal : {SIGTERM, SIGKILL}) {
        if (process_.wait(0s)) return;
        process_.signal(signal);
        static_cast<void>(finish(from_now(10s)));
    }
}

std::optional<std::string> Child::Stream::take_line() {
    const size_t end = unread.find('\n', searched);
    searched = unread.size();
    const bool complete = end != std::string::npos || (!pipe && !unread.empty()) || unread.size() >= max_output_bytes;
    if (!complete) return std::nullopt;
    std::string line = unread.substr(0, end);
    unread.erase(0, line.size() + 1);
    searched = 0;
    return line;
}

void Child::Stream::fill() {
    std::array<char, 16384> block{};
    const ssize_t size = TEMP_FAILURE_RETRY(read(pipe.get(), block.data(), block.size()));
    if (size <= 0) return pipe.reset();
    unread.append(block.data(), static_cast<size_t>(size));
}

Result<Child::Line> Child::read_line(TimePoint deadline) {
    while (true) {
        for (Stream& stream : streams_) {
            if (auto line = stream.take_line()) return Line{std::move(*line), &stream == &streams_[1]};
        }
        if (!streams_[0].pipe && !streams_[1].pipe) return fail(Errc::closed, "{} has ended", name_);
        const Duration left = std::min<Duration>(deadline - from_now(0s), 1h);
        if (left <= 0s) return fail(Errc::timed_out, "{} did not end in time", name_);

        std::array<pollfd, 2> watched{{{streams_[0].pipe.get(), POLLIN, 0}, {streams_[1].pipe.get(), POLLIN, 0}}};
        if (poll(watched.data(), watched.size(), static_cast<int>(milliseconds(left)) + 1) < 0 && errno != EINTR) {
            return fail_errno("poll");
        }
        for (size_t i = 0; i < watched.size(); ++i) {
            if (watched[i].revents != 0) streams_[i].fill();
        }
    }
}

Result<int> Child::finish(TimePoint deadline) {
    input_.reset();
    while (read_line(deadline)) {
    }
    const auto status = process_.wait(deadline - from_now(0s));
    if (!status) return fail(Errc::timed_out, "{} did not end in time", name_);
    return WIFSIGNALED(*status) ? 128 + WTERMSIG(*status) : WEXITSTATUS(*status);
}

std::string Output::complaint() const {
    constexpr size_t most_lines = 3;
    // The plugin's last message says it all. Earlier ones only tell who was waited for.
    const auto own = std::find_if(error_lines.rbegin(), error_lines.rend(),
                                  [](const std::string& line) { return line.starts_with("pmix_custom: "); });
    if (own != error_lines.rend()) return printable(*own, 2000);
    std::vector<std::string> shown;
    for (const std::string& line : error_lines) {
        const bool routine = line.starts_with("srun: job ") && line.ends_with(" resources");
        if (!routine && shown.size() < most_lines) shown.push_back(printable(line));
    }
    return shown.empty() ? fmt::format("exit code {}", exit_code) : join(shown, "; ");
}

Result<Output> run(const Arguments& command, Duration timeout, const Environment& environment) {
    const TimePoint deadline = from_now(timeout);
    const auto child = Child::start(command, environment);
    if (!child) return failure_of(child);
    Output output;
    size_t bytes = 0;
    while (auto line = (*child)->read_line(deadline)) {
        bytes += line->text.size() + sizeof(std::string);
        if (bytes > max_output_bytes) return fail(Errc::too_large, "{} printed too much", command.front());
        (line->is_error ? output.error_lines : output.lines).push_back(std::move(line->text));
    }
    const auto exit_code = (*child)->finish(deadline);
    if (!exit_code)
        return fail(exit_code.error().code, "{} did not end within {} s", command[0], whole_seconds(timeout));
    output.exit_code = *exit_code;
    return output;
}

}  // namespace pmix_custom::cli
