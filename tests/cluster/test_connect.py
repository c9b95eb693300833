"""MPI_Comm_connect, MPI_Comm_accept and MPI_Comm_join, within a step and between steps."""

import pytest

from harness import SRUN


def heard(step):
    return [record["heard"] for record in step.ok().records()]


def test_two_halves_of_a_step(cluster):
    lower, upper = ([["halves", rank, f"n{rank + 1}"] for rank in ranks] for ranks in ((0, 1), (2, 3)))
    assert heard(cluster.srun("-N4 mpi4py_connect.py halves")) == [upper, upper, lower, lower]


def test_join(cluster):
    assert heard(cluster.srun("-N2 mpi4py_connect.py join")) == [[["join", 1, "n2"]], [["join", 0, "n1"]]]


@pytest.mark.parametrize("client_hosts", [("n3", "n4"), ("n2", "n3")], ids=["separate nodes", "one node shared"])
def test_two_steps_of_a_job(cluster, client_hosts):
    srun = f"{SRUN} --overlap -N2 -n2"
    cluster.salloc("-N4 --exclusive", f"{srun} -w n1,n2 mpi4py_connect.py server >server & "
                   f"{srun} -w {','.join(client_hosts)} mpi4py_connect.py client >client; wait $!").ok()
    assert heard(cluster.run("cat server")) == [[["client", rank, host] for rank, host in enumerate(client_hosts)]] * 2
    assert heard(cluster.run("cat client")) == [[["server", 0, "n1"], ["server", 1, "n2"]]] * 2


def test_clients_in_the_format_of_libpmix_3(cluster):
    """Without the newer addresses, the system's libpmix packs as the one in Open MPI 4.1's own builds does."""
    srun = f"{SRUN} --overlap -N1 -n1"
    old = "env -u PMIX_SERVER_URI41 -u PMIX_SERVER_URI4 mpi_merge"
    job = cluster.salloc("-N2 --exclusive", f"{srun} -w n1 {old} accept & {srun} -w n2 {old} connect; wait $!")
    assert [record["node"] for record in job.ok().records()] == [[0], [1]]


def test_two_jobs_are_told_that_they_cannot_connect(cluster):
    server = cluster.start_srun("-w n1 -N1 mpi_merge accept")
    cluster.srun("-w n2 -N1 mpi_merge connect").fails_with("rank 0 on n2", "jobs can't connect")
    cluster.run("scancel --user=mpiuser").ok()
    server.wait()
