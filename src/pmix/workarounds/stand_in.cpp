#include "pmix/workarounds/stand_in.h"

#include <sys/socket.h>

#include <csignal>

#include "base/log.h"
#include "job/environment.h"
#include "linux/datagram.h"
#include "pmix/bridge.h"
#include "pmix/workarounds/other_releases.h"

namespace pmix_custom::pmix {

pmix_proc_t stand_in_for(StepId step, uint32_t size) {
    return proc_of({step, size});
}

StandIn::StandIn(EventLoop& loop, Callback<> joined, Action gone)
    : loop_(loop), joined_(std::move(joined)), gone_(std::move(gone)), deadline_(loop.timer([this] {
          finish({Errc::timed_out, "it took too long"});
      })) {}

void StandIn::start(const pmix_proc_t& identity, const Bytes& participants) {
    if (const auto launched = launch(identity, participants); !launched) return finish(launched.error());
    watch_ = loop_.when_readable(output_.get(), [this] { on_output(); });
    deadline_->start(timing::stand_in);
}

Result<> StandIn::launch(const pmix_proc_t& identity, const Bytes& participants) {
    const auto list = file_in_memory("participants", participants.view());
    if (!list) return failure_of(list);
    auto ends = socket_pair(SOCK_STREAM);
    if (!ends) return failure_of(ends);
    auto environment = environment_of_client(identity);
    if (!environment) return failure_of(environment);
    // Without these, PMIx_Init would discover the machine and its GPUs, and read the user's own configuration.
    environment->insert(
        {{"HWLOC_SYNTHETIC", "pu:1"}, {"HWLOC_PLUGINS_PATH", "/nonexistent"}, {"HOME", "/nonexistent"}});
    std::vector<std::string> arguments{STAND_IN_PATH};
    int errors = STDERR_FILENO;
    if (has_old_clients()) {
        errors = -1;  // its libpmix prints an error for each reply that it can't read
        speak_as_old_clients(*environment);
        arguments.emplace_back("fetch");
    }
    const auto started =
        start_process({STAND_IN_PATH, arguments, entries_of(*environment), {list->get(), (*ends)[1].get(), errors}});
    if (!started) return failure_of(started);
    process_ = *started;
    output_ = std::move((*ends)[0]);
    return {};
}

void StandIn::on_output() {
    char word = 0;
    if (read(output_.get(), &word, 1) != 1) return finish({Errc::failed, "it has ended"});
    if (joined_) std::exchange(joined_, {})({});
}

void StandIn::finish(const Error& reason) {
    watch_.reset();
    deadline_->cancel();
    if (process_) {
        process_->signal(SIGKILL);
        process_->wait();
    }
    if (joined_) {
        log::error("a connect fails for want of {}: {}", STAND_IN_PATH, reason.message);
        std::exchange(joined_, {})(Failure(reason));
    }
    loop_.defer(gone_);
}

void bring_stand_ins(std::vector<StepId> steps, const Bytes& participants, const Callback<>& done) {
    if (steps.empty()) return done({});
    const StepId step = steps.back();
    steps.pop_back();
    const auto next = [=](const Result<>& joined) {
        if (!joined) return done(joined);
        bring_stand_ins(steps, participants, done);
    };
    learn_of({step}, [=](const Result<std::map<StepId, uint32_t>>& sizes) {
        if (!sizes) return done(failure_of(sizes));
        auto& running = bridge().stand_ins;
        const auto entry = running.emplace(running.end());
        *entry = std::make_unique<StandIn>(bridge().loop, next, [&running, entry] { running.erase(entry); });
        (*entry)->start(stand_in_for(step, sizes->at(step)), participants);
    });
}

}  // namespace pmix_custom::pmix
