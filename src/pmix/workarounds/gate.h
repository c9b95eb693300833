// Puts each of libpmix's connections through the client gate, and proves that it does.
//
// libpmix believes the uid that a client claims, and no upcall offers the socket. So the agent defines accept() and
// accept4(), and asks the kernel. It also defines recv(), and waives the credential of a client that it has admitted:
// libpmix's own check turns away a rank that is root in its container, and each refusal frees the rank's record twice
// (4.2 to 6.1).
#pragma once

#include <cstddef>
#include <string>

#include "base/result.h"

namespace pmix_custom::pmix {

// Call this just before libpmix starts. No connection passes until open_gate().
// With `require_munge`, credentials stay for libpmix to check, and a client without one of munge's is dropped.
void close_gate(bool require_munge);

// Call this before any rank is registered. It connects to libpmix at `uri`, and fails unless that is on loopback and
// the gate has seen the connection. Returns the endpoint.
Result<std::string> open_gate(std::string_view uri);

// What a client says of its own libpmix. A text is empty if the gate has not read it.
struct Greeting {
    std::string release;              // such as "3.2.5"
    std::string format;               // of packed data, such as "v3"
    bool names_shared_store = false;  // libpmix 4's
};

// libpmix reports that client before it reads another greeting.
Greeting latest_greeting();

// How many connections the gate has admitted. libpmix may still have turned them away.
size_t admitted_connections();

}  // namespace pmix_custom::pmix
