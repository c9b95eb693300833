// Owners for what libfabric allocates.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <string_view>

#include "base/result.h"

namespace pmix_custom::ofi {

struct Release {
    void operator()(fi_info* info) const { fi_freeinfo(info); }
    void operator()(auto* object) const { fi_close(&object->fid); }
};

template <class T>
using Handle = std::unique_ptr<T, Release>;

// `code` is the negative number that a call returned.
inline Failure ofi_failure(std::string_view what, ssize_t code) {
    const Errc kind = code == -FI_ETIMEDOUT ? Errc::timed_out : code == -FI_EADDRINUSE ? Errc::exists : Errc::failed;
    return fail(kind, "{}: {}", what, fi_strerror(static_cast<int>(-code)));
}

inline Result<> checked(std::string_view what, ssize_t code) {
    return code < 0 ? ofi_failure(what, code) : Result<>();
}

// `open` is a call that makes an object, given where to put it.
template <class T>
Result<> acquire(Handle<T>& handle, std::string_view what, auto open) {
    T* object = nullptr;
    const int code = open(&object);
    if (code == 0) handle.reset(object);
    return checked(what, code);
}

}  // namespace pmix_custom::ofi
