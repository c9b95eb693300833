// Byte streams that behave like TCP's, under the real engine.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "job/ids.h"
#include "random.h"
#include "scheduler.h"
#include "transport/link.h"

namespace pmix_custom::sim {

struct Weather {
    Duration latency = 50us;
    Duration jitter{};  // added at random to each segment, and to each wake-up
    size_t window_bytes = size_t{1} << 20U;
    uint32_t short_percent = 0;  // of reads and writes, which move less than they could
    Duration link_timeout = 20s;
};

class Network {
public:
    // What is sent there vanishes.
    static constexpr const char* dead_address = "nowhere";

    Network(Scheduler& scheduler, Random& random, Weather weather)
        : scheduler_(scheduler), random_(random), weather_(weather) {}

    // It listens at address_of(host) for as long as it exists.
    std::unique_ptr<Transport> transport(Loop& loop, NodeId host);
    std::unique_ptr<Transport> dialling_transport(Loop& loop, NodeId host);
    static Address address_of(NodeId host) { return std::to_string(host); }

    // Nothing reaches or leaves the host until it is plugged in again. A connection that has not timed out by then
    // goes on, with nothing lost.
    void unplug(NodeId host);
    void plug(NodeId host);
    bool is_plugged(NodeId host) const { return !unplugged_.contains(host); }
    void reset_any_connection();
    // As a proxy does: both ends see the end of their input.
    void close_in_order(NodeId dialler, NodeId called);
    // Nothing that follows a lost packet on its connection arrives, and its sender times out. The other way still
    // works.
    void lose_next_packet() { loses_next_ = true; }
    // As with a wrong MTU, between any two hosts but `spared`.
    void drop_packets_over(size_t bytes, NodeId spared) { largest_packet_ = {bytes, spared}; }

    Duration delay() { return weather_.latency + random_.up_to(weather_.jitter); }
    uint64_t sent_bytes(NodeId host) { return sent_bytes_[host]; }
    size_t connections_made() const { return connections_made_; }
    size_t open_sockets() const { return open_sockets_; }

private:
    class Host;
    class Socket;
    struct End;
    struct Connection;

    std::unique_ptr<Link> dial(Loop& loop, NodeId from, NodeId to);
    void transmit(const std::shared_ptr<Connection>& connection, int from, std::function<void(End&)> arrive);
    bool is_cut(const Connection& connection) const;
    void maybe_lose(const std::shared_ptr<Connection>& connection, int from, size_t bytes);
    void time_out(const std::shared_ptr<Connection>& connection);

    Scheduler& scheduler_;
    Random& random_;
    Weather weather_;
    std::map<NodeId, Host*> listeners_;
    std::set<NodeId> unplugged_;
    bool loses_next_ = false;
    std::pair<size_t, NodeId> largest_packet_{SIZE_MAX, 0};
    std::vector<std::weak_ptr<Connection>> connections_;
    std::vector<std::pair<std::shared_ptr<Connection>, Action>> held_;  // segments that wait for an outage to end
    std::map<NodeId, uint64_t> sent_bytes_;
    size_t connections_made_ = 0;
    size_t open_sockets_ = 0;
};

}  // namespace pmix_custom::sim
