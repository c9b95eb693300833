"""MPI_Comm_spawn starts a new step inside the allocation."""

import json
import shlex
import signal

import pytest

from harness import SRUN, check_usable
from harness.needs import OPEN_MPI_MAJOR

# Six CPUs, of which the parents take both of n1's.
ALLOCATION = "-N3 --ntasks-per-node=2"


def start(cluster, *programs, parents=2, env=None):
    spawn = f"mpi4py_spawn.py {shlex.quote(json.dumps(programs))}"
    return cluster.start_salloc(ALLOCATION, f"{SRUN} -N1 -n{parents} -w n1 {spawn}", env=env)


def children_of(job, *keys):
    (record,) = job.ok().records()
    assert record["universe"] == 6
    return [tuple(child[key] for key in keys) for child in record["children"]]


@pytest.mark.parametrize("env", [{}, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}], ids=["small", "as if large"])
def test_children_form_a_world_on_the_free_cpus(cluster, env):
    assert children_of(start(cluster, {"count": 4}, env=env), "rank", "size", "host", "step") == [
        (0, 4, "n2", "1"), (1, 4, "n2", "1"), (2, 4, "n3", "1"), (3, 4, "n3", "1")]


def test_spawn_from_a_step_that_fills_its_allocation(cluster):
    (record,) = cluster.srun("""-N2 -n2 mpi4py_spawn.py '[{"count": 2}]'""").ok().records()
    assert [(child["rank"], child["host"]) for child in record["children"]] == [(0, "n1"), (1, "n2")]


def test_spawn_multiple_with_hosts_directories_and_environment(cluster):
    env = "env" if OPEN_MPI_MAJOR < 5 else "PMIX_ENVAR"
    job = start(cluster,
                {"args": ["first"], "info": {"host": "n3", "wdir": "/usr", env: "TEST_OWN=a b"}},
                {"args": ["second"], "count": 2, "info": {"host": "n1"}},
                env={"TEST_INHERITED": "yes"})
    inherited = {"TEST_INHERITED": "yes"}
    assert children_of(job, "appnum", "args", "host", "cwd", "env") == [
        (0, ["first"], "n3", "/usr", inherited | {"TEST_OWN": "a b"}),
        (1, ["second"], "n1", cluster.SHARED, inherited),
        (1, ["second"], "n1", cluster.SHARED, inherited),
    ]


def test_arguments_stay_text(cluster):
    arguments = ["$(touch pwned)", "a b; c", ":", "--nodes=9", "%t", "'\"\\", "two\nlines", "ü"]
    assert children_of(start(cluster, {"args": arguments}, parents=1), "args") == [(arguments,)]
    assert not cluster.path(f"{cluster.SHARED}/pwned").exists()


def test_children_can_spawn(cluster):
    ((grandchildren,),) = children_of(start(cluster, {"args": ["nest"]}, parents=1), "children")
    assert [(child["rank"], child["size"], child["step"]) for child in grandchildren] == [(0, 2, "2"), (1, 2, "2")]


def test_srun_waits_for_the_children_and_shows_their_output(cluster):
    job = start(cluster, {"args": ["linger"], "info": {"host": "n2"}}, parents=1)
    job.await_output("universe")
    cluster.await_gone("slurmstepd", "n1")
    assert job.running
    cluster.release()
    assert job.wait().returncode == 0
    assert (job.out[-1].text, job.stderr) == ("the child of n1 says this", "and complains of that\n")


@pytest.mark.parametrize("errand, code", [("crash", 128 + signal.SIGKILL), ("abort", 42)])
def test_failure_of_a_child_ends_the_parent(cluster, errand, code):
    job = start(cluster, {"args": [errand], "info": {"host": "n3"}})
    job.fails_with("rank 0 on n3")
    assert job.returncode == code
    check_usable(cluster)


def test_child_that_is_no_mpi_program(cluster):
    start(cluster, {"command": "true", "info": {"host": "n3"}}).fails_with("rank 0 on n3")


@pytest.mark.parametrize("program, fragment", [
    ({"count": 7}, "no room"),
    ({"command": "/no/such/program"}, "/no/such/program"),
    ({"info": {"host": "n4"}}, "n4"),
    ({"info": {"wdir": "/no/such/directory"}}, "/no/such/directory"),
], ids=["no room", "no program", "host outside the job", "no directory"])
def test_impossible_spawn_returns_an_error(cluster, program, fragment):
    job = start(cluster, program, parents=1).wait()
    # Open MPI 5 loses the class of any spawn error on its way out.
    error = "spawn" if OPEN_MPI_MAJOR < 5 else "MPI_ERR_UNKNOWN: unknown error"
    assert [record.get("error") for record in job.records()] == [error], job
    assert len(job.messages) == 1 and fragment in job.messages[0].text, job


@pytest.mark.parametrize("cancel", ["scancel {job}", "scancel {job}.0"], ids=["job", "parent step"])
def test_cancelling_cleans_up_the_children(cluster, cancel):
    spawn = """mpi4py_spawn.py '[{"args": ["hang"], "count": 2}]'"""
    job = cluster.start_salloc(ALLOCATION, f"{SRUN} -N1 -n1 {spawn} || pmix_script await=go")
    job.await_output("hanging", 2)
    cluster.run(cancel.format(job=cluster.job_id())).ok()
    cluster.await_gone("slurmstepd", *cluster.hosts)
    cluster.await_gone("srun", "head")
    cluster.release()
    job.says()
    check_usable(cluster)


def test_crash_of_a_parent_with_children_of_one_rank_gets_one_line(cluster):
    spawn = """mpi4py_spawn.py '[{"args": ["hang"], "info": {"host": "n2"}}]'"""
    job = cluster.start_salloc(ALLOCATION, f"{SRUN} -N1 -n1 -w n1 {spawn}")
    job.await_output("hanging")
    cluster.process("mpi4py_spawn.py", "n1").signal(signal.SIGSEGV)
    job.fails_with("rank 0 on n1 was killed by signal 11")
    check_usable(cluster)


def test_spawn_whose_step_slurm_refuses(clusters):
    job = start(clusters(slurm_conf="MaxStepCount=1"), {}, parents=1)
    job.says("rank 0 on n1 can't spawn: srun could not start the step")


def test_pool_executor(cluster):
    (record,) = cluster.salloc("-N2 --ntasks-per-node=2", f"{SRUN} -N1 -n1 mpi4py_pool.py").ok().records()
    assert (record["squares"], record["workers"]) == ([number * number for number in range(10)], 3)


def test_children_fill_the_free_slots_with_the_jobs_cpus_and_gpus(clusters):
    gpus = ("gres.conf", "Name=gpu File=/dev/null Flags=nvidia_gpu_env\nName=gpu File=/dev/zero Flags=nvidia_gpu_env\n")
    cluster = clusters(nodes=2, slurm_conf="GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:2", files=(gpus,))
    job = cluster.salloc("-N2 -n4 -c4 --gpus-per-task=1", f"""{SRUN} -N1 -n1 mpi4py_spawn.py '[{{"count": 3}}]'""")
    (record,) = job.ok().records()
    assert record["universe"] == 4
    assert [(child["host"], child["cpus"], child["gpus"]) for child in record["children"]] == [
        ("n1", "4", "1"), ("n2", "4", "0"), ("n2", "4", "1")]
    uneven = cluster.salloc("-N2 -n3 --gpus-per-task=1", f"""{SRUN} -N1 -n1 mpi4py_spawn.py '[{{"count": 2}}]'""")
    uneven.says("spawned ranks may get the GPUs of other ranks")
    assert uneven.returncode == 0


def test_children_inherit_the_parents_export_label_output_and_overcommit(cluster):
    options = "-n1 --overcommit --label --output=out --export=ALL,TEST_GIVEN=1"
    cluster.salloc("-n1", f"{SRUN} {options} mpi_merge spawn 2").ok()
    assert [line[:13] for line in cluster.run("cat out").lines] == ['0: {"rank": 0', '0: {"rank": 1', '1: {"rank": 2']
    job = cluster.salloc("-n1", f"{SRUN} -n1 --export=ALL,TEST_GIVEN=1 mpi4py_spawn.py '[{{}}]'")
    assert job.ok().records()[0]["children"][0]["env"] == {"TEST_GIVEN": "1"}
