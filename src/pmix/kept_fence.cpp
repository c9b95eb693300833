#include "pmix/kept_fence.h"

#include <algorithm>

#include "base/log.h"
#include "pmix/commits.h"

namespace pmix_custom::pmix {

using collective::Vote;

void KeptFence::join(const CollectiveId& id, const Bytes& collected, Callback<Bytes> done) {
    const auto vote = [=, this, done = std::move(done)](const Own& own) {
        const Bytes ballot(std::string(1, static_cast<char>(vote_on(own))));
        node().join_collective(id, ballot, [=, this](const Result<Bytes>& votes) {
            votes ? conclude(id, *votes, own, collected, done) : done(votes);
        });
    };
    data_has_left_&& values_by_node_.empty() ? vote({}) : gather(vote);
}

void KeptFence::gather(const std::function<void(const Own&)>& done) {
    struct Gathering {
        std::vector<Bytes> values;
        size_t pending = 0;
        bool all_open_mpi = true;
    };
    const auto ranks = own_step().local_ranks();
    const auto gathering = std::make_shared<Gathering>(Gathering{std::vector<Bytes>(ranks.size()), ranks.size()});
    for (size_t index = 0; index < ranks.size(); ++index) {
        const auto add = [=](const Result<Bytes>& data) {
            gathering->values[index] = data.value_or(Bytes());
            gathering->all_open_mpi &= data.has_value();
            if (--gathering->pending > 0) return;
            done(gathering->all_open_mpi ? Own(wire::encode(gathering->values).flatten()) : std::nullopt);
        };
        list_keys(ranks[index], [add, rank = ranks[index]](const std::vector<std::string>& keys) {
            const bool is_open_mpi = !keys.empty() && std::all_of(keys.begin(), keys.end(), is_open_mpi_key);
            is_open_mpi ? when_committed(rank, add) : add(fail("it is not Open MPI"));
        });
    }
}

// Open MPI 5 may collect the same data twice.
Vote KeptFence::vote_on(const Own& own) const {
    if (own && values_by_node_.empty()) return data_has_left_ ? Vote::hand_over : Vote::keep;
    return own && *own == values_by_node_[own_step().self] ? Vote::unchanged : Vote::hand_over;
}

void KeptFence::conclude(CollectiveId id, const Bytes& votes, const Own& own, const Bytes& collected,
                         Callback<Bytes> done) {
    const Step& step = own_step();
    const auto all_say = [&](Vote vote) {
        return votes.view().find_first_not_of(static_cast<char>(vote)) == std::string_view::npos;
    };
    // A node whose ranks did not ask to collect has no vote, and would not come to a second round.
    if (votes.size() != step.layout.node_count() || all_say(Vote::unchanged)) return done(Bytes());

    id.label = collective::data_round;
    data_has_left_ = true;
    values_by_node_.clear();
    if (!own || !all_say(Vote::keep)) return node().join_collective(id, collected, std::move(done));
    node().join_collective_in_parts(
        id, wire::encode(collective::NodeValues{step.self, *own}).flatten(),
        [this, done = std::move(done)](const Result<Rope>& result) {
            done(result.and_then([this](const Rope& parts) { return keep(parts); }).map([] { return Bytes(); }));
        });
}

Result<> KeptFence::keep(const Rope& result) {
    std::vector<Bytes> by_node(own_step().layout.node_count());
    for (const Bytes& part : result.parts()) {
        for (wire::Reader reader(part); !reader.finished();) {
            auto [from, values] = reader.read<collective::NodeValues>();
            if (!reader.good() || from >= by_node.size()) return fail(Errc::malformed, "a node sent malformed data");
            by_node[from] = std::move(values);
        }
    }
    values_by_node_ = std::move(by_node);
    log::debug("the agent keeps the fence's {} bytes", result.size());
    return {};
}

std::optional<Bytes> KeptFence::find(Rank rank, const std::string& key) const {
    if (values_by_node_.empty() || !is_open_mpi_key(key)) return std::nullopt;
    const Layout& layout = own_step().layout;
    const auto values = wire::decode<std::vector<Bytes>>(values_by_node_[layout.node_of(rank)]);
    const uint32_t index = layout.local_rank(rank);
    if (!values || index >= values->size() || !holds_key((*values)[index], key)) return std::nullopt;
    return (*values)[index];
}

}  // namespace pmix_custom::pmix
