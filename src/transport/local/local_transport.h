// Abstract Unix sockets between the processes of one user on one host. The kernel attests the uid at both ends, so the
// handshake needs no secret here. Root may dial anyone, if it asks to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/socket.h"
#include "transport/link.h"

namespace pmix_custom {

// Holds a name of this host's for as long as the socket is open. The error is `exists` if another socket has it.
Result<Fd> claim_local_name(const std::string& name);

class LocalTransport final : public Transport {
public:
    explicit LocalTransport(EventLoop& loop, bool dial_any_user = false) : loop_(loop), dial_any_user_(dial_any_user) {}

    Result<> listen(const Address& name);

    // The process that we could dial at `name`. The error is `not_found` or `refused`.
    Result<pid_t> listener_of(const Address& name) const;

    // The names that anyone on this host listens on.
    static std::vector<Address> names_starting(std::string_view prefix);

    std::vector<Address> addresses() const override { return addresses_; }
    void on_accept(AcceptHandler handler) override { accept_handler_ = std::move(handler); }
    Result<std::unique_ptr<Link>> dial(const Address& address) override;

private:
    Result<Fd> connect_to(const Address& name) const;

    EventLoop& loop_;
    bool dial_any_user_;
    std::vector<Address> addresses_;
    AcceptHandler accept_handler_;
    Fd listening_;
    std::optional<Listener> listener_;
};

}  // namespace pmix_custom
