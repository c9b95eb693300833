"""Pairs of a harmless incident and a later cause: a few with every run, and 500 with `-m slow`."""

import pytest

from harness import COMPANION
from harness.needs import needs_cgroups
from reasons.pair import Pair

pytestmark = [needs_cgroups, pytest.mark.any_system, pytest.mark.waits]

LIMITS = {"nodes": 2, "flags": "-g", "slurm_conf": "SelectTypeParameters=CR_CPU_Memory\nTaskPlugin=task/cgroup"}
KERNELS = {"this": {}, "5.14": {"kernel": "5.14"}, "4.18": {"kernel": "4.18"},
           "4.18 with the companion": {"kernel": "4.18", "files": COMPANION}}
# Each has a child that is killed for memory, and another later cause.
QUICK_SEEDS = (8, 15, 76, 235, 305, 497)


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[] if seed in QUICK_SEEDS else pytest.mark.slow)
                                  for seed in range(500)])
def test_pair(clusters, seed):
    pair = Pair.draw(seed)
    cluster = clusters(**LIMITS, **KERNELS[pair.kernel])
    cluster.install(pair.script(2))

    def start(command):
        job = cluster.start(command)
        return lambda: (job.wait(), cluster.await_idle())

    fault = pair.play(2, cluster.path(cluster.SHARED), start, lambda: "".join(map(cluster.log, cluster.hosts)))
    assert not fault, fault


CRASH = Pair("child killed", "crash", 1, "", "this", "pmix_script", True, 2, 0)
RECORD = {"cause": "signal", "fault": "program", "ranks": [[2, 2]]}


@pytest.mark.parametrize("line, record, fault", [
    ("rank 2 on n2 was killed by signal 11", {}, None),
    ("rank 2 on n2 was killed by signal 11. A process was killed for memory", {}, "memory is blamed"),
    ("rank 0 on n1 was killed by signal 11", {}, "another rank is named first"),
    ("rank 2 on n2 ended without finalizing", {}, "the cause is not named"),
    ("rank 2 on n2 was killed by signal 11", {"fault": "node"}, "a node is blamed"),
])
def test_what_counts_as_wrong(line, record, fault):
    assert CRASH.fault_in([line], [RECORD | record]) == fault
