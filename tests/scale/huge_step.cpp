// Times the wire-up of one real node of a huge step: a real agent, real libpmix and 128 real clients.
//
//     tests/scale/huge_step AGENT NODES...
#include "base/text.h"
#include "linux/datagram.h"
#include "scale/lone_agent.h"
#include "scale/played_nodes.h"
#include "scale/wire_up.h"

namespace pmix_custom::scale {
namespace {

enum class Way : uint8_t { kept, eager, pmi, shared };

std::vector<PlayedNodes::Round> rounds_of(Way way, uint32_t ranks) {
    const RankSet all = RankSet::all(ranks);
    if (way == Way::pmi) return {{{Activity::pmi_barrier, all, ""}, data_for_pmi}};
    const CollectiveId whole{Activity::fence, all, ""};
    const PlayedNodes::Round barrier{whole, [](NodeId) { return std::string(); }};
    return {{whole, way == Way::kept ? data_to_keep : data_for_libpmix}, barrier};
}

// Returns the moments at which the last rank began its fence, and at which the last had all its values.
RankTimes run_ranks(const Fd& link) {
    for (uint32_t rank = 0; rank < ranks_per_node; ++rank) must(write_all(link, "."));
    RankTimes last;
    for (uint32_t heard = 0; heard < ranks_per_node; ++heard) {
        RankTimes times;
        if (read(link.get(), &times, sizeof times) != sizeof times) throw std::runtime_error("a rank failed");
        last = {std::max(last.fence_began, times.fence_began), std::max(last.done, times.done)};
    }
    return last;
}

// Prints a row, and returns its time for the fence and gets.
double measure(const std::string& agent_path, const std::string& pmix_series, const Layout& layout, Way way) {
    const KeyValues mpi_conf{{"PMIxStore", way == Way::shared ? "shared" : way == Way::eager ? "hash" : "ahead"}};
    const Settings settings = must(resolve_settings(mpi_conf, {}));
    if (layout.size() <= settings.max_described_ranks)
        throw std::runtime_error("that is too few nodes for a large step");
    const control::Join join{{}, settings.transport, settings.tree_width, pmix_series, false};

    std::optional<PlayedNodes> others;  // until the agent has said goodbye to them
    const LoneAgent agent(agent_path, layout, mpi_conf);
    // The ranks are forked before the other nodes' data has made this process large.
    auto [ours, theirs] = must(socket_pair(SOCK_SEQPACKET));
    const std::vector<pid_t> ranks =
        agent.start_ranks({way == Way::pmi ? "--by-pmi" : "--by-pmix", std::to_string(layout.size())}, theirs.get());
    theirs.reset();
    others.emplace(layout, must(Ticket::from_text(agent.ticket())), join, rounds_of(way, layout.size()));

    const TimePoint began = std::chrono::steady_clock::now();
    const RankTimes last = run_ranks(ours);
    const double fence_ms = milliseconds(last.done - last.fence_began);
    constexpr auto names = std::to_array({"kept", "eager", "PMI-1", "shared"});
    fmt::print("{:>6} {:>6} {:>11.0f} {:>10.0f} {:>18.0f} {:>10.0f}\n", layout.node_count(),
               names.at(static_cast<size_t>(way)), static_cast<double>(others->bytes()) / (1 << 20),
               milliseconds(last.done - began), fence_ms, agent.peak_mib());
    std::fflush(stdout);
    ours.reset();
    for (const pid_t rank : ranks) await_rank(rank);
    return fence_ms;
}

int run(const std::vector<std::string>& arguments) {
    if (arguments.size() < 3) throw std::runtime_error("usage: huge_step AGENT NODES...");
    if (arguments[1].starts_with("--by-")) {
        (arguments[1] == "--by-pmi" ? wire_up_by_pmi : wire_up_by_pmix)(parse_number<uint32_t>(arguments[2]).value());
        return 0;
    }
    const std::string series = start_packing();
    fmt::print("libpmix {}, {} cores\n", series, std::thread::hardware_concurrency());
    fmt::print(" nodes    way  result MiB  in all ms  fence and gets ms  agent MiB\n");
    for (size_t i = 2; i < arguments.size(); ++i) {
        const Layout layout = block_layout(parse_number<uint16_t>(arguments[i]).value_or(0) * ranks_per_node);
        const double kept = measure(arguments[1], series, layout, Way::kept);
        const double eager = measure(arguments[1], series, layout, Way::eager);
        measure(arguments[1], series, layout, Way::pmi);
        // The shared store is libpmix 4's default.
        if (series.starts_with("4.")) measure(arguments[1], series, layout, Way::shared);
        fmt::print("{:>6}  fence and gets, kept / eager: {:.2f}\n", layout.node_count(), kept / eager);
    }
    return 0;
}

}  // namespace
}  // namespace pmix_custom::scale

int main(int /*argc*/, char** argv) {
    return pmix_custom::scale::run_benchmark(argv, pmix_custom::scale::run);
}
