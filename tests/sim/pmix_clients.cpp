// A model of libpmix 5 with its hash store, as far as the bridge can tell. It has a thread of its own, and these
// habits:
//
// - A client keeps every value that it is sent, and the server every value that it stores.
// - An open collective stops counting a rank whose socket closes, and takes it in again in silence if it comes back.
// - A get of a key that a local rank has not put waits for 2 s.
#include <list>

#include "modex/service.h"
#include "sim/clients.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

using Store = std::map<std::string, std::string>;

fence::PackedValue packed_value(const std::string& key, const std::string& value) {
    wire::Writer writer;
    writer.put(key);
    writer.put(value);
    return {std::move(writer).finish().flatten(), sizeof(uint32_t), static_cast<uint16_t>(key.size())};
}

Bytes packed_store(const Store& store) {
    Rope all;
    for (const auto& [key, value] : store) all.append(packed_value(key, value).bytes);
    return all.flatten();
}

void unpack_into(Store& store, const Bytes& packed) {
    for (wire::Reader reader(packed); !reader.finished();) {
        const auto key = reader.read<std::string>();
        store[key] = reader.read<std::string>();
        CHECK(reader.good());
    }
}

// Actions keep their order, but each takes a moment.
class Lane {
public:
    Lane(SimLoop& loop, Random& random) : loop_(loop), random_(random) {}

    void operator()(Action action) {
        last_ = std::max(last_, loop_.now() + random_.up_to(200us));
        loop_.after(last_ - loop_.now(), std::move(action));
    }

private:
    SimLoop& loop_;
    Random& random_;
    TimePoint last_;
};

class Libpmix final : public Clients, private modex::Library {
public:
    Libpmix(Node& node, SimLoop& loop, Random& random, bool takes_short_cut)
        : node_(node),
          loop_(loop),
          on_thread_(loop, random),
          on_loop_(loop, random),
          service_(node, *this, takes_short_cut) {
        node.watchdog.add_source([this](const auto& answer) {
            on_thread_([this, answer] { on_loop_([answer, waits = local_waits()] { answer(waits); }); });
        });
    }

    void init(Rank rank, Action done) override {
        on_thread_([=, this] {
            connected_.insert(rank);
            lost_.erase(rank);
            if (caches_.erase(rank) > 0) service_.short_cut().close();
            caches_[rank] = {};
            on_loop_([=, this] {
                service_.connected(rank, node_.local_ranks.find(rank)->pid + (are_wrapped ? 1000 : 0), false);
            });
            done();
        });
    }
    void put(Rank rank, const std::string& key, const std::string& value, Action done) override {
        on_thread_([=, this] {
            caches_[rank][rank][key] = committed_[rank][key] = value;
            for (const auto& asker : std::exchange(awaiting_commit_[rank], {})) hand_out(rank, asker);
            done();
        });
    }
    void join(Rank rank, const Round& round, Action done) override {
        on_thread_([=, this, &round] {
            auto open = std::ranges::find(trackers_, round.id, [](const Tracker& one) { return one.round->id; });
            if (open == trackers_.end()) {
                const auto is_counted = [this](const RankState& state) { return !lost_.contains(state.rank); };
                open = trackers_.insert(
                    open, {&round, node_.local_ranks.select(round.id.ranks, is_counted).size(), ++waits_});
            }
            open->arrived[rank] = done;
            hand_over_if_full(open, true);
        });
    }
    void get(Rank rank, Rank owner, const std::string& key, bool immediate, Got done) override {
        const auto from_cache = [=, this] {
            const Store& cache = caches_[rank][owner];
            done(cache.contains(key) ? std::optional(cache.at(key)) : std::nullopt);
        };
        if (caches_[rank][owner].contains(key)) return from_cache();
        on_thread_([=, this] { serve_get(rank, owner, key, immediate, from_cache); });
    }
    void finalize(Rank rank, Action done) override {
        on_thread_([=, this] {
            connected_.erase(rank);
            on_loop_([=, this] {
                node_.local_ranks.finalized(rank);
                on_thread_([=, this] { close(rank), done(); });
            });
        });
    }
    void abort(Rank rank, int code, Action done) override {
        on_thread_([=, this] {
            on_loop_([=, this] { node_.reporter.aborted(rank, code, "enough", [done](const Result<>&) { done(); }); });
        });
    }
    void vanish(Rank rank) override {
        on_thread_([=, this] {
            if (connected_.erase(rank) == 0) return;
            lost_.insert(rank);
            close(rank);
            on_loop_([=, this] { node_.local_ranks.client_lost(rank); });
        });
    }

private:
    struct Tracker {
        const Round* round = nullptr;
        size_t counted = 0;
        uint64_t number = 0;
        std::map<Rank, Action> arrived = {};
        bool is_handed_over = false;
    };
    using Trackers = std::list<Tracker>;

    void close(Rank rank) {
        for (auto open = trackers_.begin(); open != trackers_.end();) {
            const auto one = open++;
            if (one->is_handed_over || !one->round->id.ranks.contains(rank)) continue;
            one->arrived.erase(rank);
            --one->counted;
            if (one->arrived.empty()) {
                trackers_.erase(one);
            } else {
                hand_over_if_full(one, false);
            }
        }
    }

    void hand_over_if_full(Trackers::iterator tracker, bool with_data) {
        if (tracker->is_handed_over || tracker->arrived.size() != tracker->counted) return;
        tracker->is_handed_over = true;
        const Round& round = *tracker->round;
        const size_t members = node_.local_ranks.select(round.id.ranks, [](const auto&) { return true; }).size();
        modex::CollectiveRequest request{round.id.kind, {round.id.ranks}, round.id.label};
        request.is_incomplete = tracker->arrived.size() < members;
        request.handle = &*tracker;
        const bool is_fence = round.id.kind == Activity::fence;
        if (!is_fence) request.data = round.brought.at(node_.step.self);
        if (is_fence && round.collects()) request.collected = {with_data ? blob_of(round.id.ranks) : Bytes()};
        on_loop_([=, this, &round] {
            service_.join(request, [=, this, &round](const Result<Bytes>& result) {
                CHECK(is_fence || round.is_result(MUST(result).view()));
                on_thread_([=, this, blobs = is_fence ? MUST(result) : Bytes()] { complete(tracker, blobs); });
            });
        });
    }

    Bytes blob_of(const RankSet& ranks) {
        wire::Writer writer;
        for (const Rank rank : node_.step.local_ranks()) {
            if (!ranks.contains(rank)) continue;
            writer.put(rank);
            writer.put(packed_store(committed_[rank]));
        }
        return std::move(writer).finish().flatten();
    }

    void complete(Trackers::iterator tracker, const Bytes& blobs) {
        for (wire::Reader reader(blobs); !reader.finished();) {
            const auto rank = reader.read<Rank>();
            unpack_into(stored_[rank], reader.read<Bytes>());
            CHECK(reader.good());
        }
        for (const auto& [rank, done] : tracker->arrived) done();
        trackers_.erase(tracker);
    }

    void serve_get(Rank rank, Rank owner, const std::string& key, bool immediate, const Action& reply) {
        const auto sent = service_.short_cut().answer(rank, owner, key);
        for (const modex::PackedRank& one : sent) unpack_into(caches_[rank][one.rank], Bytes(one.values));
        if (!sent.empty()) return reply();
        const bool is_local = node_.local_ranks.find(owner) != nullptr;
        const auto send_all = [=, this] {
            const Store& store = (is_local ? committed_ : stored_)[owner];
            if (store.contains(key)) unpack_into(caches_[rank][owner], packed_store(store));
            reply();
        };
        if (immediate || (is_local ? committed_ : stored_)[owner].contains(key)) return send_all();
        if (is_local) {
            local_gets_[rank] = {Activity::get, RankSet::of({owner}), RankSet::of({rank}), ++waits_};
            return loop_.after(2s, [=, this] { local_gets_.erase(rank), send_all(); });
        }
        on_loop_([=, this] {
            service_.get({node_.step.id, owner, key}, [=, this](const Result<Bytes>& data) {
                on_thread_([=, this] { unpack_into(stored_[owner], data.value_or(Bytes())), send_all(); });
            });
        });
    }

    std::vector<LocalWait> local_waits() const {
        std::vector<LocalWait> waits;
        for (const auto& [rank, wait] : local_gets_) waits.push_back(wait);
        for (const Tracker& open : trackers_) {
            const auto has_come = [&](const RankState& state) { return open.arrived.contains(state.rank); };
            const CollectiveId& id = open.round->id;
            if (!open.is_handed_over)
                waits.push_back({id.kind, id.ranks, node_.local_ranks.select(id.ranks, has_come), open.number});
        }
        return waits;
    }

    void hand_out(Rank rank, const Callback<Bytes>& asker) {
        on_loop_([asker, data = packed_store(committed_[rank])] { asker(data); });
    }

    void read_values(modex::Readers /*readers*/, std::function<void(std::vector<fence::PackedValues>)> done) override {
        on_thread_([this, done] {
            std::vector<fence::PackedValues> all;
            for (const Rank rank : node_.step.local_ranks()) {
                fence::PackedValues& values = all.emplace_back();
                for (const auto& [key, value] : committed_[rank]) values.push_back(packed_value(key, value));
            }
            on_loop_([done, all] { done(all); });
        });
    }
    void collect(const RankSet& ranks, Callback<Bytes> done) override {
        on_thread_([=, this] { on_loop_([done, blob = blob_of(ranks)] { done(blob); }); });
    }
    bool has_qualified(const Bytes& /*blob*/) const override { return false; }
    void await_commit(Rank rank, Callback<Bytes> done) override {
        on_thread_(
            [=, this] { committed_[rank].empty() ? awaiting_commit_[rank].push_back(done) : hand_out(rank, done); });
    }
    bool holds_key(const Bytes& data, const std::string& key) const override {
        Store store;
        unpack_into(store, data);
        return store.contains(key);
    }
    void catch_up(Action done) override {
        on_thread_([this, done] { on_loop_(done); });
    }
    void count_arrivals(const void* collective, std::function<void(std::optional<size_t>)> done) override {
        on_thread_([=, this] {
            on_loop_([done, count = static_cast<const Tracker*>(collective)->arrived.size()] { done(count); });
        });
    }
    void learn_of(const std::vector<StepId>& /*steps*/, Callback<std::map<StepId, uint32_t>> done) override {
        done(fail(Errc::not_found, "the simulated job has one step"));
    }

    Node& node_;
    SimLoop& loop_;
    Lane on_thread_;
    Lane on_loop_;
    std::set<Rank> connected_;
    std::set<Rank> lost_;
    std::map<Rank, Store> committed_;
    std::map<Rank, Store> stored_;                  // of other nodes' ranks
    std::map<Rank, std::map<Rank, Store>> caches_;  // by client
    std::map<Rank, std::vector<Callback<Bytes>>> awaiting_commit_;
    Trackers trackers_;
    std::map<Rank, LocalWait> local_gets_;
    uint64_t waits_ = 0;
    modex::Service service_;
};

}  // namespace

std::unique_ptr<Clients> pmix_clients(Node& node, SimLoop& loop, Random& random, bool takes_short_cut) {
    return std::make_unique<Libpmix>(node, loop, random, takes_short_cut);
}

}  // namespace pmix_custom::sim
