// A fixed number of buffers for packets, in one registered region. All peers share them.
#pragma once

#include <vector>

#include "transport/fabric/fabric.h"
#include "transport/ofi/endpoint.h"

namespace pmix_custom::ofi {

class PacketPool {
public:
    struct GiveBack {
        PacketPool* pool;
        void operator()(char* buffer) const { pool->free_.push_back(buffer); }
    };
    using Slot = std::unique_ptr<char, GiveBack>;  // of max_packet_bytes

    Result<> allocate(Endpoint& endpoint, size_t count) {
        storage_ = Buffer(count * fabric::max_packet_bytes);
        auto region = endpoint.register_memory(storage_.span(), FI_SEND | FI_RECV);
        if (!region) return failure_of(region);
        region_ = std::move(*region);
        for (size_t i = 0; i < count; ++i) free_.push_back(&storage_.span()[i * fabric::max_packet_bytes]);
        return {};
    }

    // The most recently used, so that a quiet link touches few pages. There must be one.
    Slot take() {
        Slot slot(free_.back(), {this});
        free_.pop_back();
        return slot;
    }

    fid_mr* region() const { return region_.get(); }

private:
    Buffer storage_;
    Handle<fid_mr> region_;
    std::vector<char*> free_;
};

}  // namespace pmix_custom::ofi
