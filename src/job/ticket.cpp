#include "job/ticket.h"

#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom {

void Ticket::set_details(Details details) {
    if (details.layout && details.layout->size() > max_layout_bytes) details.layout.reset();
    encoded_details = wire::encode(details).flatten();
}

Result<Ticket::Details> Ticket::details() const {
    if (dialect != our_dialect) {
        return fail(Errc::unsupported,
                    "srun has pmix_custom {} (dialect {}) and this node has {} (dialect {}). Install one release on both",
                    printable(release, 40), dialect, PACKAGE_VERSION, our_dialect);
    }
    return wire::decode<Details>(encoded_details);
}

std::string Ticket::to_text() const {
    return crypto::to_base64(wire::encode(*this).flatten().view());
}

Result<Ticket> Ticket::from_text(std::string_view text) {
    auto ticket = crypto::from_base64(text).and_then([](std::string raw) {
        return wire::decode<Ticket>(Bytes(std::move(raw)));
    });
    if (!ticket) return fail(Errc::malformed, "srun sent no valid {}. Start the step with srun", variable);
    return ticket;
}

}  // namespace pmix_custom
