"""Links that connect but do not deliver, and incidents that must leave nothing behind."""

import pytest

from harness import SRUN, check_done, start_paused, wait_until
from harness.looking import status

pytestmark = [pytest.mark.waits, pytest.mark.any_system]

LARGE_FENCE = "put=key/100000 collect expect=key/100000 fence finalize say=done"
SHORT = {"SLURM_PMIX_SILENCE_TIMEOUT": 10}


@pytest.fixture
def cluster(clusters):
    return clusters(private=True, nodes=2)


def links(cluster):
    (step,) = status(cluster, cluster.job_id())
    return [link["state"] for node in step["nodes"] for link in node["links"]]


@pytest.mark.parametrize("sender, receiver", [("n2", "n1"), ("n1", "n2")])
def test_wrong_mtu(cluster, sender, receiver):
    step = start_paused(cluster, "-N2", 2, LARGE_FENCE, SHORT)
    cluster.firewall(receiver, incoming=f"ip saddr 10.77.0.{int(sender[1]) + 1} meta length > 1200 drop")
    cluster.release()
    wait_until(lambda: "stalled" in links(cluster), "status to show the stall")
    assert "rank" not in step.fails_with("the link from", "n1", "n2", "MTU")


@pytest.mark.parametrize("transport", ["tcp", "ucx", "ofi"])
def test_outage_in_which_a_connection_is_reset(cluster, transport):
    step = start_paused(cluster, "-N2", 2, "put=key/300 collect expect=key/300 fence finalize say=done",
                        SHORT | {"SLURM_PMIX_TRANSPORT": transport})
    cluster.firewall("n1", incoming="ip saddr 10.77.0.3 drop")
    cluster.release()
    wait_until(lambda: cluster.root("ss -Htn state established dst 10.77.0.2 | awk '$2 > 0'", "n2"), "a lost packet")
    cluster.reset_links("n2", "dst 10.77.0.2")
    cluster.firewall("n1")
    check_done(step, 2)


def test_get_from_a_rank_that_has_gone_leaves_failures_seen(cluster):
    step = cluster.srun("-N2 --ntasks-per-node=3 pmix_script init fence 1:finalize 1:exit=0 0:sleep=500 "
                        "0:probe=absent/1 0:create=asked await=asked 2:finalize 2:exit=0 fence=0,2-5")
    step.fails_with("rank 2 on n1 has finalized")


@pytest.mark.slow
def test_manager_that_spawns_without_end_forgets_old_steps(clusters):
    cluster = clusters(nodes=1, mpi_conf="PMIxDebug=1\n")
    cluster.salloc("-n8", f"{SRUN} -n1 pmix_script init repeat=260 spawn=true end finalize", timeout=600).ok()
    assert cluster.log("n1").count("libpmix forgets step") == 3
