#include "pmi/node_attributes.h"

#include <fmt/ranges.h>

namespace pmix_custom::pmi {

void NodeAttributes::put(const request::PutNodeAttribute& entry, const Reply& reply) {
    if (const auto kept = store_.keep(entry.key, entry.value); !kept) {
        node_.reporter.call_failed(kept.error());
        return reply.refuse(kept.error());
    }
    reply.succeed();
    if (const auto awaited = awaited_.extract(entry.key)) {
        for (const auto& [rank, waiter] : awaited.mapped().waiting) waiter.give(&entry.value);
    }
}

void NodeAttributes::get(Rank rank, const request::GetNodeAttribute& wanted, const Reply& reply) {
    if (const auto value = find(wanted.key)) return reply.give(&*value);
    if (!wanted.wait) return reply.give(nullptr);
    awaited_.try_emplace(wanted.key, Awaited{++instances_, {}}).first->second.waiting.emplace(rank, reply);
}

std::optional<std::string> NodeAttributes::find(const std::string& key) const {
    if (const std::string* value = store_.find(key)) return *value;
    const std::array<Rank, 1> alone{};
    const auto ranks = members_ == Members::one_program ? std::span<const Rank>(alone) : node_.step.local_ranks();
    if (key == "localRanksCount") return std::to_string(ranks.size());
    if (key == "localRanks") return fmt::to_string(fmt::join(ranks.begin(), ranks.end(), ","));
    return std::nullopt;
}

// Any rank of the node might put the key, so one that has ended is to blame only when no other is left to do it.
std::vector<LocalWait> NodeAttributes::local_waits() const {
    const RankSet world = RankSet::all(node_.step.layout.size());
    std::vector<LocalWait> waits;
    for (const auto& entry : awaited_) {
        const Awaited& awaited = entry.second;
        const auto waits_here = [&](const auto& state) {
            return !state.gone() && awaited.waiting.contains(state.rank);
        };
        const RankSet arrived = node_.local_ranks.select(world, waits_here);
        if (arrived.empty()) continue;
        RankSet ranks = node_.local_ranks.select(world, [](const auto& state) { return !state.gone(); });
        if (ranks == arrived) ranks = node_.local_ranks.select(world, [](const auto&) { return true; });
        waits.push_back({Activity::node_attribute, std::move(ranks), arrived, awaited.instance});
    }
    return waits;
}

}  // namespace pmix_custom::pmi
