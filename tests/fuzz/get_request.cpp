// A rank can send the agent any bytes as a get.
#include "fuzz.h"
#include "pmix/workarounds/packing.h"

// PMIx_Init of libpmix 4.2 loses a few bytes.
// NOLINTNEXTLINE
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() {
    return "leak:pmix_bfrops_base_value_load";
}

namespace pmix_custom {

FUZZ(fuzz_get_request) {
    // Alone, libpmix says that it found no server, and can unpack all the same.
    static pmix_proc_t self;
    static const pmix_status_t started = PMIx_Init(&self, nullptr, 0);
    REQUIRE(started == PMIX_SUCCESS || started == PMIX_ERR_UNREACH);

    // A namespace, a rank, no directives and a key.
    using namespace std::string_view_literals;
    REQUIRE(pmix::unpack_get("\2\4n\0\2\7\2\0\2\4k\0"sv).value_or(pmix::GetRequest{}).key == "k");

    const auto request = pmix::unpack_get(input);
    if (!request) return;
    for (const std::string& text : {request->nspace, request->key}) {
        REQUIRE(text.find('\0') == std::string::npos && input.find(text) != std::string_view::npos);
    }
}

}  // namespace pmix_custom
