// Any value of any setting is accepted within its bounds, or refused in one line that names the setting.
#include "job/settings.h"

#include "fuzz.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom {

FUZZ(fuzz_settings) {
    const SettingDefinition& setting = setting_definitions()[fuzz::take_byte(input) % setting_definitions().size()];
    const auto settings = resolve_settings({{std::string(setting.key), std::string(input)}}, {});
    if (settings) {
        REQUIRE(settings->tree_width >= 2 && settings->timeout.count() > 0 && settings->max_fence_bytes > 0);
        REQUIRE(!settings->port_range || settings->port_range->first <= settings->port_range->last);
        for (const Network& network : settings->networks) {
            REQUIRE(!network.contains("", "10.0.0.1") || !network.contains("", "fd00::1"));
        }
    } else {
        REQUIRE(settings.error().message.starts_with(setting.key) && fuzz::is_one_line(settings.error().message));
    }

    const auto endpoint = tcp::Endpoint::parse(input);
    REQUIRE(endpoint ? tcp::host_of(endpoint->address()).has_value() : fuzz::is_one_line(endpoint.error().message));
}

}  // namespace pmix_custom
