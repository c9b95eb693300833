#include "protocol/ticket.h"

#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom {

void Ticket::set_details(Details details) {
    if (details.layout && details.layout->size() > max_layout_bytes) details.layout.reset();
    encoded_details = wire::encode(details).flatten();
}

Result<Ticket::Details> Ticket::details() const {
    if (encoding == encoding_number) return wire::decode<Details>(encoded_details);
    return fail(Errc::unsupported,
                "srun has pmix_custom {} and this node has {}, which can't work together. Upgrade the older one",
                printable(release, 40), PACKAGE_VERSION);
}

std::string Ticket::to_text() const {
    return wire::to_text(*this);
}

Result<Ticket> Ticket::from_text(std::string_view text) {
    auto ticket = wire::from_text<Ticket>(text);
    if (!ticket) return fail(Errc::malformed, "srun sent no valid {}. Start the step with srun", variable);
    return ticket;
}

}  // namespace pmix_custom
