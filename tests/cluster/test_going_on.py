"""What the user has chosen to survive is survived, and an end that the program has asked for is no failure."""

import time

import pytest

from harness import SRUN, check_done

THEN_WRITE = "init barrier say=ready await=go finalize say=done"


# Rank 0 is alone on the tree's root. Rank 3 has a neighbour, which MPICH would keep waiting in shared memory.
@pytest.mark.parametrize("program, victim", [("mpi_script", 0), ("mpi_script", 3), ("mpich_script", 0)])
def test_survivors_get_through_finalize(clusters, program, victim):
    cluster = clusters(nodes=3)
    cluster.write("hosts", "n1\nn2\nn3\nn3\n")
    step = cluster.srun(f"--no-kill -n4 -m arbitrary {program} init barrier {victim}:sleep=200 {victim}:exit=3 "
                        "finalize say=done", env={"SLURM_HOSTFILE": "hosts"})
    assert [line for line in step.lines if "done" in line] == [f"{rank}: done" for rank in range(4) if rank != victim]
    assert step.returncode == 3, step


@pytest.mark.parametrize("launch, done", [
    (f"{SRUN} --no-kill -N3", ["0: done", "1: done"]),
    (f"salloc -Q --no-kill -N3 {SRUN} --no-kill=off", []),
], ids=["the step goes on", "only the job goes on"])
def test_node_that_is_set_down(clusters, launch, done):
    cluster = clusters(nodes=3, private=True)
    step = cluster.start(f"{launch} mpi_script {THEN_WRITE}")
    step.await_output("ready", 3)
    cluster.root("scontrol update NodeName=n3 State=down Reason=test")
    cluster.await_gone("mpi_script", "n3")
    cluster.release()
    assert [line for line in step.wait().lines if "done" in line] == done, step
    assert all("Slurm has taken n3 out of the job, with rank 2." in line.text for line in step.messages), step
    assert not any("pmix_custom_failure" in cluster.log(host) for host in cluster.hosts)


def test_global_exit_with_0(clusters):
    step = clusters(nodes=3).srun("-N2 -n3 shmem_leave")
    step.says("rank 1 on n1 ended the step with code 0")
    assert step.returncode == 0, step


@pytest.mark.any_system
def test_main_thread_that_has_gone_is_no_exit(clusters):
    cluster = clusters(nodes=2, kernel="4.18")
    step = cluster.start_srun("-N2 pmix_thread_on")
    step.await_output("ready", 2)
    time.sleep(0.5)  # for the agents to poll
    cluster.release()
    check_done(step, 2)
