// The libpmix that was loaded. Every release since 4.2 has one soname, so it need not be the one that we were built
// with.
#pragma once

#include <optional>
#include <string>

#include "pmix/workarounds/releases.h"

namespace pmix_custom::pmix {

Release library_release();
int library_major();

// "4.2"
std::string library_series();

// Nothing if internals.h may be used.
std::optional<std::string> why_waits_are_unseen();

// Nothing if get_hook.h may be used.
std::optional<std::string> why_gets_are_unseen();

}  // namespace pmix_custom::pmix
