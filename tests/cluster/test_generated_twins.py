"""A few of the scenarios of contrib/twins."""

from dataclasses import asdict, replace
from functools import partial

import pytest

from twins.comparison import CLUSTER, Outcome, Verdict, against_stock, judge, smallest
from twins.scenario import Scenario

# The first that stock finishes on Debian 12 and 13.
SEEDS = [2, 4, 6, 7, 8, 10, 12, 13, 15, 17, 18, 20, 22, 23, 27, 29, 30, 31, 32, 35, 36, 39, 40, 41, 42, 43, 44, 45, 46,
         47, 49, 50, 51, 52, 54, 56, 58, 59, 60, 62]


@pytest.mark.parametrize("seed", SEEDS[:10] + [pytest.param(seed, marks=pytest.mark.slow) for seed in SEEDS[10:]])
def test_scenario(clusters, seed):
    compare = partial(against_stock, clusters(**asdict(CLUSTER)))
    scenario = Scenario.draw(seed)
    verdict = compare(scenario)
    if verdict.kind == "the oracle does not finish":
        pytest.skip("stock does not finish it")
    assert not verdict.is_difference, smallest(scenario, verdict, compare)


PLAIN = Scenario("libpmix", "pmix", "even", 1, 1, (), False, (), 1, "finalize")


@pytest.mark.parametrize("code, results, message, under_recipe, under_default", [
    (0, ["0: done"], "", False, False),
    (0, ["0: other"], "", True, True),
    (1, ["0: done"], "rank 0 has failed", True, True),
    (None, ["0: done"], "", True, True),
    (1, [], "Set SLURM_PMIX_PMI=fd.", True, False),
])
def test_what_counts_as_a_difference(code, results, message, under_recipe, under_default):
    oracle, ours = Outcome("", 0, ["0: done"], []), Outcome("", code, results, [message])
    assert [judge(PLAIN, oracle, ours, line_excuses).is_difference for line_excuses in (False, True)] == [
        under_recipe, under_default]


def test_a_difference_is_shown_by_its_smallest_scenario():
    def compare(scenario):
        differs = "subset" in scenario.calls and scenario.per_node >= 3
        return Verdict("", (Outcome(scenario.command("pmix"), 0, [], []),) if differs else ())

    large = replace(PLAIN, nodes=3, per_node=17, wrappers=("script", "timeout"), calls=("barrier", "subset"))
    assert replace(PLAIN, per_node=3, calls=("subset",)).command("pmix") in smallest(large, compare(large), compare)
