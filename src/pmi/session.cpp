#include "pmi/session.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <utility>

#include "base/text.h"
#include "pmi/bounds.h"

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

Reply::Reply(Session& session, Command start)
    : session_(&session), session_lives_(session.lifetime_.observe()), start_(std::move(start)) {}

void Reply::send(std::string_view text) const {
    if (!session_lives_.expired()) session_->answer(text);
}

Result<std::string> Reply::text(int code, const Fields& fields) const {
    Command reply = start_;
    reply.fields.push_back({"rc", std::to_string(code)});
    reply.fields.insert(reply.fields.end(), fields.begin(), fields.end());
    return encode(reply);
}

void Reply::succeed(const Fields& fields) const {
    const auto encoded = text(0, fields);
    if (!encoded) return refuse(encoded.error());
    send(*encoded);
}

void Reply::refuse(const Error& reason, const Fields& fields) const {
    // MPICH's clients end a PMI-1 value at any space, and a PMI-2 value at any semicolon.
    std::string message = printable(reason.message, 200);
    std::replace(message.begin(), message.end(), is_pmi1() ? ' ' : ';', '_');
    Fields all = fields;
    all.push_back({is_pmi1() ? "msg" : "errmsg", std::move(message)});
    send(text(-1, all).value());
}

void Reply::give(const std::string* value) const {
    if (value == nullptr && is_pmi1()) return refuse({Errc::not_found, "no such key"});
    if (value == nullptr) return succeed({{"found", "FALSE"}});
    Fields fields = {{"value", *value}};
    if (!is_pmi1()) fields.push_back({"found", "TRUE"});
    succeed(fields);
}

void Reply::assign(Rank rank, uint32_t size) const {
    send(fmt::format("cmd=initack\ncmd=set size={}\ncmd=set rank={}\ncmd=set debug=0\n", size, rank));
}

Session::Session(EventLoop& loop, Fd socket, Handlers handlers)
    : socket_(std::move(socket)),
      readable_(loop.when_readable(socket_.get(), [this] { receive(); })),
      writable_(loop.when_writable(socket_.get(), [this] { flush(); })),
      handlers_(std::move(handlers)) {
    const int on = 1;
    setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

void Session::close() {
    if (!socket_) return;
    mute();
    readable_.reset();
    writable_.reset();
    socket_.reset();
    handlers_.closed();
}

void Session::receive() {
    std::array<char, 4096> block{};
    const ssize_t got = receive_from(socket_, block, sender_);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got <= 0) return close();
    for (std::string_view input(block.data(), got); !input.empty() && !muted_;) {
        if (const auto served = serve(input); !served) fault(served.error());
    }
}

Result<> Session::serve(std::string_view& input) {
    const auto step = reader_.feed(input);
    if (!step) return failure_of(step);
    const std::optional<Command>& command = *step;
    if (!command) return {};
    const auto request = interpret(*command);
    if (!request) return failure_of(request);
    if (++open_requests_ > max_open_requests) {
        return fail(Errc::too_large, "it has over {} requests open", max_open_requests);
    }
    handlers_.request(*request, Reply(*this, request->reply));
    return {};
}

void Session::answer(std::string_view text) {
    --open_requests_;
    if (muted_) return;
    if (unsent_.size() + text.size() > max_unread_bytes)
        return fault({Errc::too_large, "it does not read its replies"});
    const bool idle = unsent_.empty();
    unsent_ += text;
    if (idle) flush();
}

void Session::flush() {
    const ssize_t sent = send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        unsent_.erase(0, sent);
    } else if (errno != EAGAIN && errno != EINTR) {
        unsent_.clear();  // We read on: what the client said before it went still counts.
    }
    writable_->enable(!unsent_.empty());
}

void Session::fault(const Error& reason) {
    mute();
    handlers_.fault(reason);
}

}  // namespace pmix_custom::pmi
