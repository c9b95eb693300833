"""Runs a job under stock and under us, and judges each get."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Callable, Iterable, NamedTuple, Optional

from harness import Cluster, Config
from harness.needs import LIBPMIX_MAJOR, SYSTEM_LIBPMIX_MAJOR

from .drawing import CPUS, NODES, draw
from .program import HUGE, Job, Program
from .standard import FAILURES, NOT_FOUND, Expected, expectations, settled

# With a TreeWidth above the node count, stock's fence without data waits for no other node.
CLUSTER = Config(nodes=NODES, cpus=CPUS, slurm_conf="KillWait=2\nTreeWidth=2")
STOCKS_PATIENCE, OUR_PATIENCE = 15, 40
MUCH_LONGER_MS = 1800  # less than libpmix's own wait for a key
NO_ANSWER = "no answer"

SAME = "the same as stock's"
BETTER = "right where stock's is not"
BY_STANDARD = "judged by the Standard alone"
UNJUDGED = "left open by the Standard, with no answer of stock's"
WRONG = "wrong"
SLOW = "much slower than stock's"


class Answer(NamedTuple):
    text: str
    milliseconds: int = 0


class Outcome(NamedTuple):
    answers: dict[int, list[Answer]]  # by reader
    failure: str  # empty if the step ended well


class Verdict(NamedTuple):
    job: Job
    counts: Counter[str]  # of gets
    faults: list[str]


def answers_in(lines: Iterable[str]) -> dict[int, list[Answer]]:
    answers = defaultdict(list)
    for line in lines:
        if found := re.fullmatch(r"(\d+): \S+ of \d+: (.*) \((\d+) ms\)", line):
            answers[int(found[1])].append(Answer(found[2], int(found[3])))
    return answers


class Allocation:
    """Runs jobs as steps of one allocation, which is much quicker than one for each."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._job_id = ""
        self.has_stock = LIBPMIX_MAJOR == SYSTEM_LIBPMIX_MAJOR and cluster.stock_plugin() is not None

    def close(self) -> None:
        if self._job_id:
            self._cluster.root(f"scancel {self._job_id}")
        self._job_id = ""

    def run(self, job: Job, mpi_type: str, patience: int, **variables: str) -> Outcome:
        if not self._job_id:
            granted = self._cluster.run(f"salloc --no-shell --exclusive -N{NODES}")
            (self._job_id,) = re.findall(r"Granted job allocation (\d+)", granted.stderr)
        self._cluster.reset()
        ran = self._cluster.run(f"exec timeout --kill-after=5 {patience} env {job.command(mpi_type)}",
                                env={"SLURM_JOB_ID": self._job_id, "SLURM_OVERLAP": 1, **variables},
                                timeout=patience + 30)
        failure = ""
        if ran.returncode != 0:
            ending = "hangs" if ran.ended - ran.started >= patience else f"exits with {ran.returncode}"
            failure = "\n      ".join([f"the step {ending}", *(line.text for line in (ran.messages or ran.err)[:3])])
            self.close()
        return Outcome(answers_in(line.text for line in ran.out), failure)

    def run_under_stock(self, job: Job, **variables: str) -> Outcome:
        """Where Slurm has no plugin for this libpmix, ours stands in, with libpmix answering every get by itself."""
        if self.has_stock:
            return self.run(job, "pmix", STOCKS_PATIENCE, **variables)
        return self.run(job, "pmix_custom", OUR_PATIENCE, SLURM_PMIX_STORE="hash")


def entries_in(answer: str) -> Optional[set[str]]:
    """The KEY=VALUE of an answer for a null key. Whether one with none fails depends on the host's own keys."""
    if answer in (NOT_FOUND, "PMIX_ERR_INVALID_VAL"):
        return set()
    return set(answer.split()) - {"{", "}"} if answer.startswith("{") else None


def judge_all_keys(expected: Expected, stock: Optional[str], ours: str) -> str:
    def keys(entries: Iterable[str]) -> set[str]:
        return {entry.partition("=")[0] for entry in entries}

    # libpmix gives a rank's only value bare. In a large step, a rank of another node has none of the host's beside it.
    only = [entry for entry in expected.ever_put if entry.partition("=")[2] == ours]
    our_entries = set(only[:1]) or entries_in(ours)
    if stock is None and expected.reader == expected.owner:  # libpmix then adds what it has of other ranks.
        return UNJUDGED
    if stock is None:
        return WRONG if keys((our_entries or set()) - expected.ever_put) & keys(expected.ever_put) else UNJUDGED
    stocks_entries = entries_in(stock)
    if ours == stock or our_entries is not None and our_entries == stocks_entries:
        return SAME
    if our_entries is None or stocks_entries is None:
        return BETTER if our_entries == set(expected.history) else WRONG
    lacks_nothing = keys(our_entries) >= keys(stocks_entries) & keys(expected.history)
    return BETTER if lacks_nothing and our_entries - stocks_entries <= set(expected.history) else WRONG


def judge(expected: Expected, stock: Optional[str], ours: str) -> str:
    """`stock` is None if stock's step did not get as far."""
    if ours == NO_ANSWER:
        return SAME if stock == NO_ANSWER and not expected.demanded else WRONG
    if stock == NO_ANSWER:
        stock = None
    # Under stock, a later program can't read libpmix 4's shared store, and has another store's oddities. So the
    # Standard judges a difference there, but a value from another node may still not be older than stock's.
    if LIBPMIX_MAJOR == 4 and expected.is_later and stock != ours:
        is_older = stock in expected.history and ours in expected.history[:expected.history.index(stock)]
        if is_older and not expected.is_near:
            return WRONG
        stock = None
    if expected.get.key == "null":
        return judge_all_keys(expected, stock, ours)
    if expected.demanded and stock not in expected.demanded:
        return BY_STANDARD if ours in expected.demanded else WRONG
    if ours == stock:
        return SAME
    # The Standard has a get wait for its key until PMIX_TIMEOUT. Stock does not wait for another node's.
    if (stock, ours) == FAILURES and expected.get.word("timeout"):
        return BETTER

    history = expected.history
    if expected.is_due and ours == history[-1] or not history and ours == NOT_FOUND and stock not in FAILURES:
        return BETTER if stock else BY_STANDARD
    if stock is None:
        return UNJUDGED if set(re.findall(r"\w+:\S+", ours)) <= expected.ever_put else WRONG
    return BETTER if stock in history and ours in history[history.index(stock):] else WRONG


def judge_job(job: Job, stock: Outcome, ours: Outcome) -> Verdict:
    verdict = Verdict(job, Counter(), [])
    stocks_answers, our_answers = ({reader: iter(answers) for reader, answers in outcome.answers.items()}
                                   for outcome in (stock, ours))
    for expected in expectations(job, shares_store=LIBPMIX_MAJOR == 4):
        theirs, our = (next(answers.get(expected.reader, iter(())), None) for answers in (stocks_answers, our_answers))
        if our is None:
            if not ours.failure:
                verdict.faults.append(f"{expected} printed nothing")
            continue
        kind = judge(expected, theirs.text if theirs else None, our.text)
        asked_ms = 1000 * int(expected.get.word("timeout").removeprefix("timeout") or 0) * (not expected.history)
        if kind != WRONG and theirs and our.milliseconds > max(theirs.milliseconds, asked_ms) + MUCH_LONGER_MS:
            kind = SLOW
        verdict.counts[kind] += 1
        if kind in (WRONG, SLOW):
            stocks = f"{theirs.text} ({theirs.milliseconds} ms)" if theirs else "nothing"
            demanded = f"; the Standard wants {' or '.join(expected.demanded)}" * bool(expected.demanded)
            verdict.faults.append(f"{expected} gives {our.text} ({our.milliseconds} ms); stock {stocks}{demanded}")
    # A get that libpmix never answers, under either plugin, ends the step.
    both_hang = all(any(answers[-1].text == NO_ANSWER for answers in outcome.answers.values() if answers)
                    for outcome in (stock, ours))
    if ours.failure and not both_hang:
        verdict.faults.append(ours.failure)
    return verdict


def stocks_part(job: Job) -> Job:
    """As much of the job as stock is not known to hang in, since each hang would cost all of our patience.

    Stock hangs in a fence that lists ranks of several nodes. If that has no data, the meeting after it does as well.
    On libpmix 4, a huge value aborts stock's server.
    """
    programs: list[Program] = []
    for program in job.programs:
        rounds: Program = ()
        for round_ in program:
            fence = round_.fence
            hangs = fence is not None and len(set(map(job.node_of, fence.ranks or ()))) > 1
            if hangs and fence.collects or LIBPMIX_MAJOR == 4 and any(put.type == HUGE for put in round_.puts):
                return replace(job, programs=(*programs, rounds))
            rounds += (replace(round_, fence=None) if hangs else round_,)
        programs.append(rounds)
    return replace(job, programs=tuple(programs))


def nearer(ours: Outcome, usual: Outcome, with_hash: Outcome) -> Outcome:
    """From libpmix 5 on our store is `hash` and stock's is not, so stock's answer with either store is right."""
    answers = {reader: list(theirs) for reader, theirs in usual.answers.items()}
    for reader, theirs in answers.items():
        for place, (our, other) in enumerate(zip(ours.answers.get(reader, ()), with_hash.answers.get(reader, ()))):
            if place < len(theirs) and our.text == other.text:
                theirs[place] = other
    return Outcome(answers, usual.failure)


def compare(allocation: Allocation, job: Job) -> Verdict:
    part = stocks_part(job) if allocation.has_stock else job
    stock = allocation.run_under_stock(part) if any(part.programs) else Outcome({}, "")
    ours = allocation.run(job, "pmix_custom", OUR_PATIENCE)
    verdict = judge_job(job, stock, ours)
    if verdict.faults and LIBPMIX_MAJOR > 4 and any(part.programs):
        stock = nearer(ours, stock, allocation.run_under_stock(part, PMIX_MCA_gds="hash"))
        verdict = judge_job(job, stock, ours)
    if verdict.faults and len(verdict.faults) == verdict.counts[SLOW]:  # A busy machine does not delay it twice.
        verdict = judge_job(job, stock, allocation.run(job, "pmix_custom", OUR_PATIENCE))
    return verdict


def smallest(verdict: Verdict, judged: Callable[[Job], Verdict]) -> Verdict:
    """That of the simplest job that still has a fault."""
    tried = {verdict.job}
    # After a success the search goes on from the same place, since the steps before it have just failed.
    start, has_shrunk = 0, False
    while True:
        for place, job in enumerate(map(settled, verdict.job.simpler())):
            if place >= start and job not in tried:
                tried.add(job)
                if (found := judged(job)).faults:
                    verdict, start, has_shrunk = found, place, True
                    break
        else:
            if not has_shrunk:
                return verdict
            start, has_shrunk = 0, False


def describe(seed: int, verdict: Verdict) -> str:
    return "\n    ".join([f"seed {seed} differs:\n  $ {verdict.job.command('pmix_custom')}", *verdict.faults[:4]])


def shortfall(counts: Counter[str], seeds: Iterable[int]) -> str:
    """Says so if these seeds' counts prove too little."""
    drawn = sum(len(expectations(draw(seed), False)) for seed in seeds)
    with_stock = counts[SAME] + counts[BETTER] + counts[WRONG] + counts[SLOW]
    judged = with_stock + counts[BY_STANDARD]
    if drawn and judged >= 0.9 * drawn and with_stock >= 0.5 * drawn:
        return ""
    return f"too little was compared: of {drawn} gets, {judged} were judged, {with_stock} of them against stock"
