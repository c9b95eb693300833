// The things for which a rank can wait.
#pragma once

#include <cstdint>

namespace pmix_custom {

// The numbers travel between nodes. The first five are collectives.
enum class Activity : uint8_t {
    fence,
    connect,
    disconnect,
    group,
    pmi_barrier,
    get,
    node_attribute,
    launch,
    spawn,
    lookup,
    request
};

// What a collective of the whole step is to an MPI program, going by its place among them.
enum class MpiCall : uint8_t { unknown, init, finalize };

// "fence"
constexpr const char* name_of(Activity activity) {
    switch (activity) {
        case Activity::fence:
            return "fence";
        case Activity::connect:
            return "connect";
        case Activity::disconnect:
            return "disconnect";
        case Activity::group:
            return "group operation";
        case Activity::pmi_barrier:
            return "PMI barrier";
        case Activity::get:
            return "get";
        case Activity::node_attribute:
            return "PMI get of a node attribute";
        case Activity::launch:
            return "launch";
        case Activity::spawn:
            return "spawn";
        case Activity::lookup:
            return "lookup";
        case Activity::request:
            return "request to srun";
    }
    return "wait";
}

}  // namespace pmix_custom
