#include "base/result.h"

#include <cerrno>
#include <system_error>

namespace pmix_custom {

Failure fail_errno(std::string_view what) {
    const std::string reason = std::generic_category().message(errno);
    return what.empty() ? fail("{}", reason) : fail("{}: {}", what, reason);
}

}  // namespace pmix_custom
