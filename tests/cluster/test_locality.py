"""With task/affinity on this machine's real cores, ranks learn what they would learn from mpirun."""

import os

import pytest

from harness import SRUN, block, check_hello
from harness.needs import OPEN_MPI_MAJOR

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")

LEVELS = ("node", "socket", "core", "hwthread")
RANKFILE = ("--rankfile ranks" if OPEN_MPI_MAJOR < 5 else
            "--map-by rankfile:file=ranks:oversubscribe --bind-to core:overload-allowed")


@pytest.fixture
def cluster(clusters):
    return clusters(nodes=2, cpus="real", slurm_conf="TaskPlugin=task/affinity")


def bound_to(cpu_lists):
    masks = ",".join(hex(sum(1 << cpu for cpu in cpus)) for cpus in cpu_lists)
    return f"-N2 --exclusive --ntasks-per-node={len(cpu_lists)} --cpu-bind=quiet,mask_cpu:{masks}"


@pytest.mark.parametrize("cores", [(0, 1), (1, 0), (0, 0), None], ids=["apart", "reversed", "together", "unbound"])
def test_comm_split_type_agrees_with_mpirun(cluster, cores):
    cluster.write("ranks", "".join(f"rank {rank}=head slot={core}\n" for rank, core in enumerate(cores or ())))
    binding = RANKFILE if cores else "--bind-to none"
    mpirun = cluster.run(f"unset OMPI_MCA_btl_tcp_if_include; TMPDIR=$PWD mpirun.openmpi -n 2 {binding} mpi_hello")
    oracle = check_hello(mpirun, ["head"] * 2)

    records = check_hello(cluster.srun(f"{bound_to([record['cpus'] for record in oracle])} mpi_hello"), block(2, 2))
    for record in records:
        first_on_node = record["rank"] // 2 * 2
        twin = oracle[record["rank"] % 2]
        assert record["cpus"] == twin["cpus"]
        assert {level: record[level] for level in LEVELS} == {
            level: [first_on_node + rank for rank in twin[level]] for level in LEVELS}


def test_cpuset_and_locality_strings(cluster):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    records = cluster.srun(f"{bound_to([[second], [first]])} pmix_job").ok().records()
    assert [record["cpuset"] for record in records] == [f"hwloc:{second}", f"hwloc:{first}"] * 2
    for here in (records[:2], records[2:]):
        localities = [[record["localities"][peer["rank"]] for peer in here] for record in here]
        assert localities[0] == localities[1]
        assert all(":HT" in locality for locality in localities[0])
        assert localities[0][0] != localities[0][1]


def test_connected_steps_know_each_others_binding(cluster):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    srun = f"{SRUN} --overlap --cpu-bind=quiet,map_cpu:{first},{second} mpi_merge"
    job = cluster.salloc("-N1 -n2 --exclusive", f"{srun} accept & {srun} connect; wait $!")
    assert [record["thread"] for record in job.ok().records()] == [[0, 2], [1, 3]] * 2
