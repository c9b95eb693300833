#include "collective/round_queue.h"

#include <algorithm>

namespace pmix_custom::collective {
namespace {

constexpr size_t max_queued_rounds = 1024;

}  // namespace

// The local caller's completion. It waits until what we pass on has left this node, because the ranks may exit as soon
// as they have the result, and the agent with them. It always runs from the loop.
class RoundQueue::Delivery {
public:
    Delivery(Loop& loop, Callback<Rope> done) : loop_(loop), done_(std::move(done)) {}

    void hold() { ++holds_; }
    void release() {
        if (--holds_ == 0) complete(result_);
    }
    void succeed(Rope result) {
        result_ = std::move(result);
        release();
    }
    void complete(Result<Rope> outcome) {
        if (done_) loop_.defer([done = std::exchange(done_, {}), outcome = std::move(outcome)] { done(outcome); });
    }

private:
    Loop& loop_;
    Callback<Rope> done_;
    Rope result_;
    size_t holds_ = 1;
};

RoundQueue::RoundQueue(const Context& context, CollectiveId id, Trees trees)
    : context_(context), id_(std::move(id)), trees_(std::move(trees)) {}

RoundQueue::Round& RoundQueue::open() {
    Round& round = rounds_.emplace_back();
    round.since = context_.clock.now();
    for (const NodeId child : trees_.wide.children) round.missing.emplace(child, Round::Child::silent);
    return round;
}

// Only the front round can be decided and still open: it is waiting for pieces.
RoundQueue::Round& RoundQueue::undecided() {
    const size_t index = !rounds_.empty() && rounds_.front().stage == Round::Stage::decided ? 1 : 0;
    return index < rounds_.size() ? rounds_[index] : open();
}

void RoundQueue::join(const Bytes& data, Callback<Rope> done) {
    auto delivery = std::make_shared<Delivery>(context_.loop, std::move(done));
    if (rounds_.size() >= max_queued_rounds)
        fail({Errc::too_large, "too many rounds of one collective are open. Wait for some before starting more"});
    if (broken_) return delivery->complete(Failure(*broken_));

    const auto unjoined = std::find_if(rounds_.begin(), rounds_.end(), [](const Round& r) { return !r.delivery; });
    Round& round = unjoined != rounds_.end() ? *unjoined : open();
    round.delivery = std::move(delivery);
    if (!admit(round, data.size())) return;
    round.gathered.append(data);
    advance();
}

bool RoundQueue::admit(Round& round, size_t bytes) {
    round.promised_bytes += bytes;
    if (round.promised_bytes <= context_.tuning.max_bytes) return true;
    fail({Errc::too_large,
          fmt::format("a {} of {} carries at least {} bytes, and PMIxMaxFenceBytes is {}. Put less data, or have the "
                      "site raise that setting in mpi.conf",
                      name_of(id_.kind), id_.ranks.describe(), round.promised_bytes, context_.tuning.max_bytes)});
    return false;
}

bool RoundQueue::receive(NodeId from, const Offer& offer) {
    if (!trees_.wide.has_child(from)) return false;
    Round& round = undecided();
    const auto child = round.missing.find(from);
    if (child == round.missing.end() || child->second != Round::Child::silent) return false;
    child->second = Round::Child::offered;
    if (admit(round, offer.bytes)) advance();
    return true;
}

bool RoundQueue::receive(NodeId from, const Ready& /*ready*/) {
    if (from != trees_.wide.parent || rounds_.empty() || rounds_.front().stage != Round::Stage::offered) return false;
    Round& round = rounds_.front();
    round.stage = Round::Stage::sent;
    context_.peers.tell(peer_for_node(from), Contribution{id_, std::exchange(round.gathered, {})});
    return true;
}

bool RoundQueue::receive(NodeId from, const Contribution& contribution) {
    if (!trees_.wide.has_child(from)) return false;
    Round& round = undecided();
    const auto child = round.missing.find(from);
    if (child == round.missing.end() || child->second == Round::Child::offered) return false;
    const bool counted = child->second == Round::Child::invited;
    round.missing.erase(child);
    if (!counted && !admit(round, contribution.data.size())) return true;
    round.gathered.append(contribution.data);
    advance();
    return true;
}

// Moves the front round as far up as it can go. Later rounds wait their turn, which keeps each link's messages in the
// order of their rounds.
void RoundQueue::advance() {
    while (!rounds_.empty() && rounds_.front().delivery && rounds_.front().stage == Round::Stage::gathering) {
        Round& round = rounds_.front();
        for (auto& [child, state] : round.missing) {
            if (state != Round::Child::offered) continue;
            state = Round::Child::invited;
            context_.peers.tell(peer_for_node(child), Ready{id_});
        }
        if (!round.missing.empty()) return;

        if (!trees_.wide.parent) {
            decide(round);
        } else if (round.gathered.size() > context_.tuning.eager_bytes) {
            round.stage = Round::Stage::offered;
            context_.peers.tell(peer_for_node(*trees_.wide.parent),
                                Offer{id_, static_cast<uint32_t>(round.gathered.size())});
        } else {
            round.stage = Round::Stage::sent;
            context_.peers.tell(peer_for_node(*trees_.wide.parent),
                                Contribution{id_, std::exchange(round.gathered, {})});
        }
    }
}

template <class Message>
void RoundQueue::spread(const Family& family, const Round& round, const Message& message) {
    for (const NodeId child : family.children) {
        round.delivery->hold();
        // A send fails only with its link, and the child notices that for itself.
        context_.peers.tell(peer_for_node(child), message,
                            [delivery = round.delivery](const Result<>&) { delivery->release(); });
    }
}

// Only the root knows the total, so only the root chooses the way down.
void RoundQueue::decide(Round& round) {
    Rope result = std::exchange(round.gathered, {});
    const auto total = static_cast<uint32_t>(result.size());
    const uint32_t piece_bytes = context_.tuning.piece_bytes;
    const bool in_pieces = total > context_.tuning.narrow_bytes && trees_.node_count > 3;
    // Joining small parts saves messages. Joining large ones would only hold the result twice.
    if (!in_pieces || total < result.parts().size() * piece_bytes) result = result.flatten();
    spread(trees_.wide, round, Outcome{id_, total, in_pieces ? Bytes() : result.flatten()});
    for (const Bytes& part : result.parts()) {
        for (size_t offset = 0; in_pieces && offset < part.size(); offset += piece_bytes) {
            spread(trees_.narrow, round, Piece{id_, total, part.slice(offset, piece_bytes)});
        }
    }
    finish(result);
}

bool RoundQueue::receive(NodeId from, const Outcome& outcome) {
    if (from != trees_.wide.parent || rounds_.empty() || rounds_.front().stage != Round::Stage::sent) return false;
    Round& round = rounds_.front();
    round.stage = Round::Stage::decided;
    round.total_bytes = outcome.total_bytes;
    spread(trees_.wide, round, outcome);
    if (outcome.data.size() == outcome.total_bytes) {
        finish(outcome.data);
    } else {
        // Now, so that the narrow tree's levels connect side by side and not one after another.
        for (const NodeId child : trees_.narrow.children) context_.peers.connect(peer_for_node(child));
        finish_if_assembled();
    }
    advance();
    return true;
}

bool RoundQueue::receive(NodeId from, const Piece& piece) {
    if (from != trees_.narrow.parent || rounds_.empty() || rounds_.front().stage < Round::Stage::sent) return false;
    Round& round = rounds_.front();
    if (piece.total_bytes > context_.tuning.max_bytes) return !admit(round, piece.total_bytes);
    if (round.pieces.size() == 0) round.pieces = Buffer(piece.total_bytes);
    if (piece.data.size() > round.pieces.size() - round.pieces_bytes) return false;

    spread(trees_.narrow, round, piece);
    std::copy_n(piece.data.data(), piece.data.size(), round.pieces.span().subspan(round.pieces_bytes).begin());
    round.pieces_bytes += piece.data.size();
    finish_if_assembled();
    advance();
    return true;
}

void RoundQueue::finish_if_assembled() {
    const Round& round = rounds_.front();
    if (round.stage == Round::Stage::decided && round.pieces_bytes == round.total_bytes) {
        finish(round.pieces.share().slice(0, round.pieces_bytes));
    }
}

void RoundQueue::finish(const Rope& result) {
    rounds_.front().delivery->succeed(result);
    rounds_.pop_front();
}

bool RoundQueue::receive(NodeId from, const Probe& /*probe*/) {
    if (from != trees_.wide.parent && !trees_.wide.has_child(from)) return false;
    undecided();
    probe();
    return true;
}

void RoundQueue::probe() {
    if (rounds_.empty()) return;
    Round& round = rounds_.front();
    if (round.stage == Round::Stage::decided && trees_.narrow.parent) {
        // The narrow parent may have died before it could dial us.
        context_.peers.connect(peer_for_node(*trees_.narrow.parent));
        return;
    }
    if (std::exchange(round.probed, true)) return;
    for (const auto& [child, state] : round.missing) {
        if (state == Round::Child::silent) context_.peers.tell(peer_for_node(child), Probe{id_});
    }
    if (trees_.wide.parent && round.stage == Round::Stage::gathering) {
        context_.peers.tell(peer_for_node(*trees_.wide.parent), Probe{id_});
    }
}

// Later rounds are judged in their turn: their loss must not take the front one's result with it.
void RoundQueue::check_neighbours() {
    if (rounds_.empty()) return;
    const Round& round = rounds_.front();
    std::vector<NodeId> owing;
    for (const auto& [child, state] : round.missing) owing.push_back(child);
    if (round.stage != Round::Stage::decided && trees_.wide.parent) owing.push_back(*trees_.wide.parent);
    if (round.stage == Round::Stage::decided && trees_.narrow.parent) owing.push_back(*trees_.narrow.parent);

    for (const NodeId node : owing) {
        const auto end_reason = context_.peers.end_of(peer_for_node(node));
        if (!end_reason) continue;
        context_.on_member_gone(id_, node, *end_reason);
        return fail(*end_reason);
    }
}

bool RoundQueue::receive(NodeId /*from*/, const Broken& broken) {
    fail(broken.reason);
    return true;
}

void RoundQueue::fail(const Error& reason) {
    if (broken_) return;
    broken_ = reason;
    for (const Round& round : std::exchange(rounds_, {})) {
        if (round.delivery) round.delivery->complete(Failure(reason));
    }
    // The narrow children are told too: they may be waiting for pieces of a result that we never heard of.
    std::vector<NodeId> neighbours = trees_.wide.children;
    neighbours.insert(neighbours.end(), trees_.narrow.children.begin(), trees_.narrow.children.end());
    if (trees_.wide.parent) neighbours.push_back(*trees_.wide.parent);
    for (const NodeId node : neighbours) context_.peers.tell(peer_for_node(node), Broken{id_, reason});
}

std::optional<OpenRound> RoundQueue::open_round() const {
    if (rounds_.empty()) return std::nullopt;
    const Round& round = rounds_.front();
    OpenRound open{id_, round.since, round.delivery != nullptr, {}};
    for (const auto& [child, state] : round.missing) open.awaited.push_back(child);
    const Family& family = round.stage == Round::Stage::decided ? trees_.narrow : trees_.wide;
    if (round.stage != Round::Stage::gathering && family.parent) open.awaited.push_back(*family.parent);
    return open;
}

}  // namespace pmix_custom::collective
