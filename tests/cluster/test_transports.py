"""Jobs over UCX and libfabric, through their TCP providers."""

import glob
import random
import re
import signal

import pytest

from harness import AGENT, EXCHANGE, block, check_done, check_hello, check_usable, start_paused, wait_until
from harness.cluster import ADDED_SPANK_PLUGINS

pytestmark = pytest.mark.any_system

MIB = 1 << 20
LIBRARIES = {"ucx": "libucp", "ofi": "libfabric"}
ON_TCP = {"UCX_TLS": "tcp", "FI_PROVIDER": "tcp"}
LOG_COUNTERS = "SlurmdDebug=debug"

# UCX looks for interfaces in sysfs, which shows the network namespace of whoever mounted it.
SHOW_OWN_INTERFACES = """
    mountpoint --quiet /sys/class/net && exit
    mkdir /tmp/sys && mount -t sysfs sysfs /tmp/sys &&
    mount --bind /tmp/sys/devices/virtual/net /sys/devices/virtual/net &&
    mount --bind /tmp/sys/class/net /sys/class/net && umount /tmp/sys && rmdir /tmp/sys"""


def module_of(cluster, transport):
    return f"{cluster.PREFIX}/lib/pmix_custom/transport_{transport}.so"


@pytest.fixture
def cluster_for(clusters):
    def get(transport, **fields):
        cluster = clusters(**fields)
        if not cluster.path(module_of(cluster, transport)).exists():
            pytest.skip(f"this build has no {transport} module")
        for host in cluster.hosts:
            cluster.root(SHOW_OWN_INTERFACES, host)
        return cluster
    return get


@pytest.fixture(params=LIBRARIES)
def transport(request):
    return request.param


def over(transport, **more):
    return {"SLURM_PMIX_TRANSPORT": transport, **ON_TCP, **more}


def counters(cluster):
    """Each node's transport, and the bytes that it sent and received."""
    cluster.await_idle()
    found = [re.findall(r"transport (\w+): sent (\d+) bytes, received (\d+) bytes", cluster.log(host))
             for host in cluster.hosts]
    return [(name, int(sent), int(received)) for ((name, sent, received),) in found]


def loaded_libraries(cluster, host):
    maps = (cluster.process(AGENT, host).proc / "maps").read_text()
    return [library for library in LIBRARIES.values() if f"/{library}.so" in maps]


def test_open_mpi(cluster_for, transport):
    cluster = cluster_for(transport, slurm_conf=LOG_COUNTERS)
    step = cluster.srun("-N4 --ntasks-per-node=2 mpi_hello", env=over(transport))
    check_hello(step, block(4, 2))
    for name, sent, received in counters(cluster):
        assert name == transport and sent > 0 and received > 0


def test_fence_data_takes_the_transport(cluster_for, transport):
    cluster = cluster_for(transport, slurm_conf=LOG_COUNTERS)
    step = start_paused(cluster, "-N4", 4, then=f"put=big/{2 * MIB} collect expect=big/{2 * MIB} {EXCHANGE}",
                        env=over(transport))
    assert loaded_libraries(cluster, "n2") == [LIBRARIES[transport]]
    cluster.release()
    check_done(step, 4)
    names, sent, received = zip(*counters(cluster))
    assert names == (transport,) * 4
    assert min(sent) >= 2 * MIB and min(received) >= 6 * MIB
    assert sum(sent) == sum(received)


def test_tcp_loads_neither_library(cluster):
    step = start_paused(cluster, "-N2", 2)
    assert loaded_libraries(cluster, "n1") == []
    cluster.release()
    check_done(step, 2)


def test_failures_are_named(cluster_for, transport):
    cluster = cluster_for(transport)
    cluster.srun("-N4 pmix_script init fence 2:raise=11 fence", env=over(transport)).fails_with("rank 2 on n3")
    cluster.await_idle()

    step = start_paused(cluster, "-N4", 4, then="repeat=100000000 fence sleep=20 end", env=over(transport))
    cluster.release()
    cluster.process(AGENT, "n3").signal(signal.SIGKILL)
    assert re.findall(r"\bn\d\b", step.fails_with())[0] == "n3"
    check_usable(cluster)


def test_fabric_that_falls_silent(cluster_for, transport):
    cluster = cluster_for(transport, private=True)
    step = start_paused(cluster, "-N4", 4, env=over(transport, SLURM_PMIX_SILENCE_TIMEOUT=2))
    cluster.firewall("n3", incoming="ip saddr != 10.77.0.1 meta l4proto tcp drop")
    cluster.release()
    step.fails_with("n3")


def test_fabric_that_comes_back(cluster_for, transport):
    cluster = cluster_for(transport, private=True)
    step = start_paused(cluster, "-N4", 4, env=over(transport))
    cluster.reset_links("n3", "not dst 10.77.0.1")
    cluster.release()
    check_done(step, 4)


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["tcp", "ofi"])  # UCX aborts on this; see mpi_pmix_custom(8).
def test_resets_while_the_links_are_being_made(cluster_for, transport):
    cluster, generator = cluster_for("ofi"), random.Random(1)
    # Not the connections of slurmd, of srun, or of the ranks. It prints those that it has reset.
    burst = "for _ in $(seq 30); do ss -HtK dst 10.77.0.0/24 and not dst 10.77.0.1; done"
    # libfabric can lose a frame in a reset and report nothing. The link must then time out before a notice is due.
    env = over(transport, SLURM_PMIX_SILENCE_TIMEOUT=10)
    for _ in range(150):
        step = cluster.start_srun(f"-N4 pmix_script init {EXCHANGE}", env=env)
        host = generator.choice(cluster.hosts)
        wait_until(lambda step=step, host=host: not step.running or cluster.root(burst, host), "the first reset")
        check_done(step, 4)
    assert sum(cluster.log(host).count(" broke: ") for host in cluster.hosts) >= 15


def test_site_tunes_the_library_and_reads_its_warnings(cluster_for):
    cluster = cluster_for("ucx", nodes=2, mpi_conf="PMIxTransportEnv=UCX_WARN_UNUSED_ENV_VARS=y;UCX_MISSPELT=1\n")
    step = cluster.srun("-N2 sh -c 'test -z \"$UCX_MISSPELT\" && pmix_script init fence finalize'", env=over("ucx"))
    step.ok()
    cluster.await_log("n1", "UCX_MISSPELT")


def test_port_range_and_network_are_honoured(cluster_for, transport):
    cluster = cluster_for(transport, private=True, flags="-2",
                          mpi_conf="PMIxNetwork=eth1\nPMIxPortRange=21000-21001\n")
    steps = [start_paused(cluster, "-N4", 4, env=over(transport)) for _ in range(2)]
    for host in cluster.hosts:
        assert sorted(listener.port for listener in cluster.sockets(AGENT, host)) == [21000, 21001]
        peers = {link.peer_address for link in cluster.sockets(AGENT, host, "established")} - {"10.77.0.1"}
        assert {address[:6] for address in peers} == {"10.88."}
    cluster.release()
    for step in steps:
        check_done(step, 4)


def test_steps_that_race_for_ports_all_start(cluster_for, transport):
    cluster = cluster_for(transport, private=True, nodes=2, mpi_conf="PMIxPortRange=21000-21003\n")
    script = f"-N2 pmix_script init fence say=ready await=go {EXCHANGE}"
    steps = [cluster.start_srun(script, env=over(transport)) for _ in range(4)]
    for step in steps:
        step.await_output("ready", 2)
    cluster.release()
    for step in steps:
        check_done(step, 2)


def test_port_that_is_taken_between_bind_and_listen(cluster_for):
    cluster = cluster_for("ofi", private=True, nodes=2, mpi_conf="PMIxPortRange=21000-21003\n")
    preload = cluster.install_library("lose_first_port")
    cluster.set_agents_variables("n2", f"LD_PRELOAD={preload}")
    check_done(cluster.srun(f"-N2 pmix_script init {EXCHANGE}", env=over("ofi")), 2)
    assert "lost a port" in cluster.log("n2")


def test_no_free_port(cluster_for, transport):
    cluster = cluster_for(transport, private=True, nodes=2, mpi_conf="PMIxPortRange=21000-21001\n")
    cluster.start("hold_ports.py go 21000 21001", host="n2").await_output("holding")
    step = cluster.srun("-N2 pmix_script init fence", env=over(transport))
    step.fails_with("n2", "no free port in 21000-21001", "PMIxPortRange")


def test_agent_loads_no_module_for_gpus(cluster_for):
    if not glob.glob("/usr/lib/*/ucx/libuct_rocm.so*"):
        pytest.skip("this UCX has no module for GPUs: contrib/test --debian 13")
    cluster = cluster_for("ucx")
    step = start_paused(cluster, "-N2", 2, env=over("ucx"))
    maps = (cluster.process(AGENT, "n2").proc / "maps").read_text()
    assert re.search("libuct_(ib|cma)", maps) and not re.findall("rocm|libhsa", maps)
    cluster.release()
    check_done(step, 2)


def test_stopped_agent_gives_the_fabric_back_when_its_tasks_end(cluster_for, transport):
    # Slurm runs the SPANK plugins' exit hooks, and its switch plugin's last call, before our fini().
    cluster = cluster_for(transport, private=True, nodes=2, files=(("plugstack.conf", ADDED_SPANK_PLUGINS),))
    cluster.add_spank_plugin("spank_hold_exit", f"{cluster.SHARED}/end")
    step = start_paused(cluster, "-N2", 2, then=f"{EXCHANGE} await=exit", env=over(transport))
    cluster.release()
    step.await_output("done", 2)
    cluster.process(AGENT, "n2").signal(signal.SIGSTOP)
    cluster.release("exit")
    cluster.await_log("n2", "the agent was stopped")
    wait_until(lambda: not cluster.sockets(AGENT, "n2"), "the fabric's port to close")
    assert cluster.processes("slurmstepd", "n2")
    cluster.release("end")
    assert step.wait().returncode == 0


def test_ipv6_only(cluster_for, transport):
    check_done(cluster_for(transport, flags="-6").srun(f"-N4 pmix_script init {EXCHANGE}", env=over(transport)), 4)


def test_stock_settings_choose_ucx(cluster_for):
    cluster = cluster_for("ucx", flags="-2", slurm_conf=LOG_COUNTERS,
                          mpi_conf="PMIxDirectConnUCX=yes\nPMIxNetDevicesUCX=eth1\nPMIxTlsUCX=tcp\n")
    step = start_paused(cluster, "-N4", 4)
    assert {link.peer_address[:6] for link in cluster.sockets(AGENT, "n2", "established")} == {"10.77.", "10.88."}
    cluster.release()
    check_done(step, 4)
    assert [name for name, _, _ in counters(cluster)] == ["ucx"] * 4


def test_stock_switch_for_a_device_that_no_node_has(cluster_for):
    env = {"SLURM_PMIX_DIRECT_CONN_UCX": "true", "UCX_NET_DEVICES": "mlx5_9:0"}
    cluster = cluster_for("ucx")
    step = cluster.srun(f"-N4 pmix_script init {EXCHANGE}", env=env)
    step.says("PMIxDirectConnUCX is ignored, and TCP is used")
    assert step.returncode == 0 and len(step.lines) == 4 and "mlx5_9:0" in step.stderr, step
    assert "locked memory" not in cluster.srun("-N1 true", env=env | over("ucx")).fails_with("mlx5_9:0")


@pytest.mark.parametrize("transport, variable", [
    ("ucx", "UCX_NET_DEVICES"), ("ucx", "UCX_TLS"), ("ofi", "FI_PROVIDER"),
])
def test_unusable_transport_fails_the_step(cluster_for, transport, variable):
    step = cluster_for(transport).srun("-N4 pmix_script init fence", env=over(transport, **{variable: "pigeon"}))
    step.fails_with(transport, "pigeon")


def test_module_that_one_node_cannot_load(cluster_for, transport):
    cluster = cluster_for(transport, private=True)
    cluster.root(f"mount --bind /etc/hosts {module_of(cluster, transport)}", "n2")
    cluster.srun("-N4 pmix_script init fence", env=over(transport)).fails_with("n2", module_of(cluster, transport))
    if transport == "ucx":
        # Under stock's switch the others reach n2 by TCP, whichever side dials.
        step = cluster.srun("-N4 pmix_script init put=key/10 fence fetch=key/10 fence finalize say=done",
                            env={"SLURM_PMIX_DIRECT_CONN_UCX": "true", **ON_TCP})
        step.says("PMIxDirectConnUCX is ignored, and TCP is used")
        assert step.returncode == 0 and len(step.lines) == 4, step


def test_nodes_that_disagree_are_named(clusters):
    cluster = clusters(private=True, nodes=2, mpi_conf="PMIxTransport=tcp\n")
    cluster.root(f"mount --bind {cluster.write('other.conf', 'PMIxTransport=relay')} /run/cluster/mpi.conf", "n2")
    slurmd = cluster.process("slurmd", "n2")
    slurmd.signal(signal.SIGTERM)
    wait_until(lambda: not cluster.processes("slurmd", "n2"), "the end of slurmd")
    cluster.root("slurmd", "n2")
    cluster.srun("-N2 pmix_script init fence").fails_with("PMIxTransport", "n1 has tcp", "n2 has relay")
