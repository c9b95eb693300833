"""Fixtures for tests on a real Slurm cluster. As root:

    PMIX_CUSTOM_STAGE=STAGE /usr/bin/python3 -m pytest tests/cluster

STAGE is as for `contrib/cluster -i`. After every test, each cluster that it used must return to idle with no process
or file left. A failed test's clusters are replaced, so one failure doesn't cause the next.
"""

import fcntl
import os
from collections import Counter

import pytest

from harness import COMPANION, MPI_TYPE, Cluster, Config

STAGE = os.environ.get("PMIX_CUSTOM_STAGE")
USED_CLUSTERS = pytest.StashKey[list]()
PASSED = pytest.StashKey[bool]()


def pytest_configure():
    if os.geteuid() != 0:
        raise pytest.UsageError("the cluster tests need root, to create namespaces")
    if MPI_TYPE == "pmix_custom" and not STAGE:
        raise pytest.UsageError("set PMIX_CUSTOM_STAGE to the DESTDIR of `make install`; see contrib/cluster -h")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Workers take whole files. Those that wait or have many tests go first, so that none runs alone at the end.

    Files with crowded tests go last, since those wait until no other test runs.
    """
    sizes = Counter(item.path for item in items)
    crowded, waits = ({item.path for item in items if item.get_closest_marker(mark)} for mark in ("crowded", "waits"))
    items.sort(key=lambda item: (item.path in crowded, item.path not in waits, -sizes[item.path]))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.when == "call":
        item.stash[PASSED] = report.passed
        if report.failed:
            report.sections += [("cluster", cluster.report()) for cluster in item.stash.get(USED_CLUSTERS, [])]


def pytest_terminal_summary(terminalreporter):
    measured = [report for report in terminalreporter.getreports("passed") if report.user_properties]
    if measured:
        terminalreporter.section("measured, not judged")
    for report in measured:
        figures = " ".join(f"{name}={value}" for name, value in report.user_properties)
        terminalreporter.line(f"{figures}  {report.head_line}")


@pytest.fixture(autouse=True)
def machine(request):
    """This checkout's tests share the machine, but a crowded test would starve those with short timeouts."""
    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("crowded") else fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def stage():
    return STAGE and os.path.abspath(STAGE)


@pytest.fixture(scope="module")
def running_clusters():
    running = {}
    yield running
    for cluster in running.values():
        cluster.stop()


@pytest.fixture
def clusters(request, running_clusters, stage):
    """Gives a cluster for the fields of Config, such as clusters(nodes=2, mpi_conf="PMIxDebug=1").

    The tests of one file share equal clusters. A test that damages its cluster asks for private=True.
    """
    used = request.node.stash.setdefault(USED_CLUSTERS, [])

    def get(private=False, **fields):
        config = Config(**fields)
        cluster = None if private else running_clusters.get(config)
        cluster = cluster or Cluster(config, stage)
        if not private:
            running_clusters[config] = cluster
        if cluster not in used:
            cluster.reset()
            used.append(cluster)
        return cluster

    yield get

    shared = [cluster for cluster in used if cluster in running_clusters.values()]
    reusable = []
    try:
        if request.node.stash.get(PASSED, False):
            for cluster in shared:
                cluster.await_idle()
                reusable.append(cluster)
    finally:
        for cluster in used:
            if cluster not in reusable:
                cluster.stop()
                if cluster in shared:
                    del running_clusters[cluster.config]


@pytest.fixture
def cluster(clusters):
    """Four nodes, n1 to n4, of eight CPUs each, with default settings."""
    return clusters()


@pytest.fixture(params=[
    pytest.param({}, id="this kernel"),
    pytest.param({"kernel": "4.18", "files": COMPANION}, id="old kernel with the companion",
                 marks=pytest.mark.any_system),
    pytest.param({"kernel": "4.18"}, id="old kernel", marks=pytest.mark.any_system),
])
def cluster_on_each_kernel(request, clusters):
    """They differ in where a task's exit status comes from: the kernel, Slurm, or mostly nowhere."""
    return clusters(**request.param)
