// Both bridges under seeds: ranks put, get, finalize and run second programs. Every get has the value that stock would
// give.
#include "sim/scene.h"
#include "sim/seeds.h"

namespace pmix_custom::sim {
namespace {

// Writes all ranks' scripts together, one phase after another.
struct Playwright {
    Playwright(Random& dice, uint32_t fewest_nodes)
        : random(dice),
          plan(empty_plan(dice, dice.percent(50) ? block_layout(dice.between(fewest_nodes, 4), dice.between(1, 7))
                                                 : scattered_layout(dice, fewest_nodes))) {
        plan.scripts.resize(size());
    }

    static Layout scattered_layout(Random& dice, uint32_t fewest_nodes) {
        Layout layout = random_layout(dice, 7);
        return layout.node_count() < fewest_nodes ? scattered_layout(dice, fewest_nodes) : layout;
    }
    uint32_t size() const { return plan.layout.size(); }
    RankSet everyone() const { return RankSet::all(size()); }

    void each(const RankSet& ranks, const std::function<Deed(Rank)>& deed) {
        for (Rank rank = 0; rank < size(); ++rank) {
            if (ranks.contains(rank)) plan.scripts[rank].push_back(deed(rank));
        }
    }
    void all(Deed deed) {
        each(everyone(), [&](Rank) { return deed; });
    }
    void dawdle(Duration most) {
        each(everyone(), [&](Rank) { return Deed{Deed::Kind::work, random.up_to(most)}; });
    }
    void fence(const RankSet& ranks, bool collects) {
        Round& round = plan.rounds.emplace_back(Round{{Activity::fence, ranks, ""}, {}});
        for (const NodeId node : plan.layout.nodes_of(ranks)) round.brought[node] = Bytes(collects ? "x" : "");
        each(ranks, [&](Rank) { return Deed{Deed::Kind::join, {}, static_cast<int32_t>(plan.rounds.size() - 1)}; });
    }
    void put(const RankSet& ranks, int32_t key) {
        each(ranks, [&](Rank) { return Deed{Deed::Kind::put, {}, key, 0, version}; });
    }
    // Each rank gets from those `first` to `last` places further on.
    void get(const RankSet& ranks, int32_t key, uint32_t first, uint32_t last, bool immediate) {
        for (uint32_t distance = first; distance <= last; ++distance) {
            for (Rank rank = 0; rank < size(); ++rank) {
                const Rank owner = (rank + distance) % size();
                if (ranks.contains(rank) && ranks.contains(owner))
                    plan.scripts[rank].push_back({Deed::Kind::get, {}, key, owner, version, immediate});
            }
        }
    }

    // Only its first key is put anew by the next, since under stock too a client may have been sent any of the others.
    void exchange(int32_t number) {
        const bool of_all = plan.speaks_pmi || number == 0 || random.percent(75);
        const RankSet ranks = of_all ? everyone() : random_subset(random, plan.layout);
        const bool collects = random.percent(70);
        const int32_t key = number == 0 && collects ? 0 : number + 1000 * static_cast<int32_t>(version);
        put(ranks, key);
        dawdle(random.one_of<Duration>({0ms, 3ms}));
        fence(ranks, collects);
        get(ranks, key, 1, random.one_of({1U, size()}), collects && random.percent(50));
    }

    Random& random;
    WholeStep::Plan plan;
    uint32_t version = 1;
};

TEST(programs_put_get_and_follow_one_another) {
    const auto [first, count] = chosen_seeds();
    uint64_t gets = 0;
    for (uint64_t seed = first; seed < first + count / 2; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        // Within one node, libpmix itself fails a fence that a last program's end has cut short.
        const uint32_t programs = random.between(1, 2);
        Playwright play(random, programs);
        play.plan.speaks_pmi = play.size() > 1 && random.percent(20);
        for (; play.version <= programs; ++play.version) {
            play.all({Deed::Kind::init});
            for (int32_t key = 0; key == 0 || random.percent(60); ++key) play.exchange(key);
            play.fence(play.everyone(), false);
            play.dawdle(random.one_of<Duration>({0ms, 2ms, 3s}));
            play.all({Deed::Kind::finalize});
        }
        Scene scene(random, std::move(play.plan));
        scene.start_nodes();
        scene.add_resets();
        scene.finish();
        scene.check_finished_well();
        gets += scene.step.gets();
    }
    fmt::print("{} steps made {} gets.\n", count / 2, gets);
}

TEST(a_key_that_is_put_anew_in_mid_sweep_gives_its_new_value) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 8; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        Playwright play(random, 1);
        play.plan.settings.store = StoreKind::automatic;
        const uint32_t swept = random.between(0, play.size() / 2);
        play.all({Deed::Kind::init});
        play.put(play.everyone(), 0);
        play.fence(play.everyone(), true);
        play.get(play.everyone(), 0, 1, swept, false);
        play.fence(play.everyone(), false);
        ++play.version;
        play.put(play.everyone(), 0);
        play.fence(play.everyone(), true);
        // Stock has sent a client only the ranks that it asked for.
        play.get(play.everyone(), 0, swept + 1, play.size() - 1, true);
        play.fence(play.everyone(), false);
        play.all({Deed::Kind::finalize});

        Scene scene(random, std::move(play.plan));
        scene.start_nodes();
        scene.finish();
        scene.check_finished_well();
    }
}

TEST(a_get_waits_a_moment_for_a_key_of_a_later_commit) {
    Random random(1);
    Playwright play(random, 2);
    const RankSet late = RankSet::of({play.plan.layout.ranks_on(1).front()});
    play.all({Deed::Kind::init});
    play.put(play.everyone(), 1);
    play.fence(play.everyone(), false);
    play.each(late, [](Rank) { return Deed{Deed::Kind::work, 500ms}; });
    play.put(late, 2);
    play.plan.scripts[play.plan.layout.ranks_on(0).front()].push_back(
        {Deed::Kind::get, {}, 2, late.ranges().front().first, play.version});
    play.fence(play.everyone(), false);
    play.all({Deed::Kind::finalize});

    Scene scene(random, std::move(play.plan));
    scene.start_nodes();
    scene.finish();
    scene.check_finished_well();
}

TEST(many_nodes_can_get_from_a_rank_that_has_finalized) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 8; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        Playwright play(random, 4);
        play.all({Deed::Kind::init});
        play.put(play.everyone(), 1);
        play.fence(play.everyone(), false);
        play.each(play.everyone(), [&](Rank rank) {
            return Deed{Deed::Kind::work, rank == 0 ? 0s : 1s + random.up_to(2ms)};
        });
        play.each(play.everyone(), [](Rank) { return Deed{Deed::Kind::get, {}, 1, 0, 1}; });
        play.all({Deed::Kind::finalize});
        play.plan.scripts[0].push_back({Deed::Kind::work, 5s});

        Scene scene(random, std::move(play.plan));
        scene.start_nodes();
        scene.finish();
        scene.check_finished_well();
    }
}

LARGE_TEST(a_late_round_of_a_large_step_carries_no_more_than_an_early_one) {
    const auto bytes_of = [](int32_t rounds) {
        Random random(1);
        Playwright play(random, 1);
        play.plan = {block_layout(2, 4), MUST(resolve_settings({}, {})), {}, {}, {}, std::vector<Script>(8)};
        play.plan.takes_short_cut.assign(2, true);
        play.plan.settings.max_described_ranks = 0;
        play.all({Deed::Kind::init});
        for (int32_t key = 1001; key < 1001 + 2 * rounds; key += 2) {
            play.put(play.everyone(), key);
            play.fence(play.everyone(), true);
        }
        play.all({Deed::Kind::finalize});
        Scene scene(random, std::move(play.plan));
        scene.start_nodes();
        scene.check_finished_well();
        return scene.step.network().sent_bytes(1);
    };
    const uint64_t first_hundred = bytes_of(101) - bytes_of(1);
    CHECK_LE(bytes_of(401) - bytes_of(301), first_hundred + first_hundred / 10);
}

}  // namespace
}  // namespace pmix_custom::sim
