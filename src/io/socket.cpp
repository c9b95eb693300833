#include "io/socket.h"

#include <sys/socket.h>

#include <cerrno>

namespace pmix_custom {
namespace {

msghdr message_of(std::span<const iovec> vectors) {
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(vectors.data());
    message.msg_iovlen = vectors.size();
    return message;
}

Result<size_t> bytes_moved(ssize_t outcome) {
    if (outcome >= 0) return static_cast<size_t>(outcome);
    if (errno == EAGAIN || errno == EINTR) return 0;
    const Errc code = errno == ETIMEDOUT ? Errc::timed_out : errno == ECONNREFUSED ? Errc::refused : Errc::failed;
    return fail(code, "{}", errno_text());
}

class SocketStream final : public Stream {
public:
    SocketStream(EventLoop& loop, Fd socket) : loop_(loop), socket_(std::move(socket)) {}

    void start(Action readable, Action writable) override {
        read_watch_ = loop_.when_readable(socket_.get(), std::move(readable));
        write_watch_ = loop_.when_writable(socket_.get(), std::move(writable));
    }

    void want_writable(bool wanted) override { write_watch_->enable(wanted); }

    Result<size_t> read(std::span<const iovec> into) override {
        msghdr message = message_of(into);
        const ssize_t got = recvmsg(socket_.get(), &message, MSG_DONTWAIT);
        if (got == 0) return fail(Errc::closed, "the connection was closed");
        Result<size_t> moved = bytes_moved(got);
        if (moved && *moved == 0) drop_error_report();
        return moved;
    }

    Result<size_t> write(std::span<const iovec> from) override {
        const msghdr message = message_of(from);
        return bytes_moved(sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL));
    }

    void finish() override { shutdown(socket_.get(), SHUT_WR); }

    void abort() override {
        const linger at_once{1, 0};
        setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    }

private:
    // Linux queues a report of an ICMP error that comes during a connect, which may still go on and succeed. The socket
    // counts as ready for as long as the report is unread, and the loop would spin.
    void drop_error_report() {
        msghdr nothing{};
        static_cast<void>(recvmsg(socket_.get(), &nothing, MSG_ERRQUEUE | MSG_DONTWAIT));
    }

    EventLoop& loop_;
    Fd socket_;
    std::unique_ptr<Watch> read_watch_;
    std::unique_ptr<Watch> write_watch_;
};

}  // namespace

std::unique_ptr<Stream> socket_stream(EventLoop& loop, Fd socket) {
    return std::make_unique<SocketStream>(loop, std::move(socket));
}

Listener::Listener(EventLoop& loop, const Fd& socket, std::function<void(Fd)> accepted)
    : socket_(socket.get()),
      accepted_(std::move(accepted)),
      watch_(loop.when_readable(socket_, [this] { accept_some(); })),
      resume_(loop.timer([this] { watch_->enable(true); })) {}

void Listener::accept_some() {
    constexpr int max_accepts_per_turn = 32;
    for (int i = 0; i < max_accepts_per_turn; ++i) {
        Fd connection(accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (connection) {
            accepted_(std::move(connection));
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            // The connection stays in the backlog, and would wake us again at once.
            if (complaints_.admit()) log::error("{}", errno_text("can't accept a connection"));
            watch_->enable(false);
            resume_->start(100ms);
        }
        return;
    }
}

}  // namespace pmix_custom
