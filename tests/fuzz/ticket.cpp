// A task can send the agent any ticket that it likes.
#include "protocol/ticket.h"

#include "fuzz.h"

namespace pmix_custom {

FUZZ(fuzz_ticket) {
    for (const std::string& text : {std::string(input), crypto::to_base64(input)}) {
        const auto ticket = Ticket::from_text(text);
        if (!ticket) continue;
        REQUIRE(ticket->to_text() == text);
        const auto details = ticket->details();
        REQUIRE(details || fuzz::is_one_line(details.error().message));
    }
    if (const auto step = step_of_namespace(input)) REQUIRE(namespace_of(*step) == input);
}

}  // namespace pmix_custom
