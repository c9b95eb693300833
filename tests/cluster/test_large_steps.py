"""Steps of more than PMIxMaxDescribedRanks, which small ones stand in for here."""

import re

import pytest

from harness import EXCHANGE, block, check_done, check_hello

LARGE = {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 2}
LAYOUT = "-N2 --ntasks-per-node=2"
KEPT = "the agent keeps the fence"


@pytest.fixture
def cluster(clusters):
    """With libpmix 4's shared store no step is large, so this site forbids that."""
    return clusters(mpi_conf="PMIxDebug=1\nPMIxEnv=PMIX_MCA_gds=hash\n")


def run(cluster, script, env=None):
    """Runs the script with ranks 0-1 on n1 and 2-3 on n2. Keys that begin with "btl" are like Open MPI's."""
    step = cluster.srun(f"{LAYOUT} pmix_script init {script} fence finalize say=done", env=LARGE | (env or {}))
    check_done(step, 4)
    return [line for line in step.lines if not line.endswith("done")]


@pytest.mark.parametrize("env", [{}, LARGE], ids=["small", "large"])
def test_every_node_resolves(cluster, env):
    step = cluster.srun("-N3 --ntasks-per-node=2 -m cyclic pmix_script init resolve finalize", env=env)
    records = step.ok().records()
    assert [record["peers"] for record in records] == [{"n1": [0, 3], "n2": [1, 4], "n3": [2, 5]}] * 6
    assert not env or {record["map"] for record in records} == {"(vector,(0,3,1),(0,3,1))"}


@pytest.mark.parametrize("env", [{}, LARGE], ids=["small", "large"])
def test_graph_communicator_that_may_be_reordered(cluster, env):
    check_done(cluster.srun(f"{LAYOUT} mpi_script init ring finalize say=done", env=env), 4)


def test_open_mpi_runs_on_the_kept_result(cluster):
    check_hello(cluster.srun("-N4 --ntasks-per-node=2 mpi_hello", env=LARGE), block(4, 2))
    for log in map(cluster.log, cluster.hosts):
        assert log.count(KEPT) == len(re.findall(r"fence of ranks 0-7: [1-9]", log)) > 0
        assert "get from rank" not in log


def test_second_open_mpi_program_gets_no_stale_address(cluster):
    step = cluster.srun(f"{LAYOUT} sh -c 'mpi_script hello && mpi_script hello'", env=LARGE)
    assert step.ok().lines == sorted(f"rank {rank} of 4" for rank in range(4) for _ in range(2))


@pytest.mark.parametrize("size", [1, 70000])
def test_kept_values_outlast_their_node(cluster, size):
    step = cluster.start_srun(f"-N4 pmix_script init put=btl/{size} collect collect 0:await=go 0:fetch=btl/{size} "
                              "finalize say=done", env=LARGE)
    step.await_output("done", 3)
    cluster.await_gone("slurmstepd", "n2", "n3", "n4")
    cluster.release()
    check_done(step, 4)
    assert cluster.log("n1").count(KEPT) == 2


@pytest.mark.parametrize("puts", ["put=key/300", "put=btl/300 3:put=key/300", "put=btl/300 collect 3:put=key/300"],
                         ids=["all ranks", "one rank", "after a kept fence"])
def test_any_other_key_is_there_at_once_and_for_an_undefined_rank(cluster, puts):
    assert run(cluster, f"{puts} collect expect=key/300/3 0:probe=key.0/undefined") == ["0: ok"]


@pytest.mark.parametrize("first_fence", ["collect", "fence", "0-2:collect=0-2"])
def test_key_that_is_put_again(cluster, first_fence):
    """Rank 0 has n1's libpmix store the old value. Rank 1 has no copy of its own."""
    run(cluster, f"put=btl/300 collect put=key/300 {first_fence} 0:fetch=key/300/2 fence put=key/400 collect "
                 "1:expect=key/400/2 1:expect=btl/300")


def test_key_that_is_put_after_a_kept_fence(cluster):
    run(cluster, "put=btl/300 collect put=pml/200 put=key/100 fence fetch=pml/200 fetch=key/100 fetch=btl/300")


def test_rank_that_has_put_nothing(cluster):
    run(cluster, "0-2:put=btl/300 collect expect=btl/300/0-2")


@pytest.mark.parametrize("env", [{"SLURM_PMIX_STORE": "hash"}, {"SLURM_PMIX_FAULT_TOLERANCE": "yes"}])
def test_settings_that_hand_the_result_to_libpmix(cluster, env):
    run(cluster, "put=btl/300 collect expect=btl/300", env)
    assert KEPT not in cluster.log("n1")


def test_both_routes_of_data(cluster):
    check_done(cluster.srun(f"-N4 --ntasks-per-node=2 -m cyclic pmix_script init {EXCHANGE}", env=LARGE), 8)
