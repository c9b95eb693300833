"""Port ranges, firewalls, several networks, IPv6, dynamic nodes and the relay."""

import pytest

from harness import AGENT, EXCHANGE, block, check_done, check_hello, check_usable, start_paused

pytestmark = pytest.mark.any_system

SLURMD_PORT = 6818
MIB = 1 << 20


def only_open(cluster, host, ports):
    cluster.firewall(host, incoming=f"tcp flags & (syn | ack) == syn tcp dport != {{ {ports} }} drop")


def peer_addresses(cluster):
    """Where the agents' links to each other lead."""
    links = [link for host in cluster.hosts for link in cluster.sockets(AGENT, host, "established")]
    return {link.peer_address for link in links} - {"10.77.0.1", "fd77::1"}


@pytest.mark.parametrize("config, on_nodes, on_head", [
    ({"mpi_conf": "PMIxPortRange=21000-21009\n"}, (21000, 21009), None),
    ({"slurm_conf": "SrunPortRange=22000-22019"}, (22000, 22019), (22000, 22019)),
    ({"mpi_conf": "PMIxPortRange=21000-21009\n", "slurm_conf": "SrunPortRange=22000-22019"},
     (21000, 21009), (22000, 22019)),
], ids=["PMIxPortRange", "SrunPortRange", "both"])
def test_firewall_that_opens_only_the_configured_ports(clusters, config, on_nodes, on_head):
    cluster = clusters(private=True, **config)
    for host in cluster.hosts:
        only_open(cluster, host, "{}, {}-{}".format(SLURMD_PORT, *on_nodes))
    if on_head:
        only_open(cluster, "head", "6817, {}-{}".format(*on_head))

    steps = [start_paused(cluster, "-N4", 4) for _ in range(2)]
    for host in cluster.hosts:
        ports = {listener.port for listener in cluster.sockets(AGENT, host)}
        assert len(ports) == 2 and on_nodes[0] <= min(ports) and max(ports) <= on_nodes[1]
    if not on_head:
        assert sum(on_nodes[0] <= listener.port <= on_nodes[1] for listener in cluster.sockets("srun", "head")) == 2
    cluster.release()
    for step in steps:
        check_done(step, 4)


def test_firewall_between_nodes_is_explained(clusters):
    cluster = clusters(private=True)
    for host in cluster.hosts:
        cluster.firewall(host, incoming=f"tcp flags & (syn | ack) == syn tcp dport != {SLURMD_PORT} reject")
    step = cluster.srun(f"-N4 pmix_script init {EXCHANGE}", env={"SLURM_PMIX_SILENCE_TIMEOUT": 2})
    step.fails_with("PMIxPortRange")


@pytest.mark.parametrize("mpi_conf, env, size", [
    ("PMIxDirectConn=no\n", {}, MIB),
    ("PMIxTransport=relay\n", {}, 1000),
    ("", {"SLURM_PMIX_DIRECT_CONN": "false"}, 1000),
    ("", {"SLURM_PMIX_TRANSPORT": "relay"}, 1000),
], ids=["PMIxDirectConn", "PMIxTransport", "SLURM_PMIX_DIRECT_CONN", "SLURM_PMIX_TRANSPORT"])
def test_relay_needs_no_open_port(clusters, mpi_conf, env, size):
    cluster = clusters(private=True, mpi_conf=mpi_conf)
    for host in cluster.hosts:
        only_open(cluster, host, SLURMD_PORT)
    step = start_paused(cluster, "-N4", 8, then=f"put=big/{size} collect expect=big/{size} {EXCHANGE}", env=env)
    assert [cluster.sockets(AGENT, host) for host in cluster.hosts] == [[]] * 4
    assert peer_addresses(cluster) == set()
    cluster.release()
    check_done(step, 8)


def test_relay_carries_open_mpi_and_reports_failures(cluster):
    env = {"SLURM_PMIX_TRANSPORT": "relay"}
    check_hello(cluster.srun("-N4 --ntasks-per-node=2 mpi_hello", env=env), block(4, 2))
    cluster.srun("-N4 pmix_script init fence 2:raise=11 fence", env=env).fails_with("rank 2 on n3")


@pytest.mark.parametrize("setting, prefix", [
    ("", "10.77."), ("PMIxNetwork=10.88.0.0/16", "10.88."), ("PMIxNetwork=eth1", "10.88."),
    ("PMIxNetwork=ib7,10.88.0.0/24", "10.88."),
])
def test_multi_homed_nodes_use_the_chosen_network(clusters, setting, prefix):
    cluster = clusters(flags="-2", mpi_conf=f"{setting}\n")
    step = start_paused(cluster, "-N4", 4)
    assert {address[:len(prefix)] for address in peer_addresses(cluster)} == {prefix}
    cluster.release()
    check_done(step, 4)


@pytest.mark.parametrize("dead, prefix", [("eth0", "10.88."), ("eth1", "10.77.")])
def test_multi_homed_nodes_with_one_address_unroutable(clusters, dead, prefix):
    cluster = clusters(private=True, flags="-2")
    for host in cluster.hosts:
        cluster.firewall(host, incoming=f"iif {dead} ip saddr != 10.77.0.1 drop")
    step = start_paused(cluster, "-N4", 4, then="finalize say=done")
    assert {address[:len(prefix)] for address in peer_addresses(cluster)} == {prefix}
    cluster.release()
    check_done(step, 4)


def test_network_that_a_node_lacks(clusters):
    cluster = clusters(private=True, flags="-2", mpi_conf="PMIxNetwork=10.88.0.0/16\n")
    cluster.root("ip address flush dev eth1", "n3")
    cluster.srun(f"-N4 pmix_script init {EXCHANGE}").fails_with("n3", "PMIxNetwork", "10.88.0.0/16")


def test_ipv6_only(clusters):
    cluster = clusters(flags="-6")
    step = start_paused(cluster, "-N4", 8)
    assert {address[:6] for address in peer_addresses(cluster)} == {"fd77::"}
    cluster.release()
    check_done(step, 8)


def test_dynamic_nodes(clusters):
    cluster = clusters(flags="-Z")
    check_usable(cluster)
    records = cluster.srun("-N4 pmix_job").ok().records()
    hosts = [record["real_host"] for record in records]
    assert sorted(hosts) == cluster.hosts
    assert [record["hosts"] for record in records] == [hosts] * 4
