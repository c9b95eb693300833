"""Events reach their range, and with fault tolerance on, survivors hear of a death and go on."""

import pytest

from harness import SRUN, check_done
from harness.needs import needs_open_mpi_5

TOLERANT = {"SLURM_PMIX_FAULT_TOLERANCE": "yes"}


@pytest.mark.parametrize("scope, hearers", [("node", "3"), ("step", "0,1,3,4,5"), ("job", "0,1,3,4,5")])
def test_event_reaches_its_range_once(cluster, scope, hearers):
    # The last event follows the first on every route, so whoever has heard it will not hear the first any more.
    step = cluster.srun(f"-N3 --ntasks-per-node=2 pmix_script init listen fence 2:notify=first/{scope} {hearers}:hear "
                        "fence 2:notify=last/step 0,1,3-5:hear fence finalize")
    assert step.ok().lines == sorted([f"{rank}: heard first from 2" for rank in hearers.split(",")] +
                                     [f"{rank}: heard last from 2" for rank in (0, 1, 3, 4, 5)])


def test_only_a_job_wide_event_reaches_another_step(cluster):
    listener = f"{SRUN} --overlap pmix_script init listen fence create=listening hear fence create=heard finalize"
    speaker = (f"{SRUN} --overlap pmix_script init await=listening 1:notify=near/step 1:notify=far/job await=heard "
               "finalize")
    job = cluster.salloc("-N2", f"{listener} & {speaker}; wait $!")
    assert job.ok().lines == ["0: heard far from 1", "1: heard far from 1"]


def test_event_that_nobody_listens_for_is_harmless(cluster):
    step = cluster.srun("-N2 -n4 pmix_script init fence notify=text/job fence sleep=200 fence finalize say=done")
    check_done(step, 4)


@pytest.mark.parametrize("options", ["-N4", "-N2 --ntasks-per-node=2"], ids=["alone on its node", "shared"])
@pytest.mark.parametrize("death", ["raise=11", "exit=0"])  # After signal 9 or 15, srun would not wait for output.
def test_survivors_hear_of_a_death_and_go_on(cluster, options, death):
    survivors = "0,1,3"
    step = cluster.srun(f"{options} pmix_script init listen fence 2:{death} hear put=key/100 collect={survivors} "
                        f"expect=key/100/{survivors} fence={survivors} finalize say=done", env=TOLERANT)
    assert step.lines == [f"{rank}: {text}" for rank in (0, 1, 3) for text in ("2 died", "done")], step
    assert step.returncode == (128 + 11 if death == "raise=11" else 0)


def test_abort_ends_a_fault_tolerant_step_too(cluster):
    step = cluster.srun("-N2 pmix_script init fence 1:abort=7 hang", env=TOLERANT)
    step.fails_with("rank 1 on n2")
    assert step.returncode == 7


@needs_open_mpi_5
@pytest.mark.parametrize("options, victim", [("-N4", 2), ("-N4", 0), ("-N2 --ntasks-per-node=2", 2)],
                         ids=["alone on its node", "root of the tree", "shared"])
def test_ulfm_program_shrinks_and_finishes(cluster, options, victim):
    # The wrapper shows that each survivor got through MPI_Finalize.
    step = cluster.srun(f"{options} sh -c 'mpi4py_ulfm.py {victim} && echo finished >&2'",
                        env={"OMPI_MCA_mpi_ft_enable": 1})
    survivors = [rank for rank in range(4) if rank != victim]
    assert step.records() == [{"rank": rank, "survivors": survivors} for rank in survivors], step
    assert step.stderr.count("finished") == 3, step
