"""Sites' own arrangements of their nodes work."""

import os
import re
import signal

import pytest

from harness import AGENT, EXCHANGE, KEEPER, Cluster, block, check_done, check_hello, check_usable, start_paused
from harness.cluster import ADDED_SPANK_PLUGINS
from harness.needs import needs_cgroups

PLUGSTACK = (("plugstack.conf", ADDED_SPANK_PLUGINS),)


def hide_processes(cluster):
    for host in cluster.hosts:
        cluster.root("mount -t proc -o hidepid=2 proc /proc", host)
    assert cluster.run("srun --mpi=none -n1 pgrep slurmstepd").lines == []


@pytest.mark.parametrize("kill_agent", [False, True], ids=["agent cleans up", "agent killed"])
def test_spool_that_the_jobs_mounts_hide(clusters, kill_agent):
    cluster = clusters(nodes=2, files=PLUGSTACK)
    cluster.add_spank_plugin("spank_hide_spool", Cluster.SPOOL)
    script = f"pmix_script init {EXCHANGE} await=go"
    step = cluster.start_srun(f"-N2 -n32 -O sh -c '{script}; ls -A {Cluster.SPOOL}'")
    step.await_output("done", 32)
    if kill_agent:
        cluster.process(AGENT, "n2").signal(signal.SIGKILL)
    cluster.release()
    check_done(step, 32)
    assert len(step.lines) == 32, "root has made something in the job's mounts"


def test_task_that_never_starts_is_seen_under_hidepid(clusters):
    cluster = clusters(private=True, nodes=2, files=PLUGSTACK)
    hide_processes(cluster)
    check_hello(cluster.srun("-N2 --ntasks-per-node=2 mpi_hello"), block(2, 2))
    cluster.add_spank_plugin("spank_fail_task")
    cluster.srun("-N2 -n4 pmix_script init fence", env={"FAIL_TASK": 3}).fails_with("rank 3 on n2 never started")


@needs_cgroups
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_ranks_get_only_their_cgroups_cpus_under_hidepid(clusters):
    cluster = clusters(private=True, nodes=1, cpus="real", flags="-g", slurm_conf="TaskPlugin=task/cgroup")
    cluster.root("echo ConstrainCores=yes >>/run/cluster/cgroup.conf && scontrol reconfigure")
    hide_processes(cluster)
    cpus = int(cluster.srun("-n1 nproc").ok().stdout)
    assert cpus < len(os.sched_getaffinity(0))
    # The agent counts the CPUs in the topology that it gives the ranks.
    assert cluster.srun(f"-n{cpus + 1} -O printenv OMPI_MCA_mpi_oversubscribe").ok().lines == ["1"] * (cpus + 1)


def test_health_check_finds_slurmstepd_among_the_agents_ancestors(cluster):
    step = start_paused(cluster, "-N1", 1)
    keeper = cluster.process(KEEPER, "n1")
    assert cluster.process(AGENT, "n1").parent == keeper.pid
    assert re.search(r"\bslurmstepd\b", (keeper.proc / "cmdline").read_text())
    cluster.release()
    check_done(step, 1)


@pytest.mark.any_system
@pytest.mark.parametrize("config", [
    pytest.param({}, id="linuxproc"),
    pytest.param({"flags": "-g", "slurm_conf": "TaskPlugin=task/cgroup"}, id="cgroup", marks=needs_cgroups),
])
def test_next_step_cleans_up_after_an_agent_and_keeper_that_were_both_killed(clusters, config):
    cluster = clusters(nodes=1, **config)
    bystander = cluster.start_srun(f"-n1 sh -c 'pmix_script say=ready await=later init {EXCHANGE}'")
    bystander.await_output("ready")
    before = set(cluster.processes(AGENT) + cluster.processes(KEEPER))
    step = cluster.start_srun("-n1 pmix_script init finalize say=ready await=go")
    step.await_output("ready")
    for name in (KEEPER, AGENT):
        (process,) = set(cluster.processes(name)) - before
        process.signal(signal.SIGKILL)
    cluster.release()
    step.wait()
    assert len(list(cluster.path("/tmp", "n1").iterdir())) == 2

    cluster.srun("-n1 true").ok()
    cluster.await_log("n1", "whose agent and keeper have gone")
    cluster.release("later")
    check_done(bystander, 1)
    check_usable(cluster)
    assert cluster.log("n1").count("whose agent and keeper have gone") == 1
