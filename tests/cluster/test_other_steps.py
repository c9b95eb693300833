"""What ranks know of the job's other steps: who shares their node, their node ranks and their size."""

import pytest

from harness import SRUN
from harness.needs import LIBPMIX_MAJOR, unless_clients_are_older


@pytest.mark.parametrize("env", [
    {},
    pytest.param({"SLURM_PMIX_STORE": "shared"},
                 marks=unless_clients_are_older("a spawn fails in the shared store of libpmix 6")),
    {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0},
], ids=["default", "shared store", "as if large"])
def test_parents_and_children_agree_on_who_shares_a_node(cluster, env):
    job = cluster.salloc("-N2 --ntasks-per-node=3", f"{SRUN} -N1 -n2 mpi_merge spawn 3", env=env)
    assert [(record["node"], record["sum"]) for record in job.ok().records()] == [
        ([0, 1, 2], 6), ([0, 1, 2], 4), ([0, 1, 2], 6), ([3, 4], 4), ([3, 4], 6)]


def test_connected_steps_agree_on_who_shares_a_node(cluster):
    srun = f"{SRUN} --overlap -N2 -n2"
    job = cluster.salloc("-N3 --exclusive", f"{srun} -w n1,n2 mpi_merge accept & "
                         f"{srun} -w n2,n3 mpi_merge connect; wait $!")
    assert [record["node"] for record in job.ok().records()] == [[0], [1, 2], [1, 2], [3]]


def test_nodes_with_one_number_in_two_steps_are_not_taken_for_one(cluster):
    srun = f"{SRUN} --overlap -N1 -n1"
    job = cluster.salloc("-N2 --exclusive", f"{srun} -w n1 mpi_merge accept & {srun} -w n2 mpi_merge connect; wait $!")
    assert [record["node"] for record in job.ok().records()] == [[0], [1]]


def test_node_ranks_differ_between_steps_and_are_free_again_afterwards(cluster):
    srun = f"{SRUN} --overlap -N1 -n2 pmix_script init show=pmix.nrank/self"
    job = cluster.start_salloc("-N1 -n4", f"{srun} await=go finalize & pmix_script await=second; {srun} finalize; "
                               f"touch go; wait $!; {srun} finalize")
    job.await_output("answer", 2)
    cluster.release("second")
    assert sorted(record["answer"] for record in job.ok().records()) == [0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize("first", [
    "probe=key.0/2/$other",
    pytest.param("", marks=pytest.mark.skipif(LIBPMIX_MAJOR >= 5, reason="libpmix 5 never asks us for a reserved key")),
], ids=["after a get of a rank's key", "at once"])
def test_any_rank_can_get_the_size_of_another_step(cluster, first):
    srun = f"{SRUN} --overlap -N2"
    job = cluster.start_salloc("-N3 --exclusive", f"""
        other=slurm.pmix.$SLURM_JOB_ID@1
        {srun} -n3 -w n1,n2 pmix_script init put=key/1 say=up await=go finalize &
        pmix_script await=second
        {srun} -n2 -w n2,n3 pmix_script init {first} show=pmix.job.size/job/$other finalize >sizes
        touch go
        wait $!""")
    job.await_output("up", 3)
    cluster.release("second")
    job.ok()
    assert [record["answer"] for record in cluster.run("grep answer sizes").records()] == [3, 3]


@pytest.mark.slow
def test_step_is_not_forgotten_while_a_get_waits_for_it(cluster):
    srun = f"{SRUN} --overlap -w n1 -N1"
    child = cluster.write("child", "#!/bin/sh\nexec sleep 1\n").rpartition("/")[2]
    job = cluster.salloc("-w n1 -N1 --exclusive", f"""
        {srun} -n1 pmix_script init create=up await=spawned put=key/1 await=go finalize &
        pmix_script await=up
        {srun} -n2 pmix_script init 0:probe=key.0/0/slurm.pmix.$SLURM_JOB_ID@1 0:create=go 0:finalize 0:exit=0 \\
            repeat=280 spawn={child} end create=spawned finalize
        wait $!""", env={"SLURM_PMIX_DEBUG": 1}, timeout=600)
    assert job.lines == ["0: ok"] and job.returncode == 0, job
    assert "libpmix forgets step" in cluster.log("n1")
