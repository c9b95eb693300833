#include "inspect/crowding.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

std::string line_for(const Crowding& first, const RankSet& all_ranks, const Layout& layout) {
    const size_t ranks = std::max<size_t>(first.ranks.size(), 1);
    const size_t threads_each = (first.threads + ranks - 1) / ranks;
    const std::string who = layout.describe(all_ranks);
    const char* each = all_ranks == first.ranks ? "" : " on each node";
    const std::string idle = describe_cpus(first.idle) + (first.idle.size() == 1 ? " is" : " are");
    if (threads_each == 1) {
        return fmt::format("{} share {}{}, while {} idle. Try srun --cpu-bind=cores, and no taskset or numactl.", who,
                           describe_cpus(first.cpus), each, idle);
    }
    return fmt::format("{} threads of {} share {}{}, while {} idle. Try srun --cpus-per-task={}.", first.threads, who,
                       describe_cpus(first.cpus), each, idle, threads_each);
}

}  // namespace

std::string describe_cpus(const CpuSet& cpus) {
    return (cpus.size() == 1 ? "CPU " : "CPUs ") + cpus.numbers();
}

std::vector<std::string> describe_all(const std::vector<Crowding>& crowdings, const Layout& layout) {
    constexpr size_t most_lines = 4;
    std::vector<std::pair<Crowding, RankSet>> kinds;
    for (const Crowding& one : crowdings) {
        if (one.ranks.empty() || !one.ranks.valid_for(layout.size())) continue;
        const auto same = std::ranges::find_if(kinds, [&](const auto& kind) {
            return kind.first.cpus == one.cpus && kind.first.idle == one.idle && kind.first.threads == one.threads;
        });
        if (same != kinds.end()) {
            same->second = same->second.with(one.ranks);
        } else if (kinds.size() < most_lines) {
            kinds.emplace_back(one, one.ranks);
        }
    }
    std::vector<std::string> lines;
    lines.reserve(kinds.size());
    for (const auto& [first, ranks] : kinds) lines.push_back(printable(line_for(first, ranks, layout), 2000));
    return lines;
}

}  // namespace pmix_custom
