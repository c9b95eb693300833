#include "modex/gets.h"

#include "base/log.h"
#include "quirks/known_keys.h"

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

void Gets::get(const Get& wanted, Callback<Bytes> done) {
    if (wanted.step == node_.step.id) return fetch(wanted, std::move(done));
    library_.learn_of({wanted.step}, [this, wanted, done = std::move(done)](const auto& known) {
        if (!known) return done(failure_of(known));
        // Registering a step is all that it takes to answer for the step as a whole.
        if (!wanted.rank) return done(Bytes());
        node_.ask_coordinator(Activity::get, request_for(wanted), wanted.timeout.value_or(node_.step.settings.timeout),
                              done);
    });
}

// The Standard has a get wait for its key, but programs also ask for a key to learn whether it exists, and stock says
// so at once. So the wait has an end, and none follows a fence that has collected the data.
service::Fetch Gets::request_for(const Get& wanted) const {
    const std::chrono::seconds patience = wanted.step == node_.step.id ? fences_.patience_for_keys() : 10s;
    const auto wait = wanted.timeout.value_or(std::min(patience, node_.step.settings.timeout / 2));
    const bool may_come = !wanted.key.empty() && !is_put_before_first_commit(wanted.key);
    return {{wanted.step, wanted.rank.value()}, wanted.key, may_come ? static_cast<uint32_t>(wait.count()) : 0};
}

void Gets::fetch(const Get& wanted, Callback<Bytes> done) {
    const Step& step = node_.step;
    const Rank rank = wanted.rank.value_or(step.layout.size());
    if (rank >= step.layout.size()) return done(fail(Errc::not_found, "no such rank"));
    if (const auto kept = wanted.key.empty() ? std::nullopt : short_cut_.values_with(rank, wanted.key))
        return done(*kept);

    const NodeId home = step.layout.node_of(rank);
    const auto via = home == step.self ? std::nullopt : std::optional(peer_for_node(home));
    const auto finish = [this, rank, done = std::move(done), began = node_.loop.now(),
                         token = node_.watchdog.watch({Activity::get, RankSet::of({rank}), via})](Result<Bytes> data) {
        if (!data) return on_failure(rank, data.error(), done);
        log::debug("get from rank {}: {} bytes, {:.3f} ms", rank, data->size(), milliseconds(node_.loop.now() - began));
        short_cut_.leave_to_libpmix(RankSet::of({rank}));
        done(std::move(data));
    };
    if (!via) return commits_.serve(request_for(wanted), finish);
    // Without a limit of the client's, it is the watchdog that speaks of a long wait.
    node_.peers.ask(*via, request_for(wanted), wanted.timeout.value_or(step.settings.timeout + timing::after_watchdog),
                    finish);
}

void Gets::on_failure(Rank rank, const Error& reason, const Callback<Bytes>& done) {
    Reporter& reporter = node_.reporter;
    // The rank has finished. If that is the step's failure, the client's reaction must not be taken for it.
    if (reason.code == Errc::left)
        return reporter.stranded_get(rank, [done] { done(fail(Errc::not_found, "it has finished")); });
    reporter.call_failed(reason);
    if (reason.code == Errc::lost) reporter.link_lost({node_.step.layout.node_of(rank), reason.message});
    if (reporter.ends_step(reason)) return reporter.hold_until_terminated(Activity::get, done);
    done(Failure(reason));
}

}  // namespace pmix_custom::modex
