// The yardstick for our TCP transport: nothing but send() and recv(), on one buffer.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

#include "transport/tcp/endpoint.h"
#include "trial.h"

namespace pmix_custom::p2p {
namespace {

void check(bool ok, std::string_view what) {
    if (!ok) must(Result<>(fail_errno(what)));
}

class Connection {
public:
    Connection(const Trial& trial, Fd socket)
        : socket_(std::move(socket)), flags_(trial.busy_polling ? MSG_DONTWAIT : 0), buffer_(trial.bytes, 'x') {
        const int on = 1;
        check(setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "setsockopt");
    }

    void send(size_t bytes) { move(bytes, ::send); }
    void receive(size_t bytes) { move(bytes, ::recv); }

private:
    void move(size_t bytes, auto call) {
        for (size_t done = 0; done < bytes;) {
            const ssize_t moved = call(socket_.get(), &buffer_[done], bytes - done, flags_);
            check(moved > 0 || (moved < 0 && errno == EAGAIN), "the connection ended");
            if (moved > 0) done += moved;
        }
    }

    Fd socket_;
    int flags_;
    std::string buffer_;
};

}  // namespace

void serve_socket(const Trial& trial, Fd pipe) {
    const Fd listening(socket(AF_INET, SOCK_STREAM, 0));
    const auto any_port = must(tcp::Endpoint::parse("127.0.0.1:0"));
    check(bind(listening.get(), any_port.address(), any_port.length) == 0 && listen(listening.get(), 1) == 0, "listen");
    sockaddr_in bound{};
    socklen_t length = sizeof bound;
    check(getsockname(listening.get(), reinterpret_cast<sockaddr*>(&bound), &length) == 0, "getsockname");
    announce(std::move(pipe), tcp::endpoint_text("127.0.0.1", ntohs(bound.sin_port)));

    Connection client(trial, Fd(accept(listening.get(), nullptr, nullptr)));
    for (size_t received = 1; received <= trial.warm_up + trial.count; ++received) {
        client.receive(trial.bytes);
        if (trial.answers(received)) client.send(trial.answer_bytes());
    }
}

Duration time_socket(const Trial& trial, const std::string& address) {
    Fd connecting(socket(AF_INET, SOCK_STREAM, 0));
    const auto endpoint = must(tcp::Endpoint::parse(address));
    check(connect(connecting.get(), endpoint.address(), endpoint.length) == 0, "connect");

    Connection server(trial, std::move(connecting));
    TimePoint start;
    for (size_t sent = 1; sent <= trial.warm_up + trial.count; ++sent) {
        server.send(trial.bytes);
        if (trial.answers(sent)) server.receive(trial.answer_bytes());
        if (sent == trial.warm_up) start = std::chrono::steady_clock::now();
    }
    return std::chrono::steady_clock::now() - start;
}

}  // namespace pmix_custom::p2p
