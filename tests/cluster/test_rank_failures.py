"""A rank that goes missing ends the step with one message that names it.

tests/sim/missing_rank_test.cpp crosses every fault with each layout and kind of kernel. These tests show that the real
kernel, libpmix and MPI report a fault as the simulator's stand-ins do.
"""

import re
import signal

import pytest

from harness import AGENT, check_usable, wait_until
from harness.looking import await_status, missing

ALONE, SHARED = (1, "rank 2 on n3"), (2, "rank 2 on n2")


def knows_statuses(cluster):
    return cluster.config.kernel is None or cluster.config.files


def check_named(cluster, script, layout):
    ranks_per_node, culprit = layout
    step = cluster.srun(f"-N4 --ntasks-per-node={ranks_per_node} pmix_script {script} say=survived")
    step.fails_with(culprit)
    assert step.lines == ["2: fault"]


@pytest.mark.parametrize("script, layout", [
    pytest.param("2:say=fault 2:exit=3 init fence", ALONE, id="exit 3 before init"),
    pytest.param("init fence 2:say=fault 2:raise=11 fence", SHARED, id="crash after init"),
])
def test_each_kernel_shows_the_end(cluster_on_each_kernel, script, layout):
    check_named(cluster_on_each_kernel, script, layout)


@pytest.mark.parametrize("script, layout", [
    pytest.param("2:say=fault 2:exit=0 init fence", SHARED, id="exit 0 before init"),
    pytest.param("2:sleep=500 2:say=fault 2:exit=0 init fence", SHARED, id="exit while others wait in a fence"),
    pytest.param("2:sleep=500 2:say=fault 2:exit=0 init fetch=key/10/2", ALONE, id="exit while others get its data"),
    pytest.param("2:sleep=500 2:say=fault 2:exit=0 init fetch=key/10/2", SHARED, id="exit while a neighbour does"),
    pytest.param("2:say=fault 2:exit=0 init 0:fence=0,2 hang", ALONE, id="exit while a subset waits"),
    pytest.param("init fence 2:say=fault 2:exit=0 fence", SHARED, id="exit 0 without finalize"),
    pytest.param("init fence 2:finalize 2:say=fault 2:exit=0 fence", ALONE, id="finalized and gone"),
])
def test_libpmix_shows_the_wait(cluster, script, layout):
    check_named(cluster, script, layout)


@pytest.mark.parametrize("script", [
    "2:say=fault 2:exit=0 init",
    "init barrier 2:say=fault 2:raise=11",
    "init barrier 2:say=fault 2:exit=0",
], ids=["exit before init", "crash", "exit without finalize"])
def test_mpi_rank(cluster, script):
    step = cluster.srun(f"-N4 --ntasks-per-node=2 mpi_script {script} finalize")
    step.fails_with("rank 2 on n2")
    assert "fault" in step.stdout
    check_usable(cluster)


def test_rank_killed_from_outside(cluster):
    step = cluster.start_srun("-N4 pmix_script init fence say=ready 2:hang fence")
    step.await_output("ready", 4)
    cluster.process("pmix_script", "n3").signal(signal.SIGKILL)
    step.fails_with("rank 2 on n3")


def test_rank_that_left_long_before_anyone_uses_pmix(cluster):
    step = cluster.start_srun("-N4 pmix_script say=ready 2:exit=0 await=go init fence")
    step.await_output("ready", 4)
    cluster.await_gone("slurmstepd", "n3")
    cluster.release()
    step.fails_with("rank 2 on n3")


def test_client_dies_under_a_wrapper_that_lives_on(cluster_on_each_kernel):
    wrapper = "pmix_script init fence 2:say=fault 2:raise=9 fence; pmix_script hang"
    step = cluster_on_each_kernel.srun(f"-N4 sh -c '{wrapper}'")
    step.fails_with("rank 2 on n3")
    assert "fault" in step.stdout


def test_death_while_nobody_waits(cluster_on_each_kernel):
    step = cluster_on_each_kernel.srun("-N4 --ntasks-per-node=2 pmix_script init fence 2:say=fault 2:raise=6 hang")
    assert step.lines == ["2: fault"]
    if knows_statuses(cluster_on_each_kernel) or "signal 6" in step.messages[0].text:
        step.fails_with("rank 2 on n2 was killed by signal 6")
        assert step.returncode == 128 + signal.SIGABRT
    else:
        # Without its status the death may have been an exit with 0, so the others get KillWait.
        step.says("rank 2 on n2 ended without finalizing", "still running after 5 s (KillWait) without rank 2 on n2")
        assert step.returncode != 0


def test_every_rank_crashes(cluster_on_each_kernel):
    step = cluster_on_each_kernel.srun("-N4 -n8 pmix_script init fence raise=11")
    assert step.returncode == 128 + signal.SIGSEGV
    if knows_statuses(cluster_on_each_kernel):
        assert re.search(r"rank [0-7] on n[1-4] was killed by signal 11", step.fails_with())
    elif step.messages:  # Ranks that all end at once with no status may have been cancelled, which gets no line.
        assert re.search(r"rank [0-7] on n[1-4] (was killed by signal 11|ended without)", step.fails_with())


def test_rank_that_skips_pmix_while_nobody_waits_for_it(cluster):
    step = cluster.srun("-N4 pmix_script 3:exit=0 init fence=0-2 finalize say=done").ok()
    assert step.lines == ["0: done", "1: done", "2: done"]


def start_with_ranks_in_a_local_fence(cluster, then):
    """Ranks 1 to 3 are in a fence that lacks rank 0, by the agent's own account. Returns the step and their tasks."""
    step = cluster.start_srun(f"-N1 -n4 pmix_script init fence say=ready 0:await=go 0:{then} fence say=released")
    step.await_output("ready", 4)
    await_status(cluster, lambda found: missing(found) == [[[0, 0]]])
    return step, sorted(cluster.processes("pmix_script", "n1"), key=lambda task: task.environ()["SLURM_PROCID"])


def test_neighbours_in_a_fence_of_one_node_are_held_after_a_crash(cluster):
    """libpmix would fail their fence at once, and one of them might be seen to exit before the rank that crashed."""
    step, _ = start_with_ranks_in_a_local_fence(cluster, "raise=11")
    cluster.release()
    step.fails_with("rank 0 on n1 was killed by signal 11")
    assert "fence" not in step.stderr and "released" not in step.stdout


def test_ranks_that_die_together_in_a_fence_of_one_node(clusters):
    """The agent finds all their sockets closed at once, and libpmix would then end the fence once for each."""
    cluster = clusters(private=True, nodes=1)
    cluster.set_agents_variables("n1", "MALLOC_PERTURB_=165")  # so that freed memory is of no use
    step, tasks = start_with_ranks_in_a_local_fence(cluster, "hang")
    agent = cluster.process(AGENT, "n1")
    agent.signal(signal.SIGSTOP)
    wait_until(lambda: all(thread["State"].startswith("T") for thread in agent.threads()), "the agent to stop")
    for left, task in zip((3, 2, 1), tasks):
        task.signal(signal.SIGKILL)
        wait_until(lambda: len(cluster.processes("pmix_script", "n1")) == left, "the rank's end")
    agent.signal(signal.SIGCONT)
    assert "agent" not in step.fails_with("n1")
    cluster.await_idle()
    assert "the agent was killed" not in cluster.log("n1")
