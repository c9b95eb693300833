#include "transport/fabric/packet.h"

#include "base/wire.h"

namespace pmix_custom::fabric {
namespace {

constexpr uint8_t magic = 0xc6;

// Calls `visit(offset, field)` for what follows the magic byte, in wire order.
void for_each_field(auto& header, auto visit) {
    const auto each = [&](auto&... field) {
        static_assert(sizeof magic + (sizeof field + ...) == PacketHeader::encoded_bytes);
        size_t offset = sizeof magic;
        (visit(std::exchange(offset, offset + sizeof field), field), ...);
    };
    each(header.kind, header.to.dialler, header.to.number, header.taken, header.window, header.sequence, header.block,
         header.urgent, header.type, header.tag, header.frame_bytes);
}

}  // namespace

std::optional<Packet> Packet::decode(const Bytes& raw) {
    if (raw.size() < PacketHeader::encoded_bytes || raw.size() > max_packet_bytes) return std::nullopt;
    if (wire::load<uint8_t>(raw.data()) != magic) return std::nullopt;
    Packet packet{{}, raw.slice(PacketHeader::encoded_bytes)};
    for_each_field(packet.header,
                   [&]<class T>(size_t offset, T& field) { field = wire::load<T>(raw.data() + offset); });
    if (packet.header.kind > PacketHeader::Kind::reset) return std::nullopt;
    return packet;
}

Draft::Draft(PacketHeader::Kind kind, size_t body_bytes) : header{.kind = kind} {
    raw_.reserve(PacketHeader::encoded_bytes + body_bytes);
    raw_.resize(PacketHeader::encoded_bytes);
}

std::string Draft::seal() && {
    wire::store(raw_.data(), magic);
    for_each_field(header, [&](size_t offset, auto field) { wire::store(&raw_[offset], field); });
    return std::move(raw_);
}

}  // namespace pmix_custom::fabric
