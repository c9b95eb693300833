#include "modex/fences.h"

#include <bit>

#include "base/callbacks.h"
#include "base/log.h"
#include "base/text.h"
#include "modex/known_keys.h"

namespace pmix_custom::modex {
namespace {

using fence::Form;
using fence::Part;
using fence::PutAnew;

bool has_any(const std::vector<Values>& by_rank) {
    return !std::ranges::all_of(by_rank, &Values::empty);
}

Result<std::vector<Part>> parts_in(const Rope& result, const Layout& layout) {
    std::vector<Part> parts;
    for (const Bytes& piece : result.parts()) {
        for (wire::Reader reader(piece); !reader.finished();) {
            const Part& part = parts.emplace_back(reader.read<Part>());
            if (!reader.good() || part.node >= layout.node_count())
                return fail(Errc::malformed, "a node sent malformed data");
        }
    }
    return parts;
}

}  // namespace

Fences::Fences(Node& node, Library& library, KeptValues& kept, const Commits& commits, Policy policy)
    : node_(node),
      library_(library),
      kept_(kept),
      commits_(commits),
      policy_(policy),
      for_own_node_(node.step.local_ranks().size()),
      for_other_nodes_(node.step.local_ranks().size()),
      unsent_(node.step.local_ranks().size()),
      may_keep_(policy.keeping != Keeping::nothing) {}

void Fences::join(const CollectiveId& id, const std::optional<Collected>& collected, Callback<Bytes> done) {
    if (!collected) {
        on_barrier();
        return meet(id, {}, {}, std::move(done));
    }
    kept_.set_own_node_current(false);
    const Action looked = countdown(2, [this, id, collected = *collected, done = std::move(done)] {
        meet(id, part_for(id, collected), collected, [this, id, done](const Result<Bytes>& result) {
            kept_.set_own_node_current(result && id.ranks.size() == node_.step.layout.size());
            done(result);
        });
    });
    const bool may_be_swept = policy_.keeping == Keeping::anything && unsent_.size() > Sweep::ranks_of_own_node + 1;
    may_be_swept || watches_own_node() ? look_at_own_node(looked) : looked();
    const bool watches = !told_ && (has_kept_ || policy_.stock_sees_changes);
    node_.step.layout.node_count() > 1 && (may_keep_ || watches) ? look_for_other_nodes(looked) : looked();
}

// libpmix does not tell of a commit, and a look costs a call for each rank. So a program that only synchronises is
// looked at less and less often.
void Fences::on_barrier() {
    kept_.set_own_node_current(false);
    if (watches_own_node() && std::has_single_bit(++quiet_barriers_)) look_at_own_node([] {});
}

void Fences::on_new_program(Rank rank) {
    if (!have_connected_.insert(rank).second) policy_.stock_sees_changes |= policy_.shares_with_first_programs;
    kept_.on_new_program(rank);
    for_own_node_.on_new_program(node_.step.layout.local_rank(rank));
    for_other_nodes_.on_new_program(node_.step.layout.local_rank(rank));
}

void Fences::look_once_more(const Action& done) {
    const Action once_heard = [this, done] { is_telling_ ? after_telling_.push_back(done) : done(); };
    watches_own_node() ? look_at_own_node(once_heard) : once_heard();
}

bool Fences::watches_own_node() const {
    return !told_ && unsent_.size() > 1 && (policy_.stock_sees_changes || kept_.has_sent_ahead(node_.step.self));
}

void Fences::look_at_own_node(Action done) {
    library_.read_values(Readers::this_node, [this, done = std::move(done)](const std::vector<Values>& committed) {
        const History::News news = for_own_node_.compare(committed);
        if (has_any(news.added)) quiet_barriers_ = 0;
        on_put_anew(node_.step.self, worst_of(news.put_anew));
        if (news.has_changes) kept_.forget_own_node();
        if (policy_.keeping == Keeping::anything) kept_.add_own_node(news.has_changes ? committed : news.added);
        done();
    });
}

void Fences::look_for_other_nodes(Action done) {
    library_.read_values(Readers::other_nodes, [this, done = std::move(done)](const std::vector<Values>& committed) {
        const History::News news = for_other_nodes_.compare(committed);
        put_anew_ = std::max(put_anew_, worst_of(news.put_anew));
        // libpmix must have a changed value, since a client can ask it for that with PMIX_GET_REFRESH_CACHE.
        may_keep_ &= !news.has_changes;
        for (size_t index = 0; index < unsent_.size() && may_keep_; ++index) {
            for (const Value& value : news.added[index]) {
                only_open_mpi_ &= is_open_mpi_key(value.key());
                // A key may have many values, each with its own qualifiers, and only libpmix can tell them apart.
                may_keep_ &= value.key() != "pmix.qual.val";
                unsent_[index].push_back(value);
            }
        }
        done();
    });
}

Part Fences::part_for(const CollectiveId& id, const Collected& collected) {
    Part part{node_.step.self, Form::blob, collected.blob, std::exchange(put_anew_, PutAnew::nothing)};
    const bool sees_gets = policy_.keeping == Keeping::anything && !collected.has_foreign_client;
    const bool is_large = node_.step.settings.is_large(node_.step.layout.size());
    if (id.ranks.size() < node_.step.layout.size() || !may_keep_ || !(sees_gets || (is_large && only_open_mpi_)))
        return is_worth_own_round(collected.blob) ? Part{part.node, Form::blob_follows, {}, part.put_anew} : part;
    part.form = sees_gets ? Form::values : Form::open_mpi_values;
    const std::vector<Values> added = std::exchange(unsent_, std::vector<Values>(unsent_.size()));
    part.data = has_any(added) ? wire::encode(added).flatten() : Bytes();
    return part;
}

// libpmix takes the blobs end to end, so those that come in parts must be copied. In a fault-tolerant step, a node
// whose ranks have died would not come to a second round.
bool Fences::is_worth_own_round(const Bytes& blob) const {
    constexpr size_t from_bytes = size_t{4} << 20U;
    return !node_.step.settings.fault_tolerant && blob.size() * node_.step.layout.node_count() >= from_bytes;
}

void Fences::meet(const CollectiveId& id, const std::optional<Part>& own, const Collected& collected,
                  Callback<Bytes> done) {
    const auto heard = [this, id, collected, done = std::move(done)](const Result<Rope>& result) {
        const auto parts = result.and_then([&](const Rope& all) { return parts_in(all, node_.step.layout); });
        parts && !parts->empty() ? conclude(id, *parts, collected, done)
                                 : done(parts.map([](auto&) { return Bytes(); }));
    };
    node_.join_collective_in_parts(id, own ? wire::encode(*own).flatten() : Bytes(), heard);
}

// Every node has the same parts, and so comes to the same end.
void Fences::conclude(CollectiveId id, const std::vector<Part>& parts, const Collected& collected,
                      Callback<Bytes> done) {
    for (const Part& part : parts) {
        if (part.node != node_.step.self) on_put_anew(part.node, part.put_anew);
    }
    const Form form = parts.front().form;
    const bool all_alike = std::ranges::all_of(parts, [form](const Part& part) { return part.form == form; });
    const bool blobs_follow = std::ranges::count(parts, Form::blob_follows, &Part::form) > 0;
    if (all_alike && form != Form::blob && !blobs_follow) {
        if (!std::exchange(has_kept_, true)) log::debug("the agent keeps the fence's values");
        kept_.add_other_nodes(parts);
        return done(Bytes());
    }

    if (collected.is_partial && (has_handed_over_ || commits_.has_served()) && parts.size() > 1) {
        tell_of_stale_values(
            "a task's next program began a fence while its neighbour's last was still finalizing, so "
            "other nodes may get the last program's values",
            "Start each program with an srun of its own");
    }
    has_handed_over_ = true;
    if (id.ranks.size() < node_.step.layout.size()) {
        kept_.overtake(id.ranks);
    } else {
        may_keep_ = false;
        unsent_.assign(unsent_.size(), {});
        kept_.forget_other_nodes();
    }
    // A node whose ranks did not ask to collect has brought no part, and would bring nothing to a second round.
    if (blobs_follow || (!all_alike && parts.size() == node_.step.layout.node_count())) {
        id.label = fence::round_of_blobs;
        return node_.join_collective(id, collected.blob, std::move(done));
    }
    Rope blobs;
    for (const Part& part : parts) {
        if (part.form == Form::blob) blobs.append(part.data);
    }
    done(blobs.flatten());
}

PutAnew Fences::worst_of(const std::vector<std::string>& keys_put_anew) const {
    if (keys_put_anew.empty()) return PutAnew::nothing;
    log::debug("a rank has put the key {} anew", printable(keys_put_anew.front()));
    const auto goes_ahead = [this](const std::string& key) { return may_go_ahead(key, node_.step.settings); };
    return std::ranges::any_of(keys_put_anew, goes_ahead) ? PutAnew::key_that_goes_ahead : PutAnew::other_key;
}

void Fences::on_put_anew(NodeId home, PutAnew what) {
    if (what == PutAnew::nothing) return;
    if (policy_.stock_sees_changes) {
        tell_of_stale_values("a rank has put a key anew, and ranks that have got its old value will go on getting that",
                             policy_.shares_with_first_programs
                                 ? "Start each program with an srun of its own, or use a new key for each value"
                                 : "Set SLURM_PMIX_STORE=shared, or use a new key for each value");
    } else if (what == PutAnew::key_that_goes_ahead && kept_.has_sent_ahead(home)) {
        tell_of_stale_values(
            "a rank has put a key anew, and ranks that get many peers' values may have been sent its "
            "old value already, and will get that",
            "Set SLURM_PMIX_STORE=hash, or use a new key for each value");
    }
}

void Fences::tell_of_stale_values(std::string_view problem, std::string_view remedy) {
    if (std::exchange(told_, true)) return;
    log::info("{}", problem);
    is_telling_ = true;
    node_.uplink.ask(control::Notice{fmt::format("{}. {}.", problem, remedy)}, timing::stranded_answer,
                     [this](const Result<Empty>&) {
                         is_telling_ = false;
                         for (const Action& done : std::exchange(after_telling_, {})) done();
                     });
}

}  // namespace pmix_custom::modex
