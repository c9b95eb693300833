#include "pmix/workarounds/release.h"

#include <pmix.h>

#include "base/result.h"
#include "base/text.h"
#include "pmix/workarounds/get_hook.h"
#include "pmix/workarounds/internals.h"

namespace pmix_custom::pmix {
namespace {

// The library's text is "OpenPMIx 4.2.2rc2 (PMIx Standard: ...)".
std::string_view loaded_version() {
    const auto words = split(PMIx_Get_version(), " ");
    return words.size() < 2 ? PMIx_Get_version() : words[1];
}

}  // namespace

Release library_release() {
    return release_of(loaded_version());
}

int library_major() {
    return library_release()[0];
}

std::string library_series() {
    const Release release = library_release();
    return fmt::format("{}.{}", release[0], release[1]);
}

bool has_known_bytes() {
    static const Release loaded = library_release();
    // The server of release 7 is still changing much, so only the candidate that has been checked counts.
    static const bool is_checked_candidate = loaded_version() == "7.0.0rc1";
    return (loaded >= Release{4, 2, 0} && loaded < Release{6, 2, 0}) || is_checked_candidate;
}

std::optional<std::string> why_waits_are_unseen() {
    const char* built = pmix_custom_headers_version();
    if (built == nullptr) return "the agent was built without libpmix's internal headers";
    if (!have_same_internals(built, loaded_version()))
        return fmt::format("the agent was built with libpmix {}, and runs with {}", built, loaded_version());
    if (!pmix_custom_sizes_match()) return "libpmix is configured otherwise than the one that the agent was built with";
    return std::nullopt;
}

std::optional<std::string> why_gets_are_unseen() {
    if (auto reason = why_waits_are_unseen()) return reason;
    if (!has_known_bytes()) return fmt::format("the gets of libpmix {} are unknown to this release", loaded_version());
    if (!pmix_custom_sees_gets()) return "libpmix was linked with -Bsymbolic-functions, or built for debugging";
    return std::nullopt;
}

}  // namespace pmix_custom::pmix
