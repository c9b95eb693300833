// One node's part in the rounds of one collective: gather up, then spread down. A round's generation is its place in
// the queue, so a queue with no open round needs no state at all.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "collective/tree.h"
#include "peer/messenger.h"
#include "protocol/collective.h"

namespace pmix_custom::collective {

// doc/dev/simulation.md has the figures behind the defaults.
struct Tuning {
    uint32_t width = 32;
    uint32_t max_bytes = 1U << 30U;      // of a result
    uint32_t eager_bytes = 128U << 10U;  // a larger contribution waits for its parent's Ready
    uint32_t narrow_bytes = 64U << 10U;  // a larger result takes the narrow tree
    uint32_t piece_bytes = 64U << 10U;
};

// The oldest open round of a queue, as one node sees it.
struct OpenRound {
    CollectiveId id;
    TimePoint since;
    bool joined = false;
    std::vector<NodeId> awaited;  // children, or else the parent
};

// What the queues of one node share.
struct Context {
    Loop& loop;
    const Clock& clock;
    Messenger& peers;
    Tuning tuning;
    std::function<void(const CollectiveId&, NodeId gone, const Error&)> on_member_gone;
};

class RoundQueue {
public:
    RoundQueue(const Context& context, CollectiveId id, Trees trees);

    void join(const Bytes& data, Callback<Rope> done);

    // False if the sender broke the protocol.
    bool receive(NodeId from, const Offer& offer);
    bool receive(NodeId from, const Ready& ready);
    bool receive(NodeId from, const Contribution& contribution);
    bool receive(NodeId from, const Outcome& outcome);
    bool receive(NodeId from, const Piece& piece);
    bool receive(NodeId from, const Probe& probe);
    bool receive(NodeId from, const Broken& broken);

    // Breaks the queue if a neighbour has gone that still owes us something.
    void check_neighbours();
    void probe();
    void fail(const Error& reason);

    std::optional<OpenRound> open_round() const;
    bool idle() const { return rounds_.empty() && !broken_; }
    bool broken() const { return broken_.has_value(); }

private:
    class Delivery;

    struct Round {
        enum class Child : uint8_t { silent, offered, invited };
        enum class Stage : uint8_t { gathering, offered, sent, decided };

        TimePoint since;
        Stage stage = Stage::gathering;
        bool probed = false;
        std::shared_ptr<Delivery> delivery;  // set when this node joins
        std::map<NodeId, Child> missing;
        Rope gathered;
        uint64_t promised_bytes = 0;  // gathered or offered
        Buffer pieces;
        size_t pieces_bytes = 0;
        uint32_t total_bytes = 0;  // once decided
    };

    Round& open();
    Round& undecided();
    bool admit(Round& round, size_t bytes);
    void advance();
    void decide(Round& round);
    void finish(const Rope& result);
    void finish_if_assembled();

    template <class Message>
    void spread(const Family& family, const Round& round, const Message& message);

    const Context& context_;
    CollectiveId id_;
    Trees trees_;
    std::deque<Round> rounds_;
    std::optional<Error> broken_;
};

}  // namespace pmix_custom::collective
