#include "io/listener.h"

#include <sys/socket.h>

#include <cerrno>

namespace pmix_custom {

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
