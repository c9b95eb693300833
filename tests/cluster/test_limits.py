"""What a job can make an agent hold is bounded."""

import pytest

from harness import AGENT, check_done, check_usable

KIB = 1024


@pytest.fixture
def limited(clusters):
    return clusters(mpi_conf="PMIxMaxFenceBytes=1M\n")


@pytest.mark.parametrize("put", [f"2:put=key/{2048 * KIB}", f"put=key/{400 * KIB}"], ids=["one node", "in sum"])
def test_fence_above_the_limit(limited, record_delays, put):
    env = {"SLURM_PMIX_MAX_FENCE_BYTES": "1G"}  # The limit is the site's alone.
    step = limited.srun(f"-N4 pmix_script init {put} say=entering collect say=passed finalize", env=env)
    step.says("SLURM_PMIX_MAX_FENCE_BYTES is not a setting", "PMIxMaxFenceBytes")
    assert step.returncode != 0
    assert "passed" not in step.stdout
    record_delays(step, step.await_output("entering"))
    check_usable(limited)


def test_fence_below_the_limit(limited):
    value = f"key/{240 * KIB}"
    check_done(limited.srun(f"-N4 pmix_script init put={value} collect expect={value} fence finalize say=done"), 4)


@pytest.mark.parametrize("warm_up, work", [
    ("repeat=500 fence end", "repeat=10000 fence end"),
    ("repeat=500 collect end", "repeat=1023 subset end"),
], ids=["10000 fences", "1023 subsets"])
def test_memory_is_flat(cluster, record_property, warm_up, work):
    # The subsets are all those of ten ranks. Nothing is put, so libpmix has no data to keep.
    step = cluster.start_srun(f"-N4 -n10 -m cyclic --exclusive pmix_script init {warm_up} say=warm await=go {work} "
                              "fence say=worked await=measured finalize say=done")

    def memory():
        holders = [cluster.process_of(step), *cluster.processes(AGENT), *cluster.processes("slurmstepd")]
        return {(process.name, process.pid): process.memory_kib() for process in holders}

    step.await_output("warm", 10)
    before = memory()
    cluster.release()
    step.await_output("worked", 10, timeout=240)
    growth = {process: after - before[process] for process, after in memory().items()}
    cluster.release("measured")
    check_done(step, 10)
    record_property("largest_growth_kib", max(growth.values()))
    assert max(growth.values()) < 256, growth
