"""Gets that the agent answers itself, many ranks at a time. `cached` shows what a client has been sent.

tests/unit/short_cut_test.cpp has the bounds on that, and test_generated_gets.py compares the answers with stock's.
"""

import re

import pytest

from harness import block, check_done, check_hello

LAYOUT = "-N2 --ntasks-per-node=8"
AHEAD = {"SLURM_PMIX_STORE": "ahead"}
LARGE = {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}
CLOSED = "libpmix answers all gets"


@pytest.fixture
def cluster(clusters):
    """On libpmix 4, only a site that forbids the shared store has the short cut by default."""
    return clusters(nodes=2, mpi_conf="PMIxDebug=1\nPMIxEnv=PMIX_MCA_gds=hash\n")


def start(cluster, script, layout=LAYOUT, env=None):
    return cluster.srun(f"{layout} pmix_script init {script} fence finalize say=done", env=env)


@pytest.mark.parametrize("env", [AHEAD, AHEAD | LARGE], ids=["small", "large"])
def test_client_that_sweeps_is_sent_further_ranks_with_all_their_keys(cluster, env):
    check_done(start(cluster, "put=a/30 put=b/70000 collect 0:fetch=a/30/1-3,8-12 0:cached=a/30/4-7,13-14 "
                              "0:cached=b/70000/4-7,13-14", env=env), 16)


@pytest.mark.parametrize("key", ["btl.tcp", "BOOTSTRAP-0001", "-allgather-shm-1-0", "LCI_BOOTSTRAP_0_1", "GNE1a-0"],
                         ids=["Open MPI", "NVSHMEM", "MPICH", "LCI", "GASNet"])
def test_keys_that_are_known_to_be_put_once_go_ahead_unasked(cluster, key):
    check_done(start(cluster, f"put={key}/30 collect 0:fetch={key}/30/1-3,8-12 0:cached={key}/30/4-7,13-14"), 16)


@pytest.mark.parametrize("key", ["-BC-0", "-allgather-group-0", "GNAT-0"])
def test_key_that_only_resembles_a_numbered_one_may_be_put_twice(cluster, key):
    check_done(start(cluster, f"put={key}/30 collect 0:fetch={key}/30/1-3,8-12 fence put={key}/40 collect "
                              f"0:expect={key}/40/4-7,13-14"), 16)
    assert CLOSED in cluster.log("n1")


@pytest.mark.parametrize("swept", ["a", "btl.tcp"])
def test_any_other_key_closes_the_short_cut(cluster, swept):
    check_done(start(cluster, f"put=btl.tcp/30 put=a/30 collect 0:fetch={swept}/30/1-4,8-11 fence put=a/40 collect "
                              "0:expect=a/40/5-7,12-15"), 16)
    assert cluster.log("n1").count(f"{CLOSED}, since the key a.0 might be put twice") == 1


@pytest.mark.parametrize("env", [{}, LARGE], ids=["small", "large"])
def test_other_key_may_be_put_anew_after_known_ones_went_ahead(cluster, env):
    """A reply has all that its rank has committed, so the fence keeps the first `a` from a rank that fetches late."""
    check_done(start(cluster, "put=btl.tcp/30 collect 3:sleep=100 fetch=btl.tcp/30 fence put=a/30 collect put=a/40 "
                              "collect expect=a/40 expect=btl.tcp/30", env=env), 16)


def test_libpmix_gets_the_values_of_all_earlier_fences_when_the_short_cut_closes(cluster):
    """In a large step it has had none of them, and libpmix 7 collects each value only once."""
    check_done(start(cluster, "put=btl.tcp/30 collect put=BOOTSTRAP-1/40 collect put=a/50 collect "
                              "expect=btl.tcp/30 expect=BOOTSTRAP-1/40 expect=a/50", env=LARGE), 16)
    assert not any("get from rank" in cluster.log(host) for host in cluster.hosts)


def test_only_what_a_fence_has_completed_is_sent_ahead(cluster):
    step = start(cluster, "put=a/30 collect fetch=a/30 put=b/30 fence 0:fetch=b/30/1-6 0:cached=b/30/7", env=AHEAD)
    assert "0: b.0 of rank 7: not found" in step.stderr


@pytest.mark.parametrize("layout, env", [
    (LAYOUT, {}), (LAYOUT, AHEAD | LARGE), (f"{LAYOUT} -m cyclic", AHEAD), ("-N2 -n9", AHEAD), ("-N1 -n8", AHEAD)])
def test_rounds_of_new_keys(cluster, layout, env):
    step = start(cluster, "repeat=25 put=k/100 collect expect=k/100 end", layout, env)
    assert step.ok().lines and not any("get from rank" in cluster.log(host) for host in cluster.hosts)


def test_late_round_of_a_large_step_carries_as_much_as_an_early_one(cluster):
    check_done(start(cluster, "repeat=99 put=BOOTSTRAP-/100 collect end", env=LARGE), 16)
    sizes = [int(size) for size in re.findall(r"fence of .*: (\d+) bytes from here", cluster.log("n1"))][:99]
    assert sizes[10] == sizes[98] < 8 * 150


@pytest.mark.parametrize("env", [AHEAD, AHEAD | LARGE], ids=["small", "large"])
def test_value_of_any_rank(cluster, env):
    assert "0: ok" in start(cluster, "11:put=a/30 collect 0:probe=a.0/undefined", env=env).ok().lines


def test_value_that_is_put_anew_can_be_refreshed(cluster):
    check_done(start(cluster, "put=a/30 collect 0:refresh=a/30/8 fence put=a/40 collect 0:refresh=a/40/8"), 16)


@pytest.mark.parametrize("env", [AHEAD, AHEAD | LARGE], ids=["small", "large"])
def test_next_program_gets_its_own_values(cluster, env):
    programs = " && ".join(f"pmix_script init put=a/{size} collect expect=a/{size} fence finalize" for size in (30, 40))
    cluster.srun(f"{LAYOUT} sh -c '{programs}'", env=env).ok()


def test_open_mpi_keeps_it_open_and_needs_no_get_from_another_node(cluster):
    check_hello(cluster.srun(f"{LAYOUT} mpi_hello"), block(2, 8))
    assert not any(CLOSED in cluster.log(host) or "get from rank" in cluster.log(host) for host in cluster.hosts)
