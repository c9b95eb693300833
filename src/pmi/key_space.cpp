#include "pmi/key_space.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/log.h"
#include "base/wire.h"
#include "pmi/channel.h"
#include "pmi/names.h"
#include "quirks/mpich.h"

namespace pmix_custom::pmi {

const std::string* Store::find(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
}

Result<> Store::put(const std::string& key, const std::string& value) {
    return keep(key, value).map([&] { pending_puts_.insert(key); });
}

Result<> Store::keep(const std::string& key, const std::string& value) {
    const std::string* old = find(key);
    const size_t bytes = (old != nullptr ? bytes_ - old->size() : bytes_ + key.size() + entry_overhead) + value.size();
    if (bytes > max_bytes_) {
        return fail(Errc::too_large,
                    "the step's PMI keys and values exceed PMIxMaxFenceBytes={}. Put less data, or have the site raise "
                    "that setting in mpi.conf",
                    max_bytes_);
    }
    bytes_ = bytes;
    entries_[key] = value;
    return {};
}

Bytes Store::take_pending_puts() {
    wire::Writer writer;
    for (const std::string& key : std::exchange(pending_puts_, {})) {
        writer.put(key);
        writer.put(entries_.at(key));
    }
    return std::move(writer).finish().flatten();
}

Result<> Store::merge(const Bytes& puts) {
    for (wire::Reader reader(puts); !reader.finished();) {
        const auto key = reader.read<std::string>();
        const auto value = reader.read<std::string>();
        if (!reader.good()) return fail(Errc::malformed, "a node sent malformed PMI data");
        if (auto kept = keep(key, value); !kept) return kept;
    }
    return {};
}

KeySpace::KeySpace(Node& node, Members members)
    : node_(node),
      members_(members),
      store_(node.step.settings.max_fence_bytes),
      barrier_(
          node, members, "", [this] { return store_.take_pending_puts(); },
          [this](const Bytes& puts, const LocalBarrier::Waiting& waiting) { return conclude(puts, waiting); }),
      may_inherit_(node.step.parent.has_value()) {}

void KeySpace::put(const request::Put& entry, const Reply& reply) {
    const auto stored = store_.put(entry.key, entry.value);
    if (stored) return reply.succeed();
    node_.reporter.call_failed(stored.error());
    reply.refuse(stored.error());
}

void KeySpace::get(const std::string& key, const Reply& reply) {
    if (const std::string* value = store_.find(key)) return reply.give(value);
    // PMI-1 has no other way to ask for an attribute.
    if (key.starts_with("PMI_")) return reply.give(job_attribute(key));
    if (!may_inherit_) return reply.give(nullptr);
    awaiting_preput_.emplace_back(key, reply);
    if (awaiting_preput_.size() > 1) return;
    fetch_preput(node_, lifetime_.guard([this](const Result<Pairs>& preput) { inherit(preput); }));
}

void KeySpace::inherit(const Result<Pairs>& preput) {
    may_inherit_ = false;
    if (!preput) log::info("the parent has left no PMI keys: {}", preput.error().message);
    for (const auto& [key, value] : preput.value_or(Pairs{})) {
        if (store_.find(key) != nullptr) continue;
        if (const auto kept = store_.keep(key, value); !kept) node_.reporter.call_failed(kept.error());
    }
    for (const auto& [key, reply] : std::exchange(awaiting_preput_, {})) reply.give(store_.find(key));
}

void KeySpace::barrier(Rank rank, const Reply& reply) {
    if (barrier_.admit(rank, reply)) barrier_.proceed();
}

Result<> KeySpace::conclude(const Bytes& puts, const LocalBarrier::Waiting& waiting) {
    return store_.merge(puts).map([&] {
        for (const auto& [rank, reply] : waiting) reply.succeed();
    });
}

const std::string* KeySpace::job_attribute(const std::string& key) {
    if (job_attributes_.empty()) {
        job_attributes_ = {{"universeSize", std::to_string(node_.step.universe_size)}, {"hasNameServ", "TRUE"}};
        const std::vector<NodeId> alone{0};
        auto mapping = mpich::process_mapping(
            members_ == Members::one_program ? alone : node_.step.layout.node_of_each_rank(), max_mapping_bytes);
        if (mapping) job_attributes_["PMI_process_mapping"] = std::move(*mapping);
    }
    const auto found = job_attributes_.find(key);
    return found == job_attributes_.end() ? nullptr : &found->second;
}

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
