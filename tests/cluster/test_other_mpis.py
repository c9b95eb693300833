"""MPIs that bring a libpmix or a PMI client of their own, as those in vendors' images do.

$PMIX_CUSTOM_OTHER_MPIS names a directory with the prefixes openmpi4, openmpi5 and mpich5; see doc/dev/contributing.md.
"""

import os
import subprocess
from pathlib import Path

import pytest

from harness import SRUN
from harness.needs import LIBPMIX_MAJOR, OPEN_MPI_MAJOR
from harness.programs import FLAGS, SOURCES

pytestmark = pytest.mark.slow

STORES = pytest.mark.parametrize("env", [{}, {"SLURM_PMIX_STORE": "hash"}, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}],
                                 ids=["default", "hash", "as if large"])


@pytest.fixture
def cluster(clusters):
    return clusters(nodes=3, slurm_conf="KillWait=1")


def prefix_of(mpi):
    prefix = Path(os.environ.get("PMIX_CUSTOM_OTHER_MPIS", "/nonexistent"), mpi)
    if not (prefix / "include/mpi.h").exists():
        pytest.skip(f"needs $PMIX_CUSTOM_OTHER_MPIS/{mpi}; see doc/dev/contributing.md")
    return prefix


def built(cluster, mpi, source):
    prefix = prefix_of(mpi)
    program = f"{cluster.SHARED}/{mpi}-program"
    subprocess.run(["cc", *FLAGS.split(), f"-I{prefix}/include", SOURCES / source, "-o", cluster.path(program),
                    f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi"], check=True)
    return program


@STORES
@pytest.mark.parametrize("mpi", ["openmpi4", "openmpi5"])
def test_spawn(cluster, mpi, env):
    program = built(cluster, mpi, "mpi_merge.c")
    job = cluster.salloc("-N2 --ntasks-per-node=3", f"{SRUN} -N1 -n2 {program} spawn 3", env=env)
    assert [(record["node"], record["sum"]) for record in job.ok().records()] == [
        ([0, 1, 2], 6), ([0, 1, 2], 4), ([0, 1, 2], 6), ([3, 4], 4), ([3, 4], 6)]


@STORES
def test_connect_with_libpmix_3(cluster, env):
    program, srun = built(cluster, "openmpi4", "mpi_merge.c"), f"{SRUN} --overlap -N2 -n2"
    job = cluster.salloc("-N3 --exclusive", f"{srun} -w n1,n2 {program} accept & "
                         f"{srun} -w n2,n3 {program} connect; wait $!", env=env)
    assert [record["node"] for record in job.ok().records()] == [[0], [1, 2], [1, 2], [3]]


@pytest.mark.skipif(OPEN_MPI_MAJOR != 4, reason="needs an mpi4py that was built with Open MPI 4")
def test_pool_executor_with_libpmix_3(cluster):
    env = {"LD_PRELOAD": f"{prefix_of('openmpi4')}/lib/libmpi.so.40"}
    job = cluster.salloc("-N2 --ntasks-per-node=2", f"{SRUN} -N1 -n1 mpi4py_pool.py", env=env)
    (record,) = job.ok().records()
    assert (record["squares"], record["workers"]) == ([number * number for number in range(10)], 3)


def test_values_on_demand_with_libpmix_3_get_a_line(cluster):
    env = {"SLURM_PMIX_STORE": "hash", "OMPI_MCA_pmix_base_async_modex": 1, "OMPI_MCA_pmix_base_collect_data": 0}
    step = cluster.srun(f"-N2 {built(cluster, 'openmpi4', 'mpi_script.c')} hello", env=env)
    assert step.returncode != 0 and "the program has libpmix 3.2" in step.stderr, step


def test_sessions_of_open_mpi_5_work_or_both_releases_are_named(cluster):
    step = cluster.srun(f"-N2 {built(cluster, 'openmpi5', 'mpi_sessions.c')} 1")
    if LIBPMIX_MAJOR == 5:
        assert step.ok().lines == ["rank 0 of 2", "rank 1 of 2"]
    else:
        assert f"and the agent has {LIBPMIX_MAJOR}." in step.fails_with("the program has libpmix 5", "MPI Sessions")


def test_mpich_opens_a_session_after_closing_one(cluster):
    step = cluster.srun(f"-N2 {built(cluster, 'mpich5', 'mpi_sessions.c')} 3",
                        env={"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"})
    assert step.ok().lines == ["rank 0 of 2"] * 3 + ["rank 1 of 2"] * 3
