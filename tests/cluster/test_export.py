"""PMIxExport gives tasks the variables of other launchers."""

import subprocess

import pytest

from harness import AGENT, SRUN

pytestmark = pytest.mark.any_system

TORCH = {"SLURM_PMIX_EXPORT": "torch"}


def printed(cluster, variables, env):
    return cluster.srun(f"-N2 -n3 -m block sh -c 'echo {variables}'", env=env).ok().lines


def test_nothing_is_exported_unless_asked_for(cluster):
    assert printed(cluster, "$OMPI_COMM_WORLD_SIZE.$MPI_LOCALRANKID.$RANK.$LOCAL_RANK", {}) == ["..."] * 3


def test_mpirun(cluster):
    variables = " ".join(f"$OMPI_COMM_WORLD_{name}" for name in "RANK SIZE LOCAL_RANK LOCAL_SIZE NODE_RANK".split())
    assert printed(cluster, f"{variables} $PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS",
                   {"SLURM_PMIX_EXPORT": "mpirun"}) == ["0 3 0 2 0 0 3 0 2", "1 3 1 2 1 1 3 1 2", "2 3 0 1 0 2 3 0 1"]


@pytest.mark.parametrize("program", ["mpi_script", "mpich_script"])
def test_mpi_programs_still_run(cluster, program):
    step = cluster.srun(f"-N2 -n3 {program} init barrier finalize say=done", env={"SLURM_PMIX_EXPORT": "Torch, mpirun"})
    assert step.ok().lines == ["0: done", "1: done", "2: done"]


def test_torch_and_the_users_own_values_win(cluster):
    variables = "$RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $GROUP_RANK $GROUP_WORLD_SIZE $MASTER_PORT"
    assert printed(cluster, variables, TORCH | {"MASTER_PORT": 99}) == [
        "0 3 0 2 0 2 99", "1 3 1 2 0 2 99", "2 3 0 1 1 2 99"]


def test_steps_at_once_meet_at_ports_of_their_own_on_the_sites_network(clusters):
    cluster = clusters(nodes=2, flags="-2", mpi_conf="PMIxNetwork=eth1")
    step = f"{SRUN} --overlap -N2 -n3 rendezvous.py"
    job = cluster.salloc("-N2 -n3", f"{step} & {step} & {step}; wait", env=TORCH)
    lines = [line.split() for line in job.ok().lines]
    assert [line[:4] for line in lines] == [["heard", "1", "2", "at"]] * 3
    assert all(line[4].startswith("10.88.") for line in lines) and len({line[5] for line in lines}) == 3


@pytest.mark.parametrize("end, words, code", [("kill -SEGV $$", "was killed by signal 11", 139),
                                              ("exit 3", "exited with code 3", 3)])
def test_crash_of_a_torch_rank_ends_the_step(cluster, end, words, code):
    step = cluster.srun(f"-N2 sh -c 'if [ $RANK = 1 ]; then {end}; fi; exec sleep 1000'", env=TORCH)
    step.fails_with(f"rank 1 on n2 {words}")
    assert step.returncode == code


def test_torch_rank_that_left_before_the_others_failed_is_named(cluster):
    # Rank 1 is alone on its node, and the others fail once that node's agent has told srun and gone.
    step = cluster.start_srun("-N3 sh -c 'echo ready; [ $RANK = 1 ] && exec pmix_script await=go; "
                              "pmix_script await=react exit=1'", env=TORCH)
    step.await_output("ready", 3)
    cluster.release()
    cluster.await_gone(AGENT, "n2")
    cluster.release("react")
    assert "finaliz" not in step.fails_with("rank 1 on n2 had just exited with code 0 when")
    assert step.returncode == 1


def test_torch_rank_that_has_finished_ends_nothing(cluster):
    step = cluster.srun("-N2 sh -c '[ $RANK = 0 ] || sleep 1; echo $RANK'", env=TORCH).ok()
    assert (step.lines, step.stderr) == (["0", "1"], "")


def test_unknown_launcher(cluster):
    cluster.srun("true", env={"SLURM_PMIX_EXPORT": "torch,jax"}).fails_with("SLURM_PMIX_EXPORT=torch,jax", "mpirun")


@pytest.mark.slow
def test_pytorch_with_gloo(cluster):
    if subprocess.run(["/usr/bin/python3", "-c", "import torch"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs Debian's python3-torch")
    step = cluster.srun("-N2 -n4 torch_rank.py", env=TORCH | {"GLOO_SOCKET_IFNAME": "eth0", "USE_LIBUV": 0})
    assert [record["sum"] for record in step.ok().records()] == [6] * 4
