// The libpmix that was loaded. Every release since 4.2 has one soname, so it need not be the one that we were built
// with.
#pragma once

#include <optional>
#include <string>

namespace pmix_custom::pmix {

int library_major();

// "4.2"
std::string library_series();

// Nothing if internals.h may be used.
std::optional<std::string> why_waits_are_unseen();

}  // namespace pmix_custom::pmix
