"""An agent that can't start fails the step with one message that names the node and the cause."""

import contextlib

import pytest

from harness import check_usable
from harness.cluster import ADDED_SPANK_PLUGINS

STEP = "-N4 -n8 pmix_script init fence finalize say=done"


@contextlib.contextmanager
def mounted(cluster, hosts, source, target):
    for host in hosts:
        cluster.root(f"mount {source} {target}", host)
    yield
    for host in hosts:
        cluster.root(f"umount --lazy {target}", host)


def check_refused(cluster, *fragments, env=None):
    step = cluster.srun(STEP, env=env)
    step.fails_with(*fragments)
    assert "done" not in step.stdout


@pytest.mark.parametrize("hosts", [["n3"], ["n1", "n2", "n3", "n4"]], ids=["one node", "all nodes"])
def test_missing_binary(cluster, hosts):
    named = hosts if len(hosts) == 1 else []
    with mounted(cluster, hosts, "-t tmpfs tmpfs", f"$(dirname {cluster.AGENT_PATH})"):
        check_refused(cluster, *named, cluster.KEEPER_PATH, "No such file or directory")
    check_usable(cluster)


@pytest.mark.any_system
def test_agent_that_cannot_be_run(cluster):
    with mounted(cluster, ["n3"], "--bind /dev/null", cluster.AGENT_PATH):
        check_refused(cluster, "n3", cluster.AGENT_PATH, "Permission denied")
    check_usable(cluster)


def test_missing_library(cluster):
    library = cluster.agents_libpmix()
    with mounted(cluster, ["n3"], "--bind /dev/null", library):
        check_refused(cluster, "n3", "libpmix")
    check_usable(cluster)


@pytest.mark.any_system
def test_read_only_temporary_directory(cluster):
    with mounted(cluster, ["n3"], "-t tmpfs -o ro tmpfs", "/tmp"):
        check_refused(cluster, "n3", "/tmp", "Read-only file system")
    check_usable(cluster)


@pytest.mark.parametrize("directory, cause", [("/proc/absent", "No such file"), ("/usr", "Permission denied")])
def test_unusable_temporary_directory_of_the_job(cluster, directory, cause):
    check_refused(cluster, directory, cause, "SLURM_PMIX_TMPDIR", env={"SLURM_PMIX_TMPDIR": directory})


@pytest.mark.any_system
def test_step_that_fails_at_once_does_not_take_its_keeper_along(clusters):
    cluster = clusters(private=True, nodes=1)
    cluster.wrap(cluster.KEEPER_PATH, "n1", f"LD_PRELOAD={cluster.install_library('slow_exit')}")
    cluster.srun("true", env={"SLURM_PMIX_TMPDIR": "/usr"}).fails_with("Permission denied")
    cluster.await_idle()


@pytest.mark.any_system
@pytest.mark.parametrize("host, named", [("n3", "n3"), ("head", "srun")])
def test_no_free_port(clusters, host, named):
    cluster = clusters(mpi_conf="PMIxPortRange=21000-21001\n")
    holder = cluster.start("hold_ports.py go 21000 21001", host=host)
    holder.await_output("holding")
    check_refused(cluster, named, "PMIxPortRange", "21000-21001")
    cluster.release()
    holder.ok()
    check_usable(cluster)


def test_output_that_one_node_cannot_open(cluster):
    cluster.run("mkdir 0 1 3 && touch 2").ok()  # Later releases of Slurm make a directory that is missing.
    step = cluster.srun("-N4 --output=%t/out pmix_script init fence")
    step.fails_with("rank 2 on n3 never started", "MPI_Init")


@pytest.mark.parametrize("companion", ["", "required spank_pmix_custom.so"], ids=["alone", "with the companion"])
@pytest.mark.parametrize("options, culprit", [("-N4", "rank 3 on n4"), ("-N2 -n4", "rank 3 on n2")])
def test_task_that_a_spank_plugin_fails(clusters, companion, options, culprit):
    cluster = clusters(files=(("plugstack.conf", f"{ADDED_SPANK_PLUGINS}{companion}\n"),))
    cluster.add_spank_plugin("spank_fail_task")
    step = cluster.srun(f"{options} pmix_script init fence", env={"FAIL_TASK": 3})
    step.fails_with(f"{culprit} never started")
