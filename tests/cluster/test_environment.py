"""What a task's environment gains, and what we say of the variables that a job brings along."""

import re

import pytest

from harness import COMPANION, SRUN, check_done, manual
from harness.needs import LIBPMIX_MAJOR


def names(step):
    return {line.text.partition("=")[0] for line in step.ok().out}


def test_every_variable_that_a_task_gains_is_listed_and_in_the_manual(cluster):
    script = "srun --mpi=$MPI -n2 env"
    plain = names(cluster.salloc("-N1 -n4", script, env={"MPI": "none"}))
    step = cluster.salloc("-N1 -n4", script, env={"MPI": "pmix_custom"})
    gained = names(step) - plain - {"SLURM_PMIX_CUSTOM_VARIABLES", "SLURM_MPI_TYPE"}  # srun sets the second
    (listed,) = {line.partition("=")[2] for line in step.lines if line.startswith("SLURM_PMIX_CUSTOM_VARIABLES=")}
    assert gained == set(listed.split(","))
    assert "OMPI_UNIVERSE_SIZE" not in gained and not any(name.startswith("PMIX_MCA_") for name in gained)
    described = re.findall(r"\w+", manual.page("man/pmix_custom.7").partition(".SH ENVIRONMENT")[2].partition(".SH")[0])
    assert [name for name in gained if not name.startswith("PMIX_") and name not in described] == []


@pytest.mark.parametrize("job, step, universe", [
    ("-N1 -n4", "-n1", 4), ("-N1 -n4", "-n4", 4), ("-N2 -n4 -c2", "-N1 -n1", 4), ("-N1 -n4", "-n1 -c4", 4),
])
def test_open_mpi_knows_the_universe_without_a_variable(cluster, job, step, universe):
    ask = "from mpi4py import MPI; print(MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE))"
    assert set(cluster.salloc(job, f"{SRUN} {step} python3 -c '{ask}'").ok().lines) == {str(universe)}


def test_an_inner_step_of_ours_keeps_nothing_of_the_outer_one(cluster):
    step = cluster.srun(f"-n1 env SLURM_PMIX_PMI=no {SRUN} --overlap env")
    assert [name for name in names(step) if name.startswith(("PMI_", "MPIR_"))] == []


def test_the_companion_clears_what_is_ours_and_nothing_else(clusters):
    cluster = clusters(files=COMPANION, mpi_conf="PMIxEnv=PMIX_SITE=1\n")
    step = cluster.srun("-n1 srun --overlap --mpi=none env", env={"MPIR_CVAR_PMI_VERSION": 2})
    assert {name for name in names(step) if "PMI" in name or "OMPI_MCA_orte" in name} == {
        "MPIR_CVAR_PMI_VERSION", "PMIX_SITE"}


def test_misspelt_variable(cluster):
    step = cluster.srun("-N2 true", env={"SLURM_PMIX_TIMOUT": 5, "SLURM_PMIX_TIMEOUT": 5, "SLURM_PMIX_WANT_PP": 1})
    step.says("SLURM_PMIX_TIMOUT is not a setting")
    assert step.returncode == 0


@pytest.mark.parametrize("variable", ["psec=native", "psec=^munge", "psec=none", "psec=munge,native", "psec=^native",
                                      "gds=hash",
                                      "gds=^ds12,ds21"])
def test_choice_of_the_job_that_works(cluster, variable):
    needs_munge = variable == "psec=^native" and LIBPMIX_MAJOR >= 7
    if needs_munge and "libmunge" not in cluster.root(f"ldd {cluster.AGENT_PATH}"):
        pytest.skip("this leaves a client of libpmix 7 no module but munge's, which this one is built without")
    check_done(cluster.run(f"PMIX_MCA_{variable} {SRUN} -N2 pmix_script init fence finalize say=done"), 2)


def test_choice_of_the_job_that_cannot_work(cluster):
    """With libpmix 4's shared store, the client hangs in PMIx_Init instead of failing."""
    command = f"PMIX_MCA_gds=ds21 {SRUN} -N2 pmix_script init fence finalize"
    cluster.run(command, env={"SLURM_PMIX_STORE": "hash"}).fails_with("PMIX_MCA_gds=ds21")
    step = cluster.start(command)
    step.await_output("PMIX_MCA_gds=ds21 leaves out hash")
    cluster.run("scancel --user=mpiuser")
    assert step.wait().returncode != 0


def test_temporary_file_system_that_only_root_can_write(clusters):
    cluster = clusters(slurm_conf="TmpFS=/run/cluster")
    assert cluster.run("test -w /run/cluster").returncode == 1
    check_done(cluster.srun("-N2 mpi_script init barrier finalize say=done"), 2)
