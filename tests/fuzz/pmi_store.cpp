// Whatever another node sends as its part of a PMI barrier is merged or turned down, and never becomes our own puts.
#include "fuzz.h"
#include "pmi/key_space.h"

namespace pmix_custom::pmi {

FUZZ(fuzz_pmi_store) {
    constexpr size_t room = 512;
    Store store(room);
    if (const auto merged = store.merge(Bytes(std::string(input))); !merged) {
        REQUIRE(merged.error().code == Errc::malformed || merged.error().code == Errc::too_large);
    }
    REQUIRE(store.take_pending_puts().empty());

    const std::string key(fuzz::take(input, fuzz::take_byte(input)));
    const std::string value(input);
    Store sender(room);
    Store receiver(room);
    if (!sender.put(key, value)) return REQUIRE(key.size() + value.size() + Store::entry_overhead > room);
    REQUIRE(receiver.merge(sender.take_pending_puts()).has_value());
    REQUIRE(receiver.find(key) != nullptr && *receiver.find(key) == value);
}

}  // namespace pmix_custom::pmi
