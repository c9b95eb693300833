"""The listeners of an agent and of srun turn strangers away, cheaply, while the step carries on."""

import pytest

from harness import AGENT, EXCHANGE, check_done, start_paused
from harness.ticket import secret_in, ticket_of

pytestmark = pytest.mark.any_system

WRONG = ["wrong-secret", "replay", "other-step", "other-version", "reflection", "no-handshake", "garbage", "oversized"]

listeners = pytest.mark.parametrize("host", ["n2", "head"], ids=["agent", "coordinator"])


@pytest.fixture
def cluster(clusters):
    return clusters(mpi_conf="PMIxPortRange=21000-21000\n")


def start_stranger(cluster, step, host, approaches):
    secret = secret_in(ticket_of(cluster.process_of(step)))
    return cluster.start(f"stranger.py {host} 21000 {secret.hex()} {' '.join(approaches)}", host="n4", user="otheruser")


def check_carries_on(cluster, step):
    cluster.release()
    check_done(step, 4)
    cluster.await_idle()
    assert cluster.log("n2").count("pmix_custom:") <= 20


def test_the_right_proof_is_answered(cluster):
    # Shows that the other tests' handshakes are refused for their one fault, not for a mistake in stranger.py.
    step = start_paused(cluster, "-N4", 4)
    assert start_stranger(cluster, step, "n2", ["correct"]).ok().lines == ["correct answered"]
    cluster.run(f"scancel {cluster.job_id()}").ok()
    step.wait()


@listeners
def test_wrong_handshakes(cluster, host):
    step = start_paused(cluster, "-N4", 4)
    stranger = start_stranger(cluster, step, host, WRONG * 50)
    assert stranger.ok().lines == sorted(f"{approach} refused" for approach in WRONG * 50)
    check_carries_on(cluster, step)


@listeners
def test_a_thousand_idle_connections(cluster, record_property, host):
    step = start_paused(cluster, "-N4", 4, then=f"{EXCHANGE} await=end")
    listener = cluster.process_of(step) if host == "head" else cluster.process(AGENT, host)
    memory_before = listener.memory_kib()
    stranger = start_stranger(cluster, step, host, ["idle"])
    stranger.await_output("idling")
    growth = listener.memory_kib() - memory_before

    # Direct modex makes new connections, here while the strangers wait.
    cluster.release()
    step.await_output("done", 4)
    assert stranger.ok().lines == ["idle refused", "idling"]
    cluster.release("end")
    check_carries_on(cluster, step)
    record_property("growth_kib", growth)
    assert growth < 4096


def test_another_users_idle_connection_does_not_stall_libpmix(cluster):
    # libpmix reads a new client's first bytes with a blocking call, on the thread that serves all the others.
    step = cluster.start_srun(f"-N4 pmix_script say=ready await=go init {EXCHANGE}")
    step.await_output("ready", 4)
    port = cluster.process("pmix_script", "n2").environ()["PMIX_SERVER_URI4"].rpartition(":")[2]
    idler = cluster.start(f"exec 3</dev/tcp/127.0.0.1/{port}; pmix_script say=idling await=end", host="n2",
                          user="otheruser")
    idler.await_output("idling")
    cluster.release()
    check_done(step, 4)
    cluster.release("end")
    idler.ok()
