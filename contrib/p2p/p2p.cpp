// Times messages between two processes on loopback, each on a CPU of its own. contrib/bench-p2p drives it.
// Prints the microseconds that one message takes, one way.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "trial.h"

namespace pmix_custom::p2p {
namespace {

constexpr const char* usage =
    "usage: p2p socket|tcp|ucx|ofi MODULE_DIRECTORY ping-pong|stream poll|sleep BYTES COUNT SERVER_CPU CLIENT_CPU";

void pin_to(unsigned cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) must(Result<>(fail_errno("can't use that CPU")));
}

// Returns the client's time in the parent, and nothing in the child.
std::optional<Duration> run(const Trial& trial, const std::array<unsigned, 2>& cpus) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) must(Result<>(fail_errno("pipe")));
    const Fd reading(ends[0]);
    Fd writing(ends[1]);
    const bool raw = trial.transport == "socket";

    const pid_t server = fork();
    if (server < 0) must(Result<>(fail_errno("fork")));
    pin_to(cpus[server == 0 ? 0 : 1]);
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        (raw ? serve_socket : serve_link)(trial, std::move(writing));
        return std::nullopt;
    }
    writing.reset();
    std::string address(size_t{1} << 16U, 0);
    const ssize_t size = read(reading.get(), address.data(), address.size());
    if (size <= 0) throw std::runtime_error("the server did not start");
    address.resize(size);
    const Duration elapsed = (raw ? time_socket : time_link)(trial, address);
    waitpid(server, nullptr, 0);
    return elapsed;
}

}  // namespace

void announce(Fd pipe, const std::string& address) {
    must(write_all(pipe, address));
}

}  // namespace pmix_custom::p2p

int main(int argc, char** argv) try {
    using namespace pmix_custom;
    p2p::Trial trial;
    const std::vector<std::string_view> words(argv, argv + argc);
    const auto number = [&](size_t index) { return parse_number<uint32_t>(words[index]).value_or(0); };
    if (words.size() != 9 || number(5) == 0 || number(6) == 0) throw std::runtime_error(p2p::usage);
    trial.transport = words[1];
    trial.module_directory = words[2];
    trial.ping_pong = words[3] == "ping-pong";
    trial.busy_polling = words[4] == "poll";
    trial.bytes = number(5);
    trial.count = number(6);
    trial.warm_up = trial.count / 10 + 1;

    if (const auto elapsed = p2p::run(trial, {number(7), number(8)})) {
        const size_t messages = trial.count * (trial.ping_pong ? 2 : 1);
        fmt::print("{:.3f}\n", milliseconds(*elapsed) * 1000 / static_cast<double>(messages));
    }
    return EXIT_SUCCESS;
} catch (const std::exception& error) {
    fprintf(stderr, "p2p: %s\n", error.what());
    return EXIT_FAILURE;
}
