#include "modex/commits.h"

namespace pmix_custom::modex {

Commits::Commits(Node& node, Library& library) : node_(node), library_(library) {
    for (Messenger* askers : {&node.peers, &node.uplink.messenger()}) {
        askers->serve<service::Fetch>(
            [this](PeerId, const auto& request, const auto& reply) { serve(request, reply); });
    }
    node.local_ranks.listen([this](const RankState& state) { give_up_if_finished(state.rank); });
}

void Commits::serve(const service::Fetch& request, const Callback<Bytes>& reply) {
    const Rank rank = request.process.rank;
    if (request.process.step != node_.step.id || node_.local_ranks.find(rank) == nullptr)
        return reply(fail(Errc::not_found, "no such rank"));
    when_committed(rank, [this, request, reply](const Result<Bytes>& data) {
        if (request.wait_seconds == 0 || (data && library_.holds_key(*data, request.key))) return reply(data);
        await_key(request, node_.loop.now() + std::chrono::seconds(request.wait_seconds), 1ms, reply);
    });
}

// libpmix does not tell of a second commit, so we look again, less and less often.
void Commits::await_key(const service::Fetch& request, TimePoint due, Duration pause, const Callback<Bytes>& reply) {
    const Rank rank = request.process.rank;
    const bool is_last_look = node_.local_ranks.find(rank)->finished() || node_.loop.now() >= due;
    when_committed(rank, [=, this](const Result<Bytes>& data) {
        if (is_last_look || (data && library_.holds_key(*data, request.key))) return reply(data);
        const auto timer = key_timers_.emplace(key_timers_.end());
        *timer = node_.loop.timer([=, this] {
            await_key(request, due, std::min<Duration>(2 * pause, timing::look_when_busy), reply);
            key_timers_.erase(timer);
        });
        (*timer)->start(pause);
    });
}

void Commits::when_committed(Rank rank, Callback<Bytes> done) {
    Question& question = questions_[rank];
    question.askers.push_back(std::move(done));
    if (question.askers.size() > 1) return;
    question.number = ++last_question_;
    library_.await_commit(rank, [this, rank](const Result<Bytes>& data) { answer(rank, data); });
    give_up_if_finished(rank);
}

// libpmix would wait for ever for a rank that has gone without a commit. If it has the data, it has said so by the time
// it has caught up. That holds only for the question that was open when we began to wait, and not for a later one.
void Commits::give_up_if_finished(Rank rank) {
    const RankState* state = node_.local_ranks.find(rank);
    if (!questions_.contains(rank) || !state->finished()) return;
    library_.catch_up([this, state, number = questions_[rank].number] {
        const auto open = questions_.find(state->rank);
        if (open == questions_.end() || open->second.number != number || !state->finished()) return;
        const Errc code = state->gone() ? Errc::left : Errc::not_found;
        answer(state->rank, fail(code, "rank {} has finished without a commit", state->rank));
    });
}

void Commits::answer(Rank rank, const Result<Bytes>& data) {
    const auto question = questions_.extract(rank);
    if (question.empty()) return;
    for (const Callback<Bytes>& reply : question.mapped().askers) reply(data);
}

}  // namespace pmix_custom::modex
