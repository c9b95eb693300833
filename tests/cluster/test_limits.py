"""What a job can make an agent hold is bounded."""

import re

import pytest

from harness import AGENT, SRUN, check_done, check_usable, start_paused
from harness.needs import needs_cgroups

pytestmark = pytest.mark.any_system

KIB = 1024
MIB = KIB * KIB
COUNTS_MEMORY = "SelectTypeParameters=CR_CPU_Memory"


@pytest.fixture
def limited(clusters):
    return clusters(mpi_conf="PMIxMaxFenceBytes=1M\n")


@pytest.mark.parametrize("put", [f"2:put=key/{2048 * KIB}", f"put=key/{400 * KIB}"], ids=["one node", "in sum"])
def test_fence_above_the_limit(limited, put):
    env = {"SLURM_PMIX_MAX_FENCE_BYTES": "1G"}  # The limit is the site's alone.
    step = limited.srun(f"-N4 pmix_script init {put} say=entering collect say=passed finalize", env=env)
    step.says("SLURM_PMIX_MAX_FENCE_BYTES is not a setting", "PMIxMaxFenceBytes")
    assert step.returncode != 0
    assert "passed" not in step.stdout
    assert "entering" in step.stdout
    check_usable(limited)


def test_fence_below_the_limit(limited):
    value = f"key/{240 * KIB}"
    check_done(limited.srun(f"-N4 pmix_script init put={value} collect expect={value} fence finalize say=done"), 4)


@pytest.mark.parametrize("warm_up, work", [
    pytest.param("repeat=500 fence end", "repeat=10000 fence end", id="10000 fences", marks=pytest.mark.slow),
    pytest.param("repeat=500 collect end", "repeat=1023 subset end", id="1023 subsets"),
])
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


@needs_cgroups
def test_agents_memory_is_charged_to_the_job(clusters):
    cluster = clusters(nodes=1, flags="-g", slurm_conf=f"{COUNTS_MEMORY}\nTaskPlugin=task/cgroup")
    hold = f"put=key/{8 * MIB} collect say=held await=end finalize say=done"
    step = start_paused(cluster, "--mem=900M", 2, then=hold)
    cluster.release()
    step.await_output("held", 2)
    agent = cluster.process(AGENT, "n1")
    (job,) = cluster.matching(f"/sys/fs/cgroup/memory/*/uid_{cluster.UID}/job_{cluster.job_id()}", "n1")
    (ours,) = job.glob("pmix_custom.0.*")
    assert re.search(rf":memory:.*/{ours.name}$", (agent.proc / "cgroup").read_text(), re.MULTILINE)
    assert int((ours / "memory.usage_in_bytes").read_text()) > 16 * MIB
    assert f"hierarchical_memory_limit {900 * MIB}\n" in (ours / "memory.stat").read_text()
    assert (agent.proc / "oom_score_adj").read_text() == "0\n"
    cluster.release("end")
    check_done(step, 2)


@pytest.mark.slow
def test_only_the_jobs_limit_binds_the_agent_and_not_the_steps(clusters):
    cluster = clusters(nodes=2, slurm_conf=COUNTS_MEMORY)
    hoard = f"{SRUN} --mem=100M -N1 -n48 -O pmix_script init put=key/{6 * MIB} fence finalize say=done"
    check_done(cluster.salloc("-N1 --mem=8G", hoard, env={"SLURM_PMIX_STORE": "hash"}), 48)


def test_later_steps_of_a_job_get_smaller_shares_of_its_log(cluster):
    flood = f"{SRUN} pmix_script init repeat=6000 log=pmix.log.syslog/{'x' * 500} end finalize"
    cluster.salloc("-N1", f"for _ in 0 1 2 3 4 5 6; do srun --mpi=none true; done; {flood}").ok()
    cluster.await_idle()
    logged = sum(len(line) for line in cluster.log("n1").splitlines() if "rank 0 logs" in line)
    assert 0.9 * MIB < logged <= MIB + 4 * KIB
    assert cluster.log("n1").count("this step has logged its share, 1028 KiB") == 1
