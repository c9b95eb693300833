// What the two ends of a link say about the link itself, once the handshake is over.
#pragma once

#include "protocol/message_type.h"

namespace pmix_custom::linking {

// The last frame of a peer that has finished.
struct Goodbye : Empty {
    static constexpr auto type = MessageType::goodbye;
};

// Frames carry no numbers. Both ends count them, each priority by itself, across all the connections of a link.
struct Counts {
    uint64_t normal = 0;
    uint64_t urgent = 0;

    uint64_t& of(Priority priority) { return priority == Priority::urgent ? urgent : normal; }

    bool operator==(const Counts&) const = default;
    static auto fields(auto& m) { return std::tie(m.normal, m.urgent); }
};

// I have this many of your frames, so you need not keep them. It is not counted itself.
struct Received : Counts {
    static constexpr auto type = MessageType::received;
};

// Opens a connection: this many of my frames came before those that follow. It is left out if none did.
struct Resume : Counts {
    static constexpr auto type = MessageType::resume;
};

// Ends an outage. The question goes behind all that its sender had to send again, and so does the answer. So when the
// answer comes, the link has delivered what it owed in both directions. Neither is counted.
struct Echo {
    static constexpr auto type = MessageType::echo;
    bool is_answer = false;

    static auto fields(auto& m) { return std::tie(m.is_answer); }
};

}  // namespace pmix_custom::linking
