"""A few of the jobs of `contrib/twins --gets`, and the judgement that it rests on."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace

import pytest

from gets.comparison import (CLUSTER, SAME, Allocation, Answer, Outcome, Verdict, compare, describe, judge_job,
                             shortfall, smallest)
from gets.drawing import KNOWN_KEYS, draw
from gets.program import Fence, Get, Job, Put, Round

SEEDS = list(range(40))


@pytest.mark.parametrize("part", [0, 1, *(pytest.param(part, marks=pytest.mark.slow) for part in (2, 3))])
def test_every_get_gives_stocks_answer(clusters, part):
    seeds = SEEDS[part::4]
    with closing(Allocation(clusters(**asdict(CLUSTER)))) as allocation:
        verdicts = {seed: compare(allocation, draw(seed)) for seed in seeds}
    differences = [describe(seed, verdict) for seed, verdict in verdicts.items() if verdict.faults]
    assert not differences, "\n".join([*differences, "To shrink one: contrib/twins --gets --count 1 --first SEED"])
    assert not shortfall(sum((verdict.counts for verdict in verdicts.values()), Counter()), seeds)


def put_twice(*words, key="k"):
    """Rank 0 reads rank 1 for the first time after it has put int:101 and then int:201."""
    first, second = (Round((Put("k", "int", version),), True, Fence(True), (0,), ()) for version in (1, 2))
    return Job(2, 1, False, False, ((first, replace(second, gets=(Get(key, (1,), words),))),))


@pytest.mark.any_system
def test_what_counts_as_a_fault():
    def has_fault(job, stock, ours, milliseconds=0):
        stocks = Outcome({0: [Answer(stock)]}, "") if stock else Outcome({}, "the step hangs")
        return bool(judge_job(job, stocks, Outcome({0: [Answer(ours, milliseconds)]} if ours else {}, "")).faults)

    plain, optional, absent, every_key = put_twice(), put_twice("optional"), put_twice(key="x"), put_twice(key="null")
    assert not has_fault(plain, "int:201", "int:201")
    assert has_fault(plain, "int:201", "int:101")
    assert has_fault(plain, "int:201", None)
    assert has_fault(plain, "int:201", "int:201", 3000)
    for broken_stock in (None, "int:101"):
        assert not has_fault(plain, broken_stock, "int:201")
        assert has_fault(plain, broken_stock, "int:101")
    assert has_fault(optional, "int:201", "not found")
    assert not has_fault(optional, "not found", "not found")
    assert not has_fault(optional, "not found", "int:201")
    assert has_fault(optional, "not found", "int:101")
    assert has_fault(absent, "not found", "timed out")
    assert has_fault(absent, None, "int:201")
    assert has_fault(every_key, "{ k=int:201 }", "{ }")
    assert has_fault(every_key, "{ }", "{ k=int:101 }")
    assert not has_fault(every_key, "{ }", "{ k=int:201 }")


@pytest.mark.any_system
def test_a_run_that_compares_too_little_fails():
    assert "too little" in shortfall(Counter({SAME: 10}), SEEDS)


@pytest.mark.any_system
def test_no_program_puts_a_known_key_twice():
    for program in (program for seed in range(200) for program in draw(seed).programs):
        known = [put.key for round_ in program for put in round_.puts if put.key in KNOWN_KEYS]
        assert len(known) == len(set(known))


@pytest.mark.any_system
def test_a_difference_is_shown_by_its_smallest_job():
    def judged(job):
        gets = [get for program in job.programs for round_ in program for get in round_.gets]
        return Verdict(job, Counter(), ["wrong"] * any("optional" in get.words for get in gets))

    found = next(verdict for verdict in map(judged, map(draw, SEEDS)) if verdict.faults)
    job = smallest(found, judged).job
    ((round_,),) = job.programs
    assert (job.size, round_.puts, [get.words for get in round_.gets]) == (1, (), [("optional",)])
