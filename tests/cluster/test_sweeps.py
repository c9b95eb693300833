"""Gets that the agent answers itself, many ranks at a time. `cached` shows what a client has been sent."""

import re

import pytest

from harness import check_done, check_hello, block
from harness.needs import LIBPMIX_MAJOR

LAYOUT = "-N2 --ntasks-per-node=8"
AHEAD = {"SLURM_PMIX_STORE": "ahead"}
REMEDY = "SLURM_PMIX_STORE=shared" if LIBPMIX_MAJOR == 4 else "SLURM_PMIX_STORE=hash"


@pytest.fixture
def cluster(clusters):
    return clusters(nodes=2, mpi_conf="PMIxDebug=1\n")


def start(cluster, script, layout=LAYOUT, env=None):
    return cluster.srun(f"{layout} pmix_script init {script} fence finalize say=done", env=env)


@pytest.mark.parametrize("env", [{}, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}], ids=["small", "large"])
@pytest.mark.parametrize("asked, sent", [("1-4", "5-7"), ("8-11", "12-15")], ids=["own node", "other node"])
def test_client_that_sweeps_is_sent_the_rest_with_all_their_keys(cluster, asked, sent, env):
    check_done(start(cluster, f"put=a/30 put=b/70000 collect 0:fetch=a/30/{asked} 0:cached=a/30/{sent} "
                              f"0:cached=b/70000/{sent}", env=env | AHEAD), 16)


@pytest.mark.parametrize("key", ["btl.tcp", "BOOTSTRAP-0001"], ids=["Open MPI", "NVSHMEM"])
def test_keys_that_are_known_to_be_put_once_go_ahead_unasked(cluster, key):
    check_done(start(cluster, f"put={key}/30 collect 0:fetch={key}/30/1-4,8-11 0:cached={key}/30/5-7,12-15"), 16)


@pytest.mark.parametrize("swept", ["a", "btl.tcp"])
def test_other_key_that_is_put_anew_in_mid_sweep_gives_its_new_value(cluster, swept):
    step = start(cluster, f"put=btl.tcp/30 put=a/30 collect 0:fetch={swept}/30/1-4,8-11 fence put=a/40 collect "
                          "0:expect=a/40/5-7,12-15")
    step.says(*[REMEDY] * (LIBPMIX_MAJOR == 4))
    assert step.returncode == 0 and len(step.lines) == 16


@pytest.mark.skipif(LIBPMIX_MAJOR == 4, reason="on libpmix 4 every key that is put anew gets a line")
def test_key_that_stayed_behind_may_be_put_anew_after_others_went_ahead(cluster):
    """A reply has all that its rank has committed, so the fence keeps the first `a` from a rank that fetches late."""
    check_done(start(cluster, "put=btl.tcp/30 collect 3:sleep=100 fetch=btl.tcp/30 fence put=a/30 collect put=a/40 "
                              "collect expect=a/40"), 16)


@pytest.mark.parametrize("asked, unsent", [("1-2", 4), ("8-10", 11), ("8,11,14", 15)])
def test_client_that_asks_for_a_few_is_sent_no_others(cluster, asked, unsent):
    step = start(cluster, f"put=a/30 collect 0:fetch=a/30/{asked} 0:cached=a/30/{unsent}", env=AHEAD)
    assert f"0: a.0 of rank {unsent}: not found" in step.stderr


def test_only_what_a_fence_has_completed_is_sent_ahead(cluster):
    step = start(cluster, "put=a/30 collect fetch=a/30 put=b/30 fence 0:fetch=b/30/1-6 0:cached=b/30/7", env=AHEAD)
    assert "0: b.0 of rank 7: not found" in step.stderr


@pytest.mark.parametrize("layout, env", [
    (LAYOUT, {}), (LAYOUT, AHEAD), (f"{LAYOUT} -m cyclic", AHEAD), ("-N2 -n9", AHEAD), ("-N1 -n8", AHEAD)])
def test_rounds_of_new_keys(cluster, layout, env):
    step = start(cluster, "repeat=25 put=k/100 collect expect=k/100 end", layout, env)
    assert step.ok().lines and not any("get from rank" in cluster.log(host) for host in cluster.hosts)


def test_late_round_carries_as_much_as_an_early_one(cluster):
    check_done(start(cluster, "repeat=99 put=k/100 collect end"), 16)
    sizes = [int(size) for size in re.findall(r"fence of .*: (\d+) bytes from here", cluster.log("n1"))][:99]
    assert sizes[10] == sizes[98] < 8 * 150


def test_value_of_any_rank(cluster):
    assert "0: ok" in start(cluster, "11:put=a/30 collect 0:probe=a.0/undefined").ok().lines


@pytest.mark.parametrize("swept, second_fence", [("8-11", "collect"), ("1-4", "collect"), ("1-4", "fence")])
def test_value_that_was_sent_ahead_and_is_put_anew_gets_a_line(cluster, swept, second_fence):
    step = start(cluster, f"put=a/30 collect 0:fetch=a/30/{swept} fence put=a/40 {second_fence}", env=AHEAD)
    step.says(REMEDY)
    assert step.returncode == 0


def test_change_after_the_last_fence_gets_a_line(cluster):
    cluster.srun(f"{LAYOUT} pmix_script init put=a/30 collect 0:fetch=a/30/1-4 0:create=swept await=swept 7:put=a/40 "
                 "finalize", env=AHEAD).says(REMEDY)


def test_the_remedy_gives_the_new_value(cluster):
    check_done(start(cluster, "put=a/30 collect 0:fetch=a/30/1-4,8-11 fence put=a/40 collect 0:expect=a/40/5-7,12-15",
                     env=dict([REMEDY.split("=")])), 16)


@pytest.mark.skipif(LIBPMIX_MAJOR == 4, reason="on libpmix 4 every key that is put anew gets a line")
def test_value_that_is_put_anew_can_be_refreshed(cluster):
    check_done(start(cluster, "put=a/30 collect 0:refresh=a/30/8 fence put=a/40 collect 0:refresh=a/40/8"), 16)


def test_next_program_gets_its_own_values_and_no_line(cluster):
    programs = " && ".join(f"pmix_script init put=a/{size} collect fetch=a/{size} fence finalize" for size in (30, 40))
    cluster.srun(f"{LAYOUT} sh -c '{programs}'", env=AHEAD).ok()


def test_next_program_may_begin_while_a_neighbours_last_is_still_running(cluster):
    check_done(cluster.srun("-N2 -n4 sh -c 'pmix_script init put=a/5 collect 1:sleep=1000 finalize; "
                            "pmix_script init put=a/6 collect fetch=a/6 fence finalize say=done'"), 4)


def test_all_of_open_mpis_keys_go_ahead(cluster):
    check_hello(cluster.srun(f"{LAYOUT} mpi_hello"), block(2, 8))
    assert "one rank at a time" not in cluster.log("n1")
    check_done(start(cluster, "put=a/30 collect fetch=a/30"), 16)
    assert cluster.log("n1").count("the key a.0 is sent one rank at a time") == 1


def test_open_mpi_needs_no_get_from_another_node(cluster):
    check_hello(cluster.srun(f"{LAYOUT} mpi_hello"), block(2, 8))
    assert not any("get from rank" in cluster.log(host) for host in cluster.hosts)
