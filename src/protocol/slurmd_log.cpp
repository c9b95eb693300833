#include "protocol/slurmd_log.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom::slurmd_log {
namespace {

void write_line(char mark, std::string_view text) {
    const std::string line = fmt::format("{}{}{}\n", launch::log_marker, mark, printable(text, 2000));
    // If slurmstepd has stopped reading, a lost line is better than a stalled job.
    send(STDOUT_FILENO, line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void write_at_level(log::Level level, std::string_view text) {
    write_line(static_cast<char>('0' + static_cast<int>(level)), text);
}

void write_promoted(log::Level level, std::string_view text) {
    write_at_level(std::min(level, log::Level::info), text);
}

}  // namespace

void open(log::Level daemons_level, bool debug) {
    if (debug) return log::direct_to(write_promoted, std::max(daemons_level, log::Level::debug));
    log::direct_to(write_at_level, daemons_level);
}

void name_step(StepId step, uint32_t uid) {
    write_line(launch::whose_step, fmt::format("{} {} {}", step.job, step.step, uid));
}

void record_failure(const FailureRecord& record) {
    write_line(launch::failure_record, crypto::to_base64(wire::encode(record).flatten().view()));
}

void tell_user(std::string_view message) {
    write_line(launch::for_the_user, message);
}

}  // namespace pmix_custom::slurmd_log
