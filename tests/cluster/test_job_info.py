"""Every rank sees the job as Slurm laid it out."""

import os

import pytest

from harness import EXCHANGE, SRUN, block, check_done, check_hello


def check_view(step, hosts, node_names=None):
    """Checks what pmix_job printed, given each rank's true host."""
    records = step.ok().records()
    assert [record["real_host"] for record in records] == hosts
    used = sorted(set(hosts))
    for rank, record in enumerate(records):
        peers = [peer for peer, host in enumerate(hosts) if host == hosts[rank]]
        expected = {
            "rank": rank,
            "namespace": records[0]["namespace"],
            "size": len(hosts),
            "nodes": len(used),
            "apps": 1,
            "appnum": 0,
            "local_size": len(peers),
            "local_peers": ",".join(map(str, peers)),
            "local_rank": peers.index(rank),
            "node_rank": peers.index(rank),
            "hosts": [node_names[host] for host in hosts] if node_names else hosts,
        }
        assert {key: record[key] for key in expected} == expected
        assert min(record["max_procs"], record["universe"]) >= len(hosts)

        for peer, node_id in enumerate(record["node_ids"]):
            # Before version 5, libpmix may drop the id of another node on its way to the client.
            if node_id is not None or peer in peers or record["libpmix_major"] >= 5:
                assert node_id == used.index(hosts[peer]), record
    return records


LAYOUTS = {
    "block": ("-N2 --ntasks-per-node=3 -m block", "n1 n1 n1 n2 n2 n2"),
    "cyclic": ("-N3 --ntasks-per-node=2 -m cyclic", "n1 n2 n3 n1 n2 n3"),
    "plane": ("-N2 -n8 --ntasks-per-node=4 -m plane=2", "n1 n1 n2 n2 n1 n1 n2 n2"),
    "uneven": ("-N3 -n10 -m block", "n1 n1 n1 n1 n1 n1 n1 n1 n2 n3"),
    "uneven cyclic": ("-N3 -n7 --exclusive -m cyclic", "n1 n2 n3 n1 n2 n3 n1"),
    "one node": ("-w n3 -n3", "n3 n3 n3"),
    "no exported environment": ("-N2 --ntasks-per-node=2 --export=NONE", "n1 n1 n2 n2"),
}


@pytest.mark.parametrize("options, hosts", LAYOUTS.values(), ids=LAYOUTS)
def test_layout(cluster, options, hosts):
    check_view(cluster.srun(f"{options} $(which pmix_job)"), hosts.split())


@pytest.mark.parametrize("layout", ["cyclic", "plane", "no exported environment"])
def test_layout_under_mpi(cluster, layout):
    options, hosts = LAYOUTS[layout]
    # Open MPI 5 does not start without a home, whoever launches it.
    own_variables = "HOME=$HOME OMPI_MCA_btl_tcp_if_include=eth0"
    check_hello(cluster.srun(f"{options} /usr/bin/env {own_variables} $(which mpi_hello)"), hosts.split())


@pytest.mark.parametrize("program, check", [("pmix_job", check_view), ("mpi_hello", check_hello)])
def test_arbitrary_distribution(cluster, program, check):
    hosts = ["n1", "n4", "n2", "n4", "n1", "n4"]
    env = {"SLURM_HOSTFILE": cluster.write("hosts", "".join(f"{host}\n" for host in hosts))}
    check(cluster.srun(f"-n6 -m arbitrary {program}", env=env), hosts)


def test_step_too_large_to_describe_in_full(cluster):
    layout, hosts = "-N3 --ntasks-per-node=2 -m cyclic", ["n1", "n2", "n3"] * 2
    check_view(cluster.srun(f"{layout} pmix_job", env={"SLURM_PMIX_MAX_DESCRIBED_RANKS": 6}), hosts)

    env = {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 5, "SLURM_PMIX_STORE": "hash"}
    check_view(cluster.srun(f"{layout} pmix_job", env=env | {"SLURM_PMIX_STORE": "shared"}), hosts)
    check_hello(cluster.srun(f"{layout} mpi_hello", env=env), hosts)
    check_done(cluster.srun(f"{layout} pmix_script init {EXCHANGE}", env=env), 6)
    for rank, record in enumerate(cluster.srun(f"{layout} pmix_job", env=env).ok().records()):
        assert record["hosts"] == [host if host == hosts[rank] else None for host in hosts]
        assert (record["size"], record["nodes"], record["local_peers"]) == (6, 3, f"{rank % 3},{rank % 3 + 3}")


def test_step_that_starts_in_the_middle_of_its_allocation(cluster):
    check_view(cluster.salloc("-N4 --ntasks-per-node=2", f"{SRUN} -r2 -N2 -n4 pmix_job"), ["n3", "n3", "n4", "n4"])


@pytest.mark.parametrize("names", [
    "gpu08 gpu09 gpu10 gpu11",
    "r1c01.hpc7.example r1c02.hpc7.example r2c01.hpc7.example r2c02.hpc7.example",
], ids=["other than host names", "dots and digit groups"])
def test_node_names(clusters, names):
    cluster = clusters(flags=f"-N {','.join(names.split())}")
    node_names = dict(zip(cluster.hosts, names.split()))
    check_view(cluster.srun("-N4 --ntasks-per-node=2 pmix_job"), block(4, 2), node_names)
    check_hello(cluster.srun("-N4 --ntasks-per-node=2 mpi_hello"), block(4, 2))


def test_universe_size_of_a_step_that_fills_its_allocation(cluster):
    assert [record["universe"] for record in cluster.srun("-N2 -n6 pmix_job").ok().records()] == [6] * 6
    assert [record["universe"] for record in cluster.srun("-N2 -n6 mpi_hello").ok().records()] == [6] * 6


def test_temporary_directories_are_private_to_the_step(cluster):
    step = cluster.salloc("-N2", f"echo $SLURM_JOB_ID >job; {SRUN} pmix_job")
    expected = f"/tmp/spmix_appdir_{cluster.UID}_{int(cluster.run('cat job').stdout)}.0"
    for record in check_view(step, block(2)):
        assert record["tmpdir"]["path"] == expected
        assert record["nsdir"]["path"].startswith(expected)
        assert record["nsdir"]["usable"] and record["tmpdir"]["usable"]
        assert record["tmpdir"]["uid"] == cluster.UID
        assert record["tmpdir"]["mode"] & 0o007 == 0


def test_keys_that_the_standard_requires(cluster):
    keys = "pmix.lprocs/job pmix.wdir/job pmix.app.argv/job pmix.nspace/job pmix.srv.nspace/job pmix.srv.rank/job"
    script = "pmix_script init " + " ".join(f"1:show={key}" for key in [*keys.split(), "pmix.pdir/self"]) + " finalize"
    step = cluster.srun(f"-N2 --ntasks-per-node=2 -m cyclic --chdir=/usr {script}")
    procs, directory, command, namespace, server, server_rank, own = (each["answer"] for each in step.ok().records())
    name = namespace.removeprefix("slurm.pmix.").replace("@1", ".0")
    assert (procs, directory, command, server, server_rank) == ([1, 3], "/usr", script, f"pmix_custom.{name}", 1)
    assert own == f"/tmp/spmix_appdir_{cluster.UID}_{name}/1"


@pytest.mark.parametrize("nodes", [1, 2])
def test_hydras_keys_are_not_waited_for(cluster, nodes):
    """MPICH 4.2.1 asks in this way. Under stock, each get times out on one node, and hangs on two."""
    gets = "probe=PMI_hwloc_xmlfile/undefined probe=PMI_mpi_memory_alloc_kinds/undefined"
    step = cluster.srun(f"-N{nodes} -n2 pmix_script init {gets} finalize").ok()
    assert step.lines == ["0: not found"] * 2 + ["1: not found"] * 2


def test_oversubscribed_ranks_are_told_so(cluster):
    script = "sh -c 'pmix_script init 0:show=pmix.ndosub/job finalize; echo ${OMPI_MCA_mpi_oversubscribe-unset} >&2'"
    for ranks, answer, variable in ((1, None, "unset"), (os.cpu_count() + 1, True, "1")):
        step = cluster.srun(f"-N1 -n{ranks} --overcommit {script}")
        assert ([record["answer"] for record in step.records()], set(step.stderr.split())) == ([answer], {variable})


def test_a_required_directive_that_we_do_not_know_is_refused(cluster):
    step = cluster.srun("-N2 pmix_script init insist=pmix.collect insist=test.unheard.of finalize")
    assert step.ok().lines == ["0: not supported", "0: ok", "1: not supported", "1: ok"]
