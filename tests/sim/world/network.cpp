#include "network.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>

#include "base/text.h"
#include "transport/link.h"

namespace pmix_custom::sim {
namespace {

constexpr NodeId no_host = UINT32_MAX;
constexpr Duration dial_timeout = 3s;

Error reset_by_peer() {
    return {Errc::failed, "Connection reset by peer"};
}

Error timed_out() {
    return {Errc::timed_out, "Connection timed out"};
}

}  // namespace

// The kernel's side of a socket.
struct Network::End {
    void break_with(const Error& reason) {
        if (!error) error = reason;
    }
    void notify() const;

    NodeId host = no_host;
    Socket* socket = nullptr;  // null before it is accepted, and once it is closed
    bool connected = false;
    bool at_eof = false;
    bool loses_incoming = false;
    std::optional<Error> error;
    std::deque<Bytes> inbox;
    size_t unread_bytes = 0;  // in the inbox or on their way to it
    TimePoint last_arrival;
};

struct Network::Connection {
    std::array<End, 2> ends;  // the dialler's first
    uint64_t outages_survived = 0;
};

class Network::Socket final : public Stream {
public:
    Socket(Network& network, Loop& loop, std::shared_ptr<Connection> connection, int side)
        : network_(network), connection_(std::move(connection)), side_(side), wake_(loop.timer([this] { wake(); })) {
        here().socket = this;
        ++network_.open_sockets_;
    }

    ~Socket() override {
        here().socket = nullptr;
        --network_.open_sockets_;
        if (!aborted_ && here().inbox.empty()) {
            Socket::finish();
            return;
        }
        // A reset takes with it what had not yet left. Once a segment is lost, no later one may arrive.
        there().loses_incoming |= network_.random_.percent(50);
        network_.transmit(connection_, side_, [](End& end) { end.break_with(reset_by_peer()); });
    }

    void start(Action readable, Action writable) override {
        readable_ = std::move(readable);
        writable_ = std::move(writable);
        notify();
    }

    void want_writable(bool wanted) override {
        wants_writable_ = wanted;
        notify();
    }

    Result<size_t> read(std::span<const iovec> into) override {
        End& end = here();
        if (end.inbox.empty() && end.error) return Failure(*end.error);
        if (end.inbox.empty() && end.at_eof) return fail(Errc::closed, "the connection was closed");
        const size_t limit = allowance(SIZE_MAX);
        size_t total = 0;
        for (const iovec& vector : into) {
            for (size_t filled = 0; filled < vector.iov_len && total < limit && !end.inbox.empty();) {
                Bytes& front = end.inbox.front();
                const size_t size = front.view().copy(static_cast<char*>(vector.iov_base) + filled,
                                                      std::min(vector.iov_len - filled, limit - total));
                front = front.slice(size);
                if (front.empty()) end.inbox.pop_front();
                filled += size;
                total += size;
            }
        }
        end.unread_bytes -= total;
        there().notify();
        return total;
    }

    Result<size_t> write(std::span<const iovec> from) override {
        if (const auto& error = here().error) return Failure(*error);
        const size_t limit = allowance(room());
        std::string data;
        for (const iovec& vector : from) {
            data.append(static_cast<const char*>(vector.iov_base), std::min(vector.iov_len, limit - data.size()));
        }
        const size_t size = data.size();
        if (size == 0) return 0;
        network_.maybe_lose(connection_, side_, size);
        there().unread_bytes += size;
        network_.sent_bytes_[here().host] += size;
        network_.transmit(connection_, side_,
                          [&network = network_, connection = connection_, back = 1 - side_,
                           segment = Bytes(std::move(data))](End& end) {
                              if (end.socket == nullptr) {
                                  network.transmit(connection, back, [](End& e) { e.break_with(reset_by_peer()); });
                              } else if (!end.loses_incoming && !end.error) {
                                  end.inbox.push_back(segment);
                              }
                          });
        return size;
    }

    void finish() override {
        network_.transmit(connection_, side_, [](End& end) { end.at_eof |= !end.loses_incoming; });
    }
    void abort() override { aborted_ = true; }

    void notify() {
        if (!readable_ || wake_->running() || !(can_read() || can_write())) return;
        wake_->start(network_.random_.up_to(network_.weather_.jitter));
    }

private:
    End& here() const { return connection_->ends.at(side_); }
    End& there() const { return connection_->ends.at(1 - side_); }
    size_t room() const { return here().connected ? network_.weather_.window_bytes - there().unread_bytes : 0; }
    bool can_read() const { return !here().inbox.empty() || here().at_eof || here().error; }
    bool can_write() const { return wants_writable_ && (room() > 0 || here().error); }

    size_t allowance(size_t most) const {
        Random& random = network_.random_;
        if (!random.percent(network_.weather_.short_percent)) return most;
        return std::min<size_t>(most, random.below(random.one_of({4, 40, 4000})));
    }

    void wake() {
        const bool reading = can_read() && (!can_write() || network_.random_.percent(50));
        if (!reading && !can_write()) return;
        // The action may destroy the socket, but not the kernel's side of it.
        const std::shared_ptr<Connection> connection = connection_;
        const End& end = here();
        Action(reading ? readable_ : writable_)();
        end.notify();
    }

    Network& network_;
    std::shared_ptr<Connection> connection_;
    int side_;
    std::unique_ptr<Timer> wake_;
    Action readable_;
    Action writable_;
    bool wants_writable_ = false;
    bool aborted_ = false;
};

void Network::End::notify() const {
    if (socket != nullptr) socket->notify();
}

class Network::Host final : public Transport {
public:
    Host(Network& network, Loop& loop, NodeId id, bool listens)
        : network_(network), loop_(loop), id_(id), listens_(listens) {
        if (listens_) network_.listeners_[id_] = this;
    }
    ~Host() override {
        if (listens_) network_.listeners_.erase(id_);
    }

    std::vector<Address> addresses() const override { return {address_of(id_)}; }
    void on_accept(AcceptHandler handler) override { accept_handler_ = std::move(handler); }
    Result<std::unique_ptr<Link>> dial(const Address& address) override {
        return network_.dial(loop_, id_, parse_number<NodeId>(address).value_or(no_host));
    }

    void accept(const std::shared_ptr<Connection>& connection) {
        backlog_.push_back(
            std::make_unique<StreamLink>(loop_, std::make_unique<Socket>(network_, loop_, connection, 1)));
        loop_.defer(lifetime_.guard([this] {
            auto link = std::move(backlog_.front());
            backlog_.pop_front();
            if (accept_handler_) accept_handler_(std::move(link));
        }));
    }

private:
    Network& network_;
    Loop& loop_;
    NodeId id_;
    bool listens_;
    AcceptHandler accept_handler_;
    std::deque<std::unique_ptr<Link>> backlog_;
    Lifetime lifetime_;
};

std::unique_ptr<Transport> Network::transport(Loop& loop, NodeId host) {
    return std::make_unique<Host>(*this, loop, host, true);
}

std::unique_ptr<Transport> Network::dialling_transport(Loop& loop, NodeId host) {
    return std::make_unique<Host>(*this, loop, host, false);
}

std::unique_ptr<Link> Network::dial(Loop& loop, NodeId from, NodeId to) {
    const auto connection = std::make_shared<Connection>();
    connections_.push_back(connection);
    ++connections_made_;
    connection->ends[0].host = from;
    connection->ends[1].host = to;
    if (to == no_host || is_cut(*connection)) {
        scheduler_.after(dial_timeout, [connection] {
            connection->ends[0].break_with(timed_out());
            connection->ends[0].notify();
        });
    } else {
        transmit(connection, 0, [this, connection](End& called) {
            const auto listener = listeners_.find(called.host);
            if (listener == listeners_.end()) {
                return transmit(connection, 1, [](End& end) { end.break_with({Errc::refused, "Connection refused"}); });
            }
            called.connected = true;
            transmit(connection, 1, [](End& end) { end.connected = true; });
            listener->second->accept(connection);
        });
    }
    return std::make_unique<StreamLink>(loop, std::make_unique<Socket>(*this, loop, connection, 0));
}

void Network::transmit(const std::shared_ptr<Connection>& connection, int from, std::function<void(End&)> arrive) {
    End& to = connection->ends.at(1 - from);
    to.last_arrival = std::max(to.last_arrival, scheduler_.now() + delay());
    scheduler_.at(to.last_arrival, [this, connection, &to, arrive = std::move(arrive)] {
        const auto deliver = [&to, arrive] {
            arrive(to);
            to.notify();
        };
        if (!is_cut(*connection)) return deliver();
        held_.emplace_back(connection, deliver);
    });
}

bool Network::is_cut(const Connection& connection) const {
    return unplugged_.contains(connection.ends[0].host) || unplugged_.contains(connection.ends[1].host);
}

void Network::maybe_lose(const std::shared_ptr<Connection>& connection, int from, size_t bytes) {
    End& sender = connection->ends.at(from);
    End& receiver = connection->ends.at(1 - from);
    const auto [largest, spared] = largest_packet_;
    if (!std::exchange(loses_next_, false) && (bytes <= largest || sender.host == spared || receiver.host == spared))
        return;
    transmit(connection, from, [](End& end) { end.loses_incoming = true; });
    scheduler_.after(weather_.link_timeout, [connection, &sender] {
        sender.break_with(timed_out());
        sender.notify();
    });
}

void Network::close_in_order(NodeId dialler, NodeId called) {
    for (const auto& known : connections_) {
        const auto connection = known.lock();
        if (!connection || connection->ends[0].host != dialler || connection->ends[1].host != called) continue;
        for (const int side : {0, 1})
            transmit(connection, side, [](End& end) { end.at_eof = end.loses_incoming = true; });
    }
}

// Each end notices in its own time.
void Network::time_out(const std::shared_ptr<Connection>& connection) {
    for (End& end : connection->ends) {
        const Duration after = end.connected ? weather_.link_timeout + random_.up_to(1s) : dial_timeout;
        scheduler_.after(after, [connection, &end, outage = connection->outages_survived] {
            if (connection->outages_survived != outage) return;
            end.break_with(timed_out());
            end.notify();
        });
    }
}

void Network::unplug(NodeId host) {
    unplugged_.insert(host);
    for (const auto& known : connections_) {
        const auto connection = known.lock();
        if (connection && (connection->ends[0].host == host || connection->ends[1].host == host)) time_out(connection);
    }
}

void Network::plug(NodeId host) {
    unplugged_.erase(host);
    for (const auto& known : connections_) {
        if (const auto connection = known.lock(); connection && !is_cut(*connection)) ++connection->outages_survived;
    }
    for (auto& [connection, deliver] : std::exchange(held_, {})) {
        if (!is_cut(*connection)) {
            deliver();
        } else {
            held_.emplace_back(connection, std::move(deliver));
        }
    }
}

void Network::reset_any_connection() {
    std::erase_if(connections_, [](const auto& known) { return known.expired(); });
    const auto connection = connections_.empty() ? nullptr : connections_[random_.below(connections_.size())].lock();
    if (!connection) return;
    for (const int side : {0, 1}) {
        connection->ends.at(1 - side).loses_incoming = true;
        transmit(connection, side, [](End& end) { end.break_with(reset_by_peer()); });
    }
}

}  // namespace pmix_custom::sim
