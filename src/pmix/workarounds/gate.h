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

// Whether the latest greeting has asked for libpmix 4's shared store. libpmix reports that client before it reads
// another.
bool greeting_names_shared_store();

// How many connections the gate has admitted. libpmix may still have turned them away.
size_t admitted_connections();

}  // namespace pmix_custom::pmix
