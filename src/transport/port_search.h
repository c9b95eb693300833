// Finds a port to listen on within a site's range.
#pragma once

#include "base/crypto.h"
#include "base/result.h"
#include "job/network.h"

namespace pmix_custom {

// Calls `open` once for each port, until its error is no longer `exists`.
template <class Open>
auto on_a_free_port(PortRange ports, Open open) -> decltype(open(ports.first)) {
    // Steps that start together would otherwise fight over each port in turn.
    const unsigned count = ports.last - ports.first + 1U;
    const unsigned start = crypto::random_below(count);
    for (unsigned i = 0; i < count; ++i) {
        auto opened = open(static_cast<uint16_t>(ports.first + (start + i) % count));
        if (opened || opened.error().code != Errc::exists) return opened;
    }
    return fail(Errc::exists, "no free port in {}-{}", ports.first, ports.last);
}

}  // namespace pmix_custom
