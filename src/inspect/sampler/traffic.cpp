#include "inspect/sampler/traffic.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom::sampler {
namespace {

// The start of `bytes` as a T. What an older kernel leaves out is 0.
template <class T>
T start_of(std::string_view bytes) {
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

std::string_view after(std::string_view bytes, size_t length) {
    return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

uint64_t bytes_in_attributes(std::string_view attributes) {
    for (auto head = start_of<nlattr>(attributes); head.nla_len >= sizeof head; head = start_of<nlattr>(attributes)) {
        if (head.nla_type == INET_DIAG_INFO) {
            const auto info = start_of<tcp_info>(after(attributes.substr(0, head.nla_len), sizeof head));
            return info.tcpi_bytes_acked + info.tcpi_bytes_received;
        }
        attributes = after(attributes, head.nla_len);
    }
    return 0;
}

Result<uint64_t> bytes_of_family(uint8_t family, const std::set<uint64_t>& sockets) {
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
              {family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1U), 0, ~0U, {}}};
    const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) return fail_errno("sock_diag");
    uint64_t total = 0;
    for (std::string buffer(32768, '\0');;) {
        const ssize_t size = recv(kernel.get(), buffer.data(), buffer.size(), 0);
        if (size <= 0) return fail_errno("sock_diag");
        for (std::string_view rest(buffer.data(), static_cast<size_t>(size)); !rest.empty();) {
            const auto header = start_of<nlmsghdr>(rest);
            const std::string_view body = after(rest.substr(0, header.nlmsg_len), sizeof header);
            if (header.nlmsg_type == NLMSG_DONE && start_of<int>(body) == 0) return total;
            if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || body.empty()) return fail("the kernel lists no sockets");
            if (sockets.contains(start_of<inet_diag_msg>(body).idiag_inode))
                total += bytes_in_attributes(after(body, sizeof(inet_diag_msg)));
            rest = after(rest, header.nlmsg_len);
        }
    }
}

}  // namespace

Result<uint64_t> tcp_bytes(const std::set<uint64_t>& sockets) {
    const auto of_v4 = bytes_of_family(AF_INET, sockets);
    return of_v4.and_then([&](uint64_t some) {
        return bytes_of_family(AF_INET6, sockets).map([some](uint64_t more) { return some + more; });
    });
}

uint64_t rdma_bytes(const std::filesystem::path& devices) {
    constexpr uint64_t word_bytes = 4;
    uint64_t total = 0;
    for (const std::filesystem::path& device : entries_of(devices)) {
        for (const std::filesystem::path& port : entries_of(device / "ports")) {
            const auto counter = [&](const char* name) {
                return parse_number<uint64_t>(trim(read_head(port / name, 32))).value_or(0);
            };
            // InfiniBand, RoCE and Omni-Path count words. Amazon's EFA has counters of its own.
            total += word_bytes * (counter("counters/port_xmit_data") + counter("counters/port_rcv_data")) +
                     counter("hw_counters/tx_bytes") + counter("hw_counters/rx_bytes");
        }
    }
    return total;
}

}  // namespace pmix_custom::sampler
