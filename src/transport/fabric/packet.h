// The packets that make links out of a fabric:
//
//     open              the dialler's first; its body is the dialler's name, for the way back
//     data              the next bytes of a frame
//     offer             the next bytes of a frame will come as a block
//     finish            no more frames follow
//     ready             the block of that offer has a place to land, under this tag
//     credit, probe     nothing but the window, which every packet carries; a probe asks for a credit in return
//     unread            answers a probe in place of a credit: the link waits for its reader, and has lost nothing
//     reset             the link has ended
//
// Data, offers and the finish are numbered, and sent only within the receiver's window.
#pragma once

#include <optional>

#include "transport/fabric/fabric.h"

namespace pmix_custom::fabric {

// So many blocks may be on their way in each direction of one link. That bounds what an urgent frame waits behind.
inline constexpr size_t max_blocks_in_flight = 4;

// The dialler chooses the number at random, so nobody else can send on the link.
struct LinkId {
    uint64_t number = 0;
    bool dialler = false;  // the end that this names

    LinkId other_end() const { return {number, !dialler}; }
    bool operator<(const LinkId& other) const {
        return number != other.number ? number < other.number : !dialler && other.dialler;
    }
};

struct PacketHeader {
    enum class Kind : uint8_t { open, data, offer, finish, ready, credit, probe, unread, reset };

    static constexpr size_t encoded_bytes = 48;

    Kind kind = Kind::credit;
    LinkId to{};
    uint64_t taken = 0;   // the sender has dealt with this many numbered packets,
    uint16_t window = 0;  // and has room for this many more
    uint64_t sequence = 0;
    uint64_t block = 0;  // its size in an offer, its tag in a ready

    // The next fields describe the frame, in data and offers.
    bool urgent = false;
    uint16_t type = 0;
    uint32_t tag = 0;
    uint32_t frame_bytes = 0;
};

struct Packet {
    static constexpr size_t max_body_bytes = max_packet_bytes - PacketHeader::encoded_bytes;

    PacketHeader header;
    Bytes body;

    static std::optional<Packet> decode(const Bytes& raw);
};

// A packet under construction. The body is copied once, to behind the room for the header.
class Draft {
public:
    explicit Draft(PacketHeader::Kind kind, size_t body_bytes = 0);

    void append(std::string_view bytes) { raw_.append(bytes); }
    std::string seal() &&;

    PacketHeader header;

private:
    std::string raw_;
};

}  // namespace pmix_custom::fabric
