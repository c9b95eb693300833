#include "pmix/workarounds/greeting.h"

#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>

#include "base/wire.h"

namespace pmix_custom::pmix {
namespace {

using namespace std::string_view_literals;

std::atomic<bool> requires_munge = false;

// Since libpmix 2.0 a greeting begins with the module's name and a null, the credential's length, and the credential.
// This returns the name and its null, or nothing if the message is no greeting.
std::string_view module_in(std::span<const char> message) {
    for (const std::string_view name : {"native\0"sv, "munge\0"sv, "none\0"sv}) {
        if (message.size() >= name.size() + sizeof(uint32_t) && std::string_view(message.data(), name.size()) == name)
            return name;
    }
    return {};
}

// The message keeps its length: what the name loses goes to the credential, which "none" does not read.
void waive_credential(std::span<char> greeting, std::string_view module) {
    constexpr std::string_view none = "none\0"sv;
    const size_t length = wire::load<uint32_t>(&greeting[module.size()]) + module.size() - none.size();
    none.copy(greeting.data(), none.size());
    wire::store(&greeting[none.size()], static_cast<uint32_t>(length));
}

bool has_hung_up(int connection) {
    char next = 0;
    return recvfrom(connection, &next, 1, MSG_PEEK | MSG_DONTWAIT, nullptr, nullptr) == 0;
}

// False if libpmix would fail to welcome this client. Dropping it here comes before libpmix has touched its record.
bool vet(int connection, std::span<char> message) {
    const std::string_view module = module_in(message);
    if (module.empty()) return true;
    if (has_hung_up(connection)) return false;
    if (requires_munge) return module == "munge\0"sv;
    waive_credential(message, module);
    return true;
}

}  // namespace

void require_munge() {
    requires_munge = true;
}

}  // namespace pmix_custom::pmix

// Within the agent, only libpmix's handshake reads with MSG_WAITALL.
extern "C" __attribute__((visibility("default"))) ssize_t recv(int fd, void* buf, size_t n, int flags) {
    const ssize_t size = recvfrom(fd, buf, n, flags, nullptr, nullptr);
    if (size <= 0 || flags != MSG_WAITALL) return size;
    if (pmix_custom::pmix::vet(fd, {static_cast<char*>(buf), static_cast<size_t>(size)})) return size;
    errno = ECONNRESET;
    return -1;
}
