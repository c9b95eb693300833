// The receiving half of a link. It puts numbered packets back in order, and assembles frames from them and from blocks.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <variant>

#include "io/frame.h"
#include "transport/fabric/packet.h"

namespace pmix_custom::fabric {

class Inbox {
public:
    struct Nothing {};
    struct Finished {};  // repeats for ever
    struct Offer {
        uint64_t sequence = 0;
        Landing landing;
    };

    // After an error the inbox is of no further use.
    using Parsed = Result<std::variant<Nothing, Frame, Offer, Finished>>;

    void set_max_payload(uint32_t bytes);

    Result<> add(Packet packet);
    Parsed next();
    void block_landed(uint64_t sequence);

    uint64_t taken() const { return taken_; }
    uint16_t window() const { return window_; }
    bool between_frames() const { return normal_.empty() && !urgent_; }

private:
    // The windows are counted in packets. A link that takes only small frames, as a stranger's does, gets the narrow
    // one.
    static constexpr uint16_t narrow_window = 4;
    static constexpr uint16_t wide_window = 32;

    struct Partial {
        PacketHeader first;
        Buffer payload;
        size_t announced_bytes = 0;
        size_t missing_blocks = 0;

        bool announced() const { return announced_bytes == payload.size(); }
        bool complete() const { return announced() && missing_blocks == 0; }
        Frame frame() const { return {first.type, first.tag, payload.share(), urgent_if(first.urgent)}; }
    };

    bool starts_frame(const PacketHeader& header) const;
    bool must_wait(const PacketHeader& header) const;
    Result<> check_size(const PacketHeader& header) const;
    Parsed take(const Packet& packet);
    Parsed finish() const;

    uint32_t max_payload_bytes_ = Limits{}.max_payload_bytes;
    uint16_t window_ = narrow_window;
    uint64_t taken_ = 0;
    std::map<uint64_t, Packet> waiting_;
    std::optional<Partial> urgent_;
    std::deque<Partial> normal_;  // all but the last are announced, and wait for a block or for their turn
    std::map<uint64_t, Partial*> blocks_;
};

}  // namespace pmix_custom::fabric
