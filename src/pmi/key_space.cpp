#include "pmi/key_space.h"

#include <utility>

#include "base/log.h"
#include "job/process_mapping.h"
#include "pmi/bounds.h"
#include "pmi/spawn.h"

namespace pmix_custom::pmi {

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
        auto mapping = process_mapping(members_ == Members::one_program ? alone : node_.step.layout.node_of_each_rank(),
                                       max_mapping_bytes);
        if (mapping) job_attributes_["PMI_process_mapping"] = std::move(*mapping);
    }
    const auto found = job_attributes_.find(key);
    return found == job_attributes_.end() ? nullptr : &found->second;
}

}  // namespace pmix_custom::pmi
