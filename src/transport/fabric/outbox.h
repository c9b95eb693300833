// The sending half of a link. It cuts frames into packets, and offers their large parts as blocks. Completions are
// handed back instead of being called, so that its owner chooses a safe moment.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "io/frame.h"
#include "transport/fabric/packet.h"

namespace pmix_custom::fabric {

class Outbox {
public:
    using Completions = std::vector<Callback<>>;

    explicit Outbox(size_t max_block_bytes);

    void push(const Frame& frame, Priority priority, Callback<> done);

    // The data or offer to send as number `sequence`, if there is any.
    std::optional<Draft> next(uint64_t sequence);

    // The block of offer `sequence`, which is about to leave. Empty if there is no such offer.
    Bytes release_block(uint64_t sequence);
    void block_sent(uint64_t sequence);

    // Removes the frames that are wholly gone.
    Completions take_finished();

    // Drops everything.
    Completions clear();

    bool empty() const { return urgent_.empty() && normal_.empty(); }
    bool blocks_leaving() const;
    size_t bytes() const { return bytes_; }

private:
    struct Outgoing {
        Frame frame;
        Callback<> done;
        size_t part = 0;  // where the next cut begins
        size_t offset = 0;
        size_t uncut_bytes = 0;
        size_t unsent_blocks = 0;

        Bytes rest_of_part() const { return frame.payload.parts()[part].slice(offset); }
        void skip(size_t bytes);
    };

    struct Queue : std::deque<Outgoing> {
        size_t cut = 0;  // how many at the front have nothing left to cut
    };

    struct Block {
        Bytes bytes;
        Outgoing* owner = nullptr;
        bool released = false;
    };

    Draft copy_from(Outgoing& outgoing, bool urgent);
    Draft offer_from(Outgoing& outgoing, uint64_t sequence);

    size_t max_block_bytes_;
    Queue urgent_;
    Queue normal_;
    std::map<uint64_t, Block> blocks_;
    size_t bytes_ = 0;
};

}  // namespace pmix_custom::fabric
