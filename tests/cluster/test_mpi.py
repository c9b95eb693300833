"""Real MPI, OpenSHMEM and libpmix programs start, communicate and finish."""

import re

import pytest

from harness import EXCHANGE, SRUN, block, check_done, check_hello


@pytest.mark.parametrize("nodes, ranks_per_node", [(1, 1), (1, 4), (2, 1), (4, 2)])
def test_open_mpi(cluster, nodes, ranks_per_node):
    step = cluster.srun(f"-N{nodes} --ntasks-per-node={ranks_per_node} mpi_hello")
    check_hello(step, block(nodes, ranks_per_node))


def test_open_mpi_with_asynchronous_modex(cluster):
    env = {"OMPI_MCA_pmix_base_async_modex": 1, "OMPI_MCA_pmix_base_collect_data": 0,
           "OMPI_MCA_mpi_add_procs_cutoff": 0, "OMPI_MCA_async_mpi_init": 1}
    check_hello(cluster.srun("-N4 --ntasks-per-node=2 mpi_hello", env=env), block(4, 2))


def test_mpi4py(cluster):
    records = cluster.srun("-N2 --ntasks-per-node=2 mpi4py_gather.py").ok().records()
    assert records == [{"rank": rank, "hosts": block(2, 2)} for rank in range(4)]


def test_openshmem(cluster):
    # Debian 12's OpenSHMEM crashes in its memory patcher under any launcher.
    records = cluster.srun("-N2 --ntasks-per-node=2 shmem_ring", env={"OMPI_MCA_memory": "^patcher"}).ok().records()
    assert records == [{"rank": rank, "size": 4, "left": (rank - 1) % 4} for rank in range(4)]


def test_plain_libpmix_client(cluster):
    check_done(cluster.srun(f"-N4 -n8 pmix_script init {EXCHANGE}"), 8)


def test_client_can_initialize_again_after_finalizing(cluster):
    client = "pmix_script init fence finalize"
    check_done(cluster.srun(f"-N2 -n4 sh -c '{client} && {client} say=done'"), 4)


def test_step_in_a_batch_job(cluster):
    script = cluster.write("job.sh", f"#!/bin/sh\n{SRUN} mpi_hello\n")
    cluster.run(f"sbatch --quiet -N2 --ntasks-per-node=2 --output=out --error=err {script}").ok()
    cluster.await_idle()
    check_hello(cluster.run("cat out; cat err >&2"), block(2, 2))


def test_open_mpi_gets_one_transport_key_per_step(cluster):
    show = f"{SRUN} printenv OMPI_MCA_orte_precondition_transports"
    keys = [line.text for line in cluster.salloc("-N2 -n4", f"{show}; {show}").ok().out]
    assert keys == [keys[0]] * 4 + [keys[-1]] * 4
    assert keys[0] != keys[-1]
    assert all(re.fullmatch("[0-9a-f]{16}-[0-9a-f]{16}", key) for key in keys)
