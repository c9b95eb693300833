#include "agent/root/hook.h"

#include "base/wire.h"
#include "linux/datagram.h"

namespace pmix_custom {

Result<Hook> Hook::receive(Duration timeout) {
    auto datagram = receive_datagram(launch::calls_fd, timeout);
    if (!datagram) return failure_of(datagram);
    auto call = wire::decode<launch::TaskCall>(datagram->content);
    if (!call || !datagram->sender || datagram->descriptors.size() != 2) return fail("a task's call is malformed");
    return Hook{std::move(*call), *datagram->sender, std::move(datagram->descriptors[0]),
                std::move(datagram->descriptors[1])};
}

Result<launch::TaskHello> Hook::read_hello() const {
    return receive_datagram(socket.get(), {}).and_then([](const Datagram& datagram) {
        return wire::decode<launch::TaskHello>(datagram.content);
    });
}

bool Hook::answer(const launch::TaskReply& reply, const Fd& pmi_socket) const {
    const std::vector<int> descriptors = pmi_socket ? std::vector{pmi_socket.get()} : std::vector<int>{};
    return send_datagram(socket.get(), wire::encode(reply), descriptors, {}).has_value();
}

void Hook::refuse(const std::string& reason) const {
    // Closing a socket with unread input would reset it, and lose our answer.
    static_cast<void>(receive_datagram(socket.get(), {}));
    answer({{}, {}, {}, reason}, Fd());
}

}  // namespace pmix_custom
