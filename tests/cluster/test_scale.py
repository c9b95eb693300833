"""Many nodes, each a real slurmd, and many tasks."""

import pytest

from harness import EXCHANGE, HANG_GUARD, SRUN, block, check_done, check_hello

pytestmark = pytest.mark.any_system

# Each size has a tree of two levels: the default width needs over 33 nodes for that.
NODES = 11
SIZES = pytest.mark.parametrize("nodes, env", [
    pytest.param(NODES, {"SLURM_PMIX_TREE_WIDTH": 3}, id="11"),
    pytest.param(128, {}, id="128", marks=[pytest.mark.slow, pytest.mark.crowded]),
])


@SIZES
def test_open_mpi(clusters, nodes, env):
    check_hello(clusters(nodes=nodes).srun(f"-N{nodes} mpi_hello", env=env, timeout=4 * HANG_GUARD), block(nodes))


@SIZES
def test_every_rank_gets_every_value(clusters, nodes, env):
    step = clusters(nodes=nodes).srun(f"-N{nodes} pmix_script init {EXCHANGE}", env=env, timeout=4 * HANG_GUARD)
    check_done(step, nodes)


@SIZES
def test_one_message_however_many_nodes(clusters, nodes, env):
    leaf = nodes - 2
    script = f"init fence {leaf}:say=crashing {leaf}:raise=11 fence"
    step = clusters(nodes=nodes).srun(f"-N{nodes} pmix_script {script}", env=env)
    step.fails_with(f"rank {leaf} on n{leaf + 1}")
    assert "crashing" in step.stdout


@pytest.mark.crowded
@pytest.mark.slow
def test_2000_tasks(clusters):
    """Takes about 10 GB of memory."""
    # Each get is a call to the agent, so one rank on each of two nodes checks every value, and the others a few.
    script = ("init put=lazy/64 fence fetch=lazy/64/0,1999 put=eager/64 collect expect=eager/64/0,1000,1999 "
              "0,1999:expect=eager/64 fence finalize say=done")
    # Each rank's libpmix would try munge as it starts. munged hangs up on one that waits seconds for a CPU, and that
    # rank dies of SIGPIPE, under stock too.
    step = clusters(nodes=16, cpus=125).srun(f"-N16 -n2000 pmix_script {script}", env={"PMIX_MCA_psec": "native"},
                                             timeout=10 * HANG_GUARD)
    check_done(step, 2000)


def test_too_few_descriptors_for_the_nodes(clusters):
    step = clusters(nodes=NODES).run(f"ulimit -n 80; {SRUN} -N{NODES} true")
    step.fails_with("86 open files", "11 nodes", "80", "ulimit")
