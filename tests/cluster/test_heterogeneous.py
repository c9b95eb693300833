"""Steps of several programs form one world, in which MPI_APPNUM numbers the programs."""

import pytest

from harness import EXCHANGE, SRUN, check_done, check_hello


def check_apps(step, hosts, appnums):
    """Program number i must have been started as `mpi_hello app<i>`."""
    records = check_hello(step, hosts.split())
    assert [(record["tag"], record["appnum"]) for record in records] == [(f"app{i}", i) for i in appnums]


def test_two_components(cluster):
    step = cluster.srun("-w n1 -n2 mpi_hello app0 : -w n[2-3] -N2 -n2 mpi_hello app1")
    check_apps(step, "n1 n1 n2 n3", [0, 0, 1, 1])


def test_component_0_on_the_last_node(cluster):
    step = cluster.srun("-w n4 -n2 mpi_hello app0 : -w n[1-2] -N2 -n2 mpi_hello app1 : -w n3 -n1 mpi_hello app2")
    check_apps(step, "n4 n4 n1 n2 n3", [0, 0, 1, 1, 2])


def test_inside_an_ordinary_allocation(cluster):
    step = cluster.salloc("-N3 --exclusive", f"{SRUN} -w n3 -N1 -n2 mpi_hello app0 : -w n[1-2] -N2 -n2 mpi_hello app1")
    check_apps(step, "n3 n3 n1 n2", [0, 0, 1, 1])


THREE_GROUPS = "-w n3 -n2 : -w n1 -n1 : -w n2 -n2"


def test_het_group_chooses_components(cluster):
    step = cluster.salloc(THREE_GROUPS, f"{SRUN} --het-group=0 mpi_hello app0 : --het-group=2 mpi_hello app1")
    check_apps(step, "n3 n3 n2 n2", [0, 0, 1, 1])


def test_het_group_with_one_component(cluster):
    check_apps(cluster.salloc(THREE_GROUPS, f"{SRUN} --het-group=2 mpi_hello app0"), "n2 n2", [0, 0])


def test_het_group_with_one_program_on_two_components(cluster):
    records = check_hello(cluster.salloc(THREE_GROUPS, f"{SRUN} --het-group=1,2 mpi_hello"), ["n1", "n2", "n2"])
    assert [record["appnum"] for record in records] == [0, 1, 1]


def test_pmix_view_of_components(cluster):
    script = (f"{SRUN} -w n3 -N1 -n1 pmix_job : -w n1 -N1 -n2 pmix_job >view; "
              f"{SRUN} -w n3 -N1 -n1 pmix_script init {EXCHANGE} : -w n1 -N1 -n2 pmix_script init {EXCHANGE}")
    check_done(cluster.salloc("-N3 --exclusive", script), 3)
    keys = ("size", "apps", "appnum", "local_peers", "local_rank", "hosts")
    assert [tuple(record[key] for key in keys) for record in cluster.run("cat view").records()] == [
        (3, 2, 0, "0", 0, ["n3", "n1", "n1"]),
        (3, 2, 1, "1,2", 0, ["n3", "n1", "n1"]),
        (3, 2, 1, "1,2", 1, ["n3", "n1", "n1"]),
    ]


def test_failure_in_one_component_ends_all(cluster):
    program = "pmix_script init fence 2:raise=11 hang"
    step = cluster.srun(f"-w n4 -n2 {program} : -w n[1-2] -N2 -n2 {program}")
    step.fails_with("rank 2 on n1")


@pytest.mark.parametrize("lines, appnums", [
    ("0 mpi_hello app0\n1-3 mpi_hello app1\n", [0, 1, 1, 1]),
    ("# comment\n\n1,3  mpi_hello app0\n2 mpi_hello app1\n* mpi_hello app2\n", [2, 0, 1, 0]),
], ids=["ranges", "lists, comments and the rest"])
def test_multi_prog(cluster, lines, appnums):
    step = cluster.srun(f"-N2 --ntasks-per-node=2 --multi-prog {cluster.write('programs.conf', lines)}")
    check_apps(step, "n1 n1 n2 n2", appnums)


@pytest.mark.parametrize("options", ["--multi-prog -t 5 programs.conf", "--multi -J name programs.conf extra"])
def test_multi_prog_among_other_options(cluster, options):
    cluster.write("programs.conf", "0 mpi_hello app0\n1 mpi_hello app1\n")
    check_apps(cluster.srun(f"-N2 {options}"), "n1 n2", [0, 1])


def test_multi_prog_as_an_argument_of_the_program_is_not_ours(cluster):
    cluster.write("programs.conf", "0 mpi_hello app0\n1 mpi_hello app1\n")
    check_apps(cluster.srun("-N2 mpi_hello app0 --multi-prog programs.conf"), "n1 n2", [0, 0])
