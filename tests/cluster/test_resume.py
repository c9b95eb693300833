"""Links that are reset or fall silent are made again, and the step goes on with the right data."""

import random
import time

import pytest

from harness import EXCHANGE, check_done, start_paused, wait_until

pytestmark = [pytest.mark.any_system, pytest.mark.waits]

ROUNDS = f"repeat=20 put=key/20000 collect expect=key/20000 fence sleep=40 end {EXCHANGE}"
SRUN_HOST = "10.77.0.1"


@pytest.mark.parametrize("which", [f"dst {SRUN_HOST}", f"not dst {SRUN_HOST}"], ids=["to srun", "to a peer"])
@pytest.mark.parametrize("before, after", [("", EXCHANGE), ("finalize", "say=done")], ids=["running", "finalized"])
def test_idle_link_reset(cluster, which, before, after):
    step = cluster.start_srun(f"-N4 pmix_script init fence {before} say=ready await=go {after}")
    step.await_output("ready", 4)
    cluster.reset_links("n3", which)
    wait_until(lambda: "broke" in cluster.log("n3"), "the agent to notice")
    cluster.release()
    check_done(step, 4)


@pytest.mark.parametrize("times", [2, pytest.param(200, marks=pytest.mark.slow)])
def test_resets_at_random_moments(cluster, record_property, times):
    generator = random.Random(times)
    for attempt in range(times):
        step = cluster.start_srun(f"-N4 -n8 pmix_script init {ROUNDS}",
                                  env={"SLURM_PMIX_TRANSPORT": "relay" if attempt % 4 == 1 else "tcp"})
        while step.running and time.monotonic() < step.started + 5:
            time.sleep(generator.uniform(0, 0.2))
            cluster.reset_links(generator.choice(cluster.hosts))
        check_done(step, 8)
    breaks = sum(cluster.log(host).count(" broke: ") for host in cluster.hosts)
    record_property("breaks", breaks)
    assert breaks >= times


@pytest.mark.parametrize("host", ["n1", "n3", "head"])
def test_outage_longer_than_the_limit_while_nobody_waits(clusters, host):
    cluster = clusters(private=True)
    step = start_paused(cluster, "-N4", 4, env={"SLURM_PMIX_SILENCE_TIMEOUT": 4})
    cluster.firewall(host, incoming="drop", outgoing="drop")
    wait_until(lambda: "broke" in cluster.log("n1" if host == "n1" else "n3"), "the links to time out")
    time.sleep(2.5)
    cluster.firewall(host)
    cluster.release()
    check_done(step, 4)


@pytest.mark.parametrize("transport", ["tcp", "relay"])
def test_links_rejected_for_a_while_in_the_middle_of_a_fence(clusters, transport):
    cluster = clusters(private=True)
    step = start_paused(cluster, "-N4", 4, then=f"2:await=cut {ROUNDS}", env={"SLURM_PMIX_TRANSPORT": transport})
    cluster.release()
    # Slurm's own connections would not survive a reset.
    cluster.firewall("n3", outgoing=f"meta skuid {cluster.UID} meta l4proto tcp reject with tcp reset")
    cluster.release("cut")
    wait_until(lambda: "broke" in cluster.log("n3"), "the links to break")
    time.sleep(2)
    cluster.firewall("n3")
    check_done(step, 4)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [40, 90])
def test_outage_under_open_mpi_with_default_settings(clusters, seconds):
    cluster = clusters(private=True)
    step = cluster.start_srun("-N4 mpi_script init barrier say=ready await=go finalize say=done")
    step.await_output("ready", 4)
    cluster.firewall("n3", incoming="drop", outgoing="drop")
    time.sleep(seconds)
    cluster.firewall("n3")
    cluster.release()
    check_done(step, 4)
