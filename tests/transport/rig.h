// What the contract suite runs on. $TRANSPORT names the transport, and $MODULES the directory of the modules.
#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/event_loop.h"
#include "support/check.h"
#include "transport/module.h"

namespace pmix_custom::test {

inline constexpr size_t KiB = 1024;
inline constexpr size_t MiB = 1024 * KiB;
inline const Limits generous = Limits::for_payloads_of(64 * MiB);

// Bytes that differ with their position and with `seed`.
Bytes pattern(size_t size, uint32_t seed = 0);

// One end of a link, which remembers all that happens to it.
struct End final : FrameReceiver {
    std::unique_ptr<Link> link;
    std::vector<Frame> frames;
    std::optional<Error> closed;
    size_t sends = 0;
    std::vector<Result<>> outcomes;     // of its sends, in the order in which they came
    std::function<void()> after_frame;  // may do anything to the link

    ~End() override { link.reset(); }
    void attach(Limits limits = generous) { link->attach(*this, limits); }
    void send(uint32_t tag, const Rope& payload = {}, Priority priority = Priority::normal);
    bool settled() const { return outcomes.size() == sends; }
    size_t failures() const;
    std::vector<uint32_t> tags() const;

    void on_frame(Frame frame) override;
    void on_closed(const Error& reason) override;
};

// The nodes of a network that lives in this process.
class Simulation {
public:
    virtual ~Simulation() = default;
    virtual std::unique_ptr<Transport> add_node(const TransportRequest& request) = 0;
    virtual void kill_first_node() = 0;
    virtual void lose_a_packet_to_first_node() {}  // if this network ever does
};

std::unique_ptr<Simulation> simulate_relay(Loop& loop);
std::unique_ptr<Simulation> simulate_shuffling_fabric();

// libfabric as a demanding provider would have it: memory must be registered, and queues and messages are short.
Result<std::unique_ptr<Transport>> open_strict_ofi(const TransportRequest& request);

// Transports on loopback, in one loop. Declare it before anything that holds a link.
class Rig {
public:
    Rig();
    ~Rig();

    static std::string kind();
    bool is_simulated() const { return simulation_ != nullptr; }

    EventLoop& loop() { return *loop_; }
    Result<std::unique_ptr<Transport>> try_open();
    Transport& open();

    // Links `a` and `b`, always over the same two transports, and attaches neither.
    void dial(End& a, End& b);
    void connect(End& a, End& b);  // and attaches both

    // Starts a peer that returns every frame, in a process of its own unless the network is simulated.
    // Call it first: the libraries don't survive a fork.
    Address start_echo();
    void kill_echo();
    // Its process stands still for that long, or else the simulated network loses the next packet to it.
    void disturb_echo(Duration duration, const std::function<void()>& meanwhile);

    void run_until(Place place, const std::function<bool()>& done);
    void run_for(Duration duration);

    Settings settings;

private:
    Address serve_echo();

    std::unique_ptr<EventLoop> loop_;
    std::unique_ptr<Simulation> simulation_;
    std::vector<std::unique_ptr<Transport>> transports_;
    Transport* dialling_ = nullptr;
    Transport* accepting_ = nullptr;
    std::list<End> echoes_;
    pid_t echo_process_ = 0;
};

#define RUN_UNTIL(rig, ...) (rig).run_until(HERE, [&] { return static_cast<bool>(__VA_ARGS__); })

}  // namespace pmix_custom::test
