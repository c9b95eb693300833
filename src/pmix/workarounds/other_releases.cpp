#include "pmix/workarounds/other_releases.h"

#include "pmix/bridge.h"
#include "pmix/workarounds/packing.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

std::string both_releases() {
    const Release agents = library_release();
    return fmt::format("the program has libpmix {} and the agent has {}", printable(clients().latest().release),
                       fmt::format("{}.{}.{}", agents[0], agents[1], agents[2]));
}

}  // namespace

bool has_old_clients() {
    const std::string format = clients().latest().format;
    return format == "v3" || format == "v21";
}

// A client takes the newest format for which it has the server's address.
void speak_as_old_clients(Environment& environment) {
    for (const char* name : {"PMIX_SERVER_URI41", "PMIX_SERVER_URI4"}) environment.erase(name);
    if (clients().latest().format != "v3") environment.erase("PMIX_SERVER_URI3");
}

void check_fetched_value(const modex::Get& wanted, const Result<Bytes>& data) {
    static bool has_told = false;
    if (has_told || !data || wanted.key.empty() || !has_old_clients()) return;
    const bool is_read_from_store =
        wanted.step == own_step().id && !shared_store().empty() && clients().latest().names_shared_store;
    if (is_read_from_store || !has_packed_text(data->view(), wanted.key)) return;
    has_told = true;
    node().uplink.tell(control::Notice{
        fmt::format(
            "{}, so a get fails unless a fence with data or a connect has brought its value. In Open MPI, leave "
            "pmix_base_collect_data and pmix_base_async_modex unset, or build it with libpmix 4 or later.",
            both_releases()),
        control::Notice::Kind::other_release});
}

void check_group() {
    static bool has_told = false;
    constexpr Release lists_members{4, 2, 4};
    const Release agents = library_release();
    const Release programs = release_of(clients().latest().release);
    const bool is_understood =
        (agents < lists_members) == (programs < lists_members) && (agents[0] < 6 || programs[0] >= 6);
    if (is_understood || programs == Release{} || std::exchange(has_told, true)) return;
    node().uplink.tell(control::Notice{
        fmt::format("{}, and PMIx groups, which MPI Sessions use, do not work between those two. Build the program's "
                    "MPI with the agent's libpmix, or ask the administrator to build pmix_custom with the program's.",
                    both_releases()),
        control::Notice::Kind::other_release});
}

}  // namespace pmix_custom::pmix
