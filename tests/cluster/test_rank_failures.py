"""A rank that goes missing ends the step with one message that names it."""

import re
import signal

import pytest

from harness import check_usable


@pytest.fixture
def cluster(cluster_on_each_kernel):
    return cluster_on_each_kernel


def knows_statuses(cluster):
    return cluster.config.kernel is None or cluster.config.files


FAULTS = {
    "exit 0 before init": "2:say=fault 2:exit=0 init fence",
    "exit 3 before init": "2:say=fault 2:exit=3 init fence",
    "exit while others wait in a fence": "2:sleep=500 2:say=fault 2:exit=0 init fence",
    "exit while others wait for its data": "2:sleep=500 2:say=fault 2:exit=0 init fetch=key/10/2",
    "exit while a subset waits": "2:say=fault 2:exit=0 init 0:fence=0,2 hang",
    "crash after init": "init fence 2:say=fault 2:raise=11 fence",
    "exit 0 without finalize": "init fence 2:say=fault 2:exit=0 fence",
}


@pytest.mark.parametrize("ranks_per_node, culprit", [(1, "rank 2 on n3"), (2, "rank 2 on n2")], ids=["alone", "shared"])
@pytest.mark.parametrize("script", FAULTS.values(), ids=FAULTS)
def test_pmix_rank(cluster, script, ranks_per_node, culprit):
    step = cluster.srun(f"-N4 --ntasks-per-node={ranks_per_node} pmix_script {script} say=survived")
    step.fails_with(culprit)
    assert "survived" not in step.stdout
    assert "fault" in step.stdout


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


def test_client_dies_under_a_wrapper_that_lives_on(cluster):
    step = cluster.srun("-N4 sh -c 'pmix_script init fence 2:say=fault 2:raise=9 fence; pmix_script hang'")
    step.fails_with("rank 2 on n3")
    assert "fault" in step.stdout


def test_fence_with_a_rank_that_has_finalized_and_gone(cluster):
    step = cluster.srun("-N4 pmix_script init fence 2:finalize 2:say=gone 2:exit=0 fence")
    step.fails_with("rank 2 on n3")
    assert "gone" in step.stdout


@pytest.mark.parametrize("death, code", [("raise=6", 134), ("exit=3", 3)])
def test_death_while_nobody_waits(cluster, death, code):
    step = cluster.srun(f"-N4 --ntasks-per-node=2 pmix_script init fence 2:say=fault 2:{death} hang")
    if knows_statuses(cluster):
        step.fails_with("rank 2 on n2")
        assert step.returncode == code
    # Without the status it might have been an exit with 0, so the others get KillWait.
    assert step.returncode != 0 and "rank 2 on n2" in step.messages[-1].text, step
    assert "fault" in step.stdout


def test_every_rank_crashes(cluster):
    step = cluster.srun("-N4 -n8 pmix_script init fence raise=11")
    assert step.returncode == 128 + signal.SIGSEGV
    if knows_statuses(cluster):
        assert re.search(r"rank [0-7] on n[1-4] was killed by signal 11", step.fails_with())


def test_rank_that_skips_pmix_while_nobody_waits_for_it(cluster):
    step = cluster.srun("-N4 pmix_script 3:exit=0 init fence=0-2 finalize say=done").ok()
    assert step.lines == ["0: done", "1: done", "2: done"]
