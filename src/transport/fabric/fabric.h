// The little that we ask of UCX and libfabric. FabricTransport builds links from it, the same way for both.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/time.h"

namespace pmix_custom::fabric {

// With a library's own header, a packet still fits the 8 KiB that UCX and libfabric send in one piece.
inline constexpr size_t max_packet_bytes = 8000;

using RouteId = uint64_t;   // the way to one remote process; never reused
using BlockTag = uint64_t;  // random; a fabric may ignore the high bits

// What has happened since the last poll. A fabric never calls out, so no code of ours runs inside a library.
struct Events {
    struct Completion {
        Callback<> done;
        Result<> outcome;
    };
    struct BrokenRoute {
        RouteId route = 0;
        Error reason;
    };

    std::vector<Completion> completions;
    std::vector<Bytes> packets;
    std::vector<BrokenRoute> broken_routes;

    bool empty() const { return completions.empty() && packets.empty() && broken_routes.empty(); }

    // Copies the packet, so that the library can have its buffer back.
    void add_packet(std::string_view packet) {
        Buffer copy(packet.size());
        packet.copy(copy.span().data(), packet.size());
        packets.push_back(copy.share());
    }
};

// A place for a block to land. `storage` keeps it alive for as long as the library may write to it.
struct Landing {
    Buffer storage;
    std::span<char> span;
};

// When a fabric must next be polled.
enum class NextPoll : uint8_t {
    now,
    soon,      // its descriptor may not announce what it waits for
    on_event,  // once its descriptor is readable
};

// Carries packets, which are small and copied, and blocks, which are large and are not. Both arrive whole and once,
// but in any order. Nothing blocks. Destroying it sends what it can for a moment, and drops the rest.
class Fabric {
public:
    static constexpr Duration farewell = 200ms;

    virtual ~Fabric() = default;

    virtual std::string scheme() const = 0;  // printable; fabrics of different schemes can't talk
    virtual std::string name() const = 0;    // the library's address of this process
    virtual size_t max_block_bytes() const = 0;

    virtual Result<RouteId> connect(std::string_view name) = 0;
    virtual void disconnect(RouteId route) = 0;

    // A failure breaks the route. What is sent on a route that is gone is dropped, and `done` with it.
    virtual void send_packet(RouteId route, std::string packet) = 0;

    // The receiver must already expect the tag.
    virtual void send_block(RouteId route, BlockTag tag, Bytes block, Callback<> done) = 0;
    virtual void expect_block(BlockTag tag, Landing landing, Callback<> done) = 0;
    virtual void forget_block(BlockTag tag) = 0;

    // Does a bounded amount of work.
    virtual Events poll() = 0;

    virtual int descriptor() const = 0;  // negative if there is none
    virtual NextPoll prepare_to_sleep() = 0;
};

}  // namespace pmix_custom::fabric
