#include "rig.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "transport/tcp/tcp_transport.h"

namespace pmix_custom::test {
namespace {

// Only a hang comes near it.
constexpr Duration hang_guard = 60s;

std::string variable(const char* name) {
    const char* value = getenv(name);
    if (value == nullptr) FAIL("{} is not set: run one of the tests/transport/contract-* scripts", name);
    return value;
}

}  // namespace

Bytes pattern(size_t size, uint32_t seed) {
    std::string bytes(size + sizeof(uint64_t), 0);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t word = (at + (uint64_t{seed} << 32U) + 1) * 0x9e3779b97f4a7c15U;
        std::memcpy(&bytes[at], &word, sizeof word);
    }
    bytes.resize(size);
    return Bytes(std::move(bytes));
}

void End::send(uint32_t tag, const Rope& payload, Priority priority) {
    ++sends;
    link->send({static_cast<uint16_t>(~tag), tag, payload}, priority, [this](Result<> outcome) {
        outcomes.push_back(std::move(outcome));
        CHECK_LE(outcomes.size(), sends);
    });
}

size_t End::failures() const {
    return std::count_if(outcomes.begin(), outcomes.end(), [](const Result<>& outcome) { return !outcome; });
}

std::vector<uint32_t> End::tags() const {
    std::vector<uint32_t> all(frames.size());
    std::transform(frames.begin(), frames.end(), all.begin(), [](const Frame& frame) { return frame.tag; });
    return all;
}

void End::on_frame(Frame frame) {
    CHECK(!closed);
    CHECK_EQ(frame.type, static_cast<uint16_t>(~frame.tag));
    CHECK_LE(frame.payload.parts().size(), 1);
    frames.push_back(std::move(frame));
    if (after_frame) after_frame();
}

void End::on_closed(const Error& reason) {
    CHECK(!closed);
    closed = reason;
}

Rig::Rig() : settings(MUST(resolve_settings({}, {}))), loop_(MUST(EventLoop::create())) {
    signal(SIGPIPE, SIG_IGN);
    settings.transport = kind() == "ucx" ? TransportKind::ucx : TransportKind::ofi;
    // Whatever hardware this machine has, stay on loopback. Only contrib/rdma-trial sets these, in its guest.
    setenv("CONTRACT_HOST", "127.0.0.1", 0);
    setenv("CONTRACT_UCX_TLS", "tcp", 0);
    settings.ucx_transports = variable("CONTRACT_UCX_TLS");
    setenv("FI_PROVIDER", "tcp", 0);
    if (kind() == "relay") simulation_ = simulate_relay(*loop_);
    if (kind() == "shuffled") simulation_ = simulate_shuffling_fabric();
}

Rig::~Rig() {
    if (echo_process_ != 0) kill_echo();
}

std::string Rig::kind() {
    return variable("TRANSPORT");
}

Result<std::unique_ptr<Transport>> Rig::try_open() {
    const TransportRequest request{*loop_, settings, 4, {variable("CONTRACT_HOST")}};
    if (simulation_) return simulation_->add_node(request);
    if (kind() == "ucx" || kind() == "ofi") return open_transport_module(variable("MODULES"), request);
#ifdef HAVE_OFI
    if (kind() == "ofi-strict") return open_strict_ofi(request);
#endif
    CHECK_EQ(kind(), "tcp");
    auto tcp = std::make_unique<TcpTransport>(*loop_, settings.link_timeout());
    if (auto port = tcp->listen(settings.port_range, request.node_count, request.hosts); !port) return failure_of(port);
    return tcp;
}

Transport& Rig::open() {
    return *transports_.emplace_back(MUST(try_open()));
}

void Rig::dial(End& a, End& b) {
    if (dialling_ == nullptr) {
        dialling_ = &open();
        accepting_ = &open();
    }
    accepting_->on_accept([&b](std::unique_ptr<Link> link) { b.link = std::move(link); });
    a.link = MUST(dialling_->dial(accepting_->addresses().front()));
    RUN_UNTIL(*this, b.link);
    accepting_->on_accept({});
}

void Rig::connect(End& a, End& b) {
    dial(a, b);
    a.attach();
    b.attach();
    a.send(0);
    b.send(0);
    RUN_UNTIL(*this, !a.frames.empty() && !b.frames.empty() && a.settled() && b.settled());
    for (End* end : {&a, &b}) {
        end->frames.clear();
        end->outcomes.clear();
        end->sends = 0;
    }
}

Address Rig::serve_echo() {
    Transport& transport = open();
    transport.on_accept([this](std::unique_ptr<Link> link) {
        End& echo = echoes_.emplace_back();
        echo.link = std::move(link);
        echo.attach();
        echo.after_frame = [&echo] {
            echo.link->send(echo.frames.back(), Priority::normal, {});
            echo.frames.clear();
        };
    });
    return transport.addresses().front();
}

Address Rig::start_echo() {
    CHECK(transports_.empty());
    if (simulation_) return serve_echo();

    std::array<int, 2> ends{};
    CHECK_EQ(pipe(ends.data()), 0);
    const Fd reading(ends[0]);
    Fd writing(ends[1]);
    echo_process_ = fork();
    if (echo_process_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        Rig own;  // the parent's loop is shared with the parent
        MUST(write_all(writing, own.serve_echo()));
        writing.reset();
        own.run_for(hang_guard);
        _exit(EXIT_FAILURE);
    }
    CHECK(echo_process_ > 0);
    writing.reset();
    Address address(4 * KiB, 0);
    const ssize_t size = read(reading.get(), address.data(), address.size());
    CHECK(size > 0);
    return address.substr(0, size);
}

void Rig::kill_echo() {
    if (simulation_) return simulation_->kill_first_node();
    kill(echo_process_, SIGKILL);
    waitpid(std::exchange(echo_process_, 0), nullptr, 0);
}

void Rig::disturb_echo(Duration duration, const std::function<void()>& meanwhile) {
    simulation_ ? simulation_->lose_a_packet_to_first_node() : void(kill(echo_process_, SIGSTOP));
    meanwhile();
    run_for(duration);
    if (!simulation_) kill(echo_process_, SIGCONT);
}

// The loop sleeps between looks, so a transport that misses a wake-up hangs here as it would in the agent.
void Rig::run_until(Place place, const std::function<bool()>& done) {
    const TimePoint deadline = loop_->now() + hang_guard;
    while (!done()) {
        if (loop_->now() > deadline) fail_at(place, "it never happened");
        run_for(1ms);
    }
}

void Rig::run_for(Duration duration) {
    const auto timer = loop_->timer([this] { loop_->stop(); });
    timer->start(duration);
    MUST(loop_->run());
}

}  // namespace pmix_custom::test
