#include "pmi/socket_channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <span>

#include "linux/client_gate.h"
#include "linux/process_state.h"
#include "pmi/channel.h"

namespace pmix_custom::pmi {
namespace {

// There is room for credentials alone, so the kernel discards any descriptor that is sent to us.
ssize_t receive_from(const Fd& socket, std::span<char> into, pid_t& sender) {
    iovec vector{into.data(), into.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{};
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const ssize_t got = recvmsg(socket.get(), &message, MSG_DONTWAIT);

    ucred credentials{};
    const cmsghdr* header = got > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
        std::memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
    }
    sender = credentials.pid;
    return got;
}

}  // namespace

SocketChannel::SocketChannel(EventLoop& loop, Fd socket) : loop_(loop), socket_(std::move(socket)) {
    const int on = 1;
    setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

void SocketChannel::start(std::function<void(std::string_view)> heard, Action ended) {
    heard_ = std::move(heard);
    ended_ = std::move(ended);
    readable_ = loop_.when_readable(socket_.get(), [this] { receive(); });
    writable_ = loop_.when_writable(socket_.get(), [this] { flush(); });
}

void SocketChannel::hang_up() {
    process_watch_.reset();
    readable_.reset();
    writable_.reset();
    socket_.reset();
}

void SocketChannel::receive() {
    std::array<char, 4096> block{};
    const ssize_t got = receive_from(socket_, block, sender_);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got <= 0) return ended_();
    heard_({block.data(), static_cast<size_t>(got)});
}

bool SocketChannel::send(std::string_view text) {
    if (unsent_.size() + text.size() > max_unread_bytes) return false;
    const bool idle = unsent_.empty();
    unsent_ += text;
    if (idle) flush();
    return true;
}

void SocketChannel::flush() {
    const ssize_t sent = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        unsent_.erase(0, sent);
    } else if (errno != EAGAIN && errno != EINTR) {
        unsent_.clear();  // We read on: what the client said before it went still counts.
    }
    writable_->enable(!unsent_.empty());
}

// Before Linux 5.3 there is no pidfd, and we learn of a program's death only when its wrapper ends.
void SocketChannel::watch_sender(const Action& gone) {
    process_watch_.reset();
    if (sender_ == 0) return;
    note_client(sender_);
    process_ = process_state::open_pidfd(sender_);
    if (process_) {
        process_watch_ = loop_.when_readable(process_.get(), [this, gone] {
            process_watch_->enable(false);
            gone();
        });
    } else if (errno == ESRCH) {
        gone();
    }
}

}  // namespace pmix_custom::pmi
