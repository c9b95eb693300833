"""A node's agent, slurmstepd or network fails, and one message names that node."""

import re
import signal
import time

import pytest

from harness import AGENT, KEEPER, check_done, check_usable, start_paused

pytestmark = [pytest.mark.any_system, pytest.mark.waits]

FENCE_FOR_EVER = "repeat=100000000 fence sleep=20 end"
STATES = {"idle": "hang", "fencing": FENCE_FOR_EVER}


def check_blames(step, host, *fragments):
    """The first node that the message names must be the one at fault."""
    assert re.findall(r"\bn\d+\b", step.fails_with(*fragments))[:1] == [host], step


def start_running(cluster, script, env=None):
    step = start_paused(cluster, "-N4", 4, then=script, env=env)
    cluster.release()
    return step


@pytest.mark.parametrize("host", ["n1", "n3"], ids=["root of the tree", "leaf"])
@pytest.mark.parametrize("script", STATES.values(), ids=STATES)
def test_agent_killed(cluster, script, host):
    step = start_running(cluster, script)
    cluster.process(AGENT, host).signal(signal.SIGKILL)
    check_blames(step, host)
    assert step.messages[0].text.removeprefix("pmix_custom: ") in cluster.log(host)
    check_usable(cluster)


def test_agent_and_keeper_killed(clusters):
    cluster = clusters(private=True)
    step = start_running(cluster, "hang")
    for name in (KEEPER, AGENT):
        cluster.process(name, "n3").signal(signal.SIGKILL)
    check_blames(step, "n3", "lost the agent")


def test_agent_killed_before_it_has_reached_srun(clusters):
    cluster = clusters(private=True, mpi_conf="PMIxPortRange=61000-61010\n")
    cluster.firewall("n3", outgoing="tcp dport 61000-61010 drop")
    step = cluster.start_srun("-N4 pmix_script init say=ready fence")
    step.await_output("ready", 4)
    cluster.process(AGENT, "n3").signal(signal.SIGKILL)
    cluster.firewall("n3")
    check_blames(step, "n3", "lost the agent", "signal 9")


@pytest.mark.parametrize("script", STATES.values(), ids=STATES)
def test_slurmstepd_killed(clusters, script):
    cluster = clusters(private=True)
    step = start_running(cluster, script)
    cluster.process("slurmstepd", "n3").signal(signal.SIGKILL)
    check_blames(step, "n3", "slurmstepd")
    check_usable(cluster)


def test_stopped_agent_does_not_hold_up_the_end(cluster):
    step = start_paused(cluster, "-N2", 2, then="finalize say=finalized await=stopped")
    cluster.release()
    step.await_output("finalized", 2)
    cluster.process(AGENT, "n2").signal(signal.SIGSTOP)
    cluster.release("stopped")
    step.ok()
    check_usable(cluster)


def test_srun_killed(cluster):
    step = start_running(cluster, FENCE_FOR_EVER)
    cluster.process_of(step).signal(signal.SIGKILL)
    check_usable(cluster)


def test_link_between_agents_rejected_for_good(clusters):
    cluster = clusters(private=True)
    step = start_running(cluster, FENCE_FOR_EVER, env={"SLURM_PMIX_SILENCE_TIMEOUT": 2})
    cluster.firewall("n3", incoming="ip saddr != 10.77.0.1 meta l4proto tcp reject with tcp reset")
    step.fails_with("n3")
    cluster.firewall("n3")
    check_usable(cluster)


def test_no_node_is_blamed_when_sruns_port_is_blocked(clusters):
    cluster = clusters(private=True)
    env = {"SLURM_PMIX_SILENCE_TIMEOUT": 2, "SLURM_PMIX_TRANSPORT": "relay"}
    step = start_running(cluster, FENCE_FOR_EVER, env=env)
    port = cluster.sockets(AGENT, "n3", "established")[0].peer_port
    cluster.firewall("head", incoming=f"tcp dport {port} drop")
    assert not re.search(r"\bn\d\b", step.fails_with("no contact with any node", "srun's host"))


@pytest.mark.parametrize("transport", ["tcp", "relay"])
def test_node_cut_off(clusters, transport):
    cluster = clusters(private=True, mpi_conf="PMIxSilenceTimeout=2\n", slurm_conf="KillWait=1")
    step = start_running(cluster, FENCE_FOR_EVER, env={"SLURM_PMIX_TRANSPORT": transport})
    cluster.firewall("n3", incoming="drop", outgoing="drop")
    step.fails_with("n3", "PMIxSilenceTimeout")
    cluster.await_gone("pmix_script", "n3")  # Nobody can reach n3, so it has to end its task by itself.
    cluster.firewall("n3")
    for name in (AGENT, KEEPER):
        cluster.await_gone(name, "n3")


def test_node_cut_off_from_its_peers_only(clusters):
    cluster = clusters(private=True)
    step = start_running(cluster, FENCE_FOR_EVER, env={"SLURM_PMIX_SILENCE_TIMEOUT": 2})
    cluster.firewall("n3", incoming="ip saddr != 10.77.0.1 drop", outgoing="ip daddr != 10.77.0.1 drop")
    step.fails_with("n3")
    cluster.firewall("n3")
    check_usable(cluster)


def test_silence_shorter_than_the_limit_is_no_failure(clusters):
    cluster = clusters(private=True)
    step = start_paused(cluster, "-N4", 4)
    cluster.firewall("n3", incoming="drop", outgoing="drop")
    cluster.release()
    time.sleep(1)
    cluster.firewall("n3")
    check_done(step, 4)
