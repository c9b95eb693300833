#include "base/result.h"

#include <cerrno>
#include <system_error>

namespace pmix_custom {

std::string errno_text(std::string_view what) {
    const std::string reason = std::generic_category().message(errno);
    return what.empty() ? reason : fmt::format("{}: {}", what, reason);
}

Failure fail_errno(std::string_view what) {
    return fail("{}", errno_text(what));
}

}  // namespace pmix_custom
