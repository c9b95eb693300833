"""The agent works under each way that Slurm tracks and confines a job."""

import time
from pathlib import Path

import pytest

from harness import AGENT, KEEPER, Cluster, block, check_done, check_hello, check_usable, start_paused
from harness.needs import needs_cgroups

pytestmark = pytest.mark.any_system

CGROUP = {"flags": "-g"}
TMPFS = {"flags": "-g", "slurm_conf": "JobContainerType=job_container/tmpfs\nPrologFlags=Contain"}
NAMESPACES = {"flags": "-g", "slurm_conf": "NamespaceType=namespace/linux\nPrologFlags=Contain", "files": (
    ("namespace.yaml", f"defaults:\n  auto_base_path: true\n  base_path: {Cluster.SPOOL}/namespaces\n"),)}


@pytest.fixture(params=[pytest.param({}, id="linuxproc"), pytest.param(CGROUP, id="cgroup", marks=needs_cgroups),
                        pytest.param(TMPFS, id="job_container", marks=needs_cgroups),
                        pytest.param(NAMESPACES, id="namespace", marks=needs_cgroups)])
def cluster(request, clusters):
    if request.param is NAMESPACES and not Path(clusters().plugin_directories()[-1], "namespace_linux.so").exists():
        pytest.skip("Slurm has namespace/linux from 25.11")
    return clusters(**request.param)


def test_open_mpi(cluster):
    check_hello(cluster.srun("-N4 --ntasks-per-node=2 mpi_hello"), block(4, 2))


def test_tasks_see_their_directories(cluster):
    records = cluster.srun("-N2 -n4 pmix_job").ok().records()
    assert [(record["tmpdir"]["usable"], record["nsdir"]["usable"]) for record in records] == [(True, True)] * 4


def test_slurm_has_no_process_of_ours_to_wait_for(cluster, record_property):
    # Slurm sleeps for 1, 2, 4... s while a tracked process is left, and ours last until after that wait.
    step = start_paused(cluster, "-N2", 2)
    tracked = {line.split()[0] for line in cluster.root("scontrol listpids", "n2").splitlines()}
    assert str(cluster.process("pmix_script", "n2").inner_pid) in tracked
    assert not tracked & {str(cluster.process(name, "n2").inner_pid) for name in (AGENT, KEEPER)}
    cluster.release()
    check_done(step, 2)
    cluster.await_idle()
    record_property("teardown_s", f"{time.monotonic() - step.out[-1].time:.2f}")


def test_failure(cluster):
    step = cluster.srun("-N4 pmix_script init fence 2:say=fault 2:raise=11 fence")
    step.fails_with("rank 2 on n3")
    assert "fault" in step.stdout
    check_usable(cluster)


def test_scancel(cluster):
    step = start_paused(cluster, "-N4", 4)
    cluster.run(f"scancel {cluster.job_id()}").ok()
    assert step.wait().returncode != 0
    check_usable(cluster)
