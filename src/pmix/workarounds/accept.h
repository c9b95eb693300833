// libpmix believes the uid that a client claims, and no upcall offers the socket. So the agent defines accept() itself,
// and puts each of libpmix's connections through the client gate.
#pragma once

#include <cstddef>

namespace pmix_custom::pmix {

// How many have passed the gate. libpmix may still have turned them away.
size_t accepted_connections();

}  // namespace pmix_custom::pmix
