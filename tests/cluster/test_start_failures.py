"""An agent that can't start fails the step with one message that names the node and the cause."""

import contextlib

import pytest

from harness import Cluster, check_usable

AGENT_PATH = f"{Cluster.PREFIX}/libexec/pmix_custom/pmix-custom-agent"
STEP = "-N4 -n8 pmix_script init fence finalize say=done"


@contextlib.contextmanager
def mounted(cluster, hosts, source, target):
    for host in hosts:
        cluster.root(f"mount {source} {target}", host)
    yield
    for host in hosts:
        cluster.root(f"umount --lazy {target}", host)


def check_refused(cluster, record_delays, *fragments, env=None):
    step = cluster.srun(STEP, env=env)
    step.fails_with(*fragments)
    assert "done" not in step.stdout
    record_delays(step, step.started)


@pytest.mark.parametrize("hosts", [["n3"], ["n1", "n2", "n3", "n4"]], ids=["one node", "all nodes"])
def test_missing_binary(cluster, record_delays, hosts):
    named = hosts if len(hosts) == 1 else []
    with mounted(cluster, hosts, "-t tmpfs tmpfs", f"$(dirname {AGENT_PATH})"):
        check_refused(cluster, record_delays, *named, AGENT_PATH, "No such file or directory")
    check_usable(cluster)


def test_missing_library(cluster, record_delays):
    library = cluster.root(f"ldd {AGENT_PATH} | awk '/libpmix/ {{print $3}}'").strip()
    with mounted(cluster, ["n3"], "--bind /dev/null", library):
        check_refused(cluster, record_delays, "n3", "libpmix")
    check_usable(cluster)


def test_read_only_temporary_directory(cluster, record_delays):
    with mounted(cluster, ["n3"], "-t tmpfs -o ro tmpfs", "/tmp"):
        check_refused(cluster, record_delays, "n3", "/tmp", "Read-only file system")
    check_usable(cluster)


@pytest.mark.parametrize("directory, cause", [("/proc/absent", "No such file"), ("/usr", "Permission denied")])
def test_unusable_temporary_directory_of_the_job(cluster, record_delays, directory, cause):
    check_refused(cluster, record_delays, directory, cause, "SLURM_PMIX_TMPDIR", env={"SLURM_PMIX_TMPDIR": directory})


@pytest.mark.parametrize("host, named", [("n3", "n3"), ("head", "srun")])
def test_no_free_port(clusters, record_delays, host, named):
    cluster = clusters(mpi_conf="PMIxPortRange=21000-21001\n")
    holder = cluster.start("hold_ports.py go 21000 21001", host=host)
    holder.await_output("holding")
    check_refused(cluster, record_delays, named, "PMIxPortRange", "21000-21001")
    cluster.release()
    holder.ok()
    check_usable(cluster)
