"""Jobs that finish under stock finish under us: a step is ended only on proof."""

import signal
import time

import pytest

from harness import AGENT, COMPANION, SRUN, check_done, start_paused, wait_until

pytestmark = pytest.mark.waits


@pytest.fixture
def cluster(clusters):
    return clusters(nodes=2)


@pytest.mark.slow
def test_rank_0_writes_results_for_330_seconds(cluster):
    step = cluster.srun("-N2 mpi_script init barrier 0:sleep=330000 0:say=written finalize", timeout=400)
    step.says(*(f"MPI_Finalize) has been waiting for rank 0 on n1 for {wait} s" for wait in (30, 60, 120, 240)))
    assert (step.returncode, step.lines) == (0, ["0: written"])


@pytest.mark.parametrize("program", ["mpich_script init barrier", "pmix_script init fence"])
def test_nobody_finalizes(cluster, program):
    step = cluster.srun(f"-N2 {program} 0:sleep=3500 0:say=written exit=0")
    step.says("rank 1 on n2 exited with code 0 without finalizing")
    assert (step.returncode, step.lines) == (0, ["0: written"])


def test_last_act_of_the_step_is_an_exit_without_finalize(cluster):
    step = cluster.srun("-N2 pmix_script init fence 0:finalize 1:sleep=300")
    step.says("rank 1 on n2 exited with code 0 without finalizing")
    assert step.returncode == 0


@pytest.mark.any_system
def test_ranks_that_outlast_kill_wait_after_that_are_ended(cluster):
    step = cluster.srun("-N2 pmix_script init fence 1:say=leaving 1:exit=0 hang")
    step.says("The other ranks have 5 s (KillWait)", "other ranks are still running after 5 s")
    assert step.returncode == 1 and step.messages[1].time >= step.started + 5


@pytest.mark.any_system
@pytest.mark.parametrize("options, env", [("--no-kill", {}), ("-K0", {}), ("", {"SLURM_KILL_BAD_EXIT": 0})])
def test_a_death_is_only_told_if_the_user_says_so(cluster, options, env):
    step = cluster.srun(f"{options} -N2 pmix_script init fence 1:raise=11 sleep=1200 finalize say=done", env=env)
    step.says("rank 1 on n2 was killed by signal 11")
    assert (step.returncode, step.lines) == (139, ["0: done"])


def test_an_agent_may_go_once_its_ranks_have_finalized(cluster):
    step = cluster.start_srun("-N2 pmix_script init fence finalize say=finalized await=go sleep=500 say=done")
    step.await_output("finalized", 2)
    cluster.process(AGENT, "n2").signal(signal.SIGKILL)
    wait_until(lambda: "the agent was killed" in cluster.log("n2"), "the keeper to notice")
    cluster.release()
    check_done(step, 2)


@pytest.mark.any_system
def test_a_lookup_does_not_count_time_suspended(cluster):
    step = cluster.start_srun("-N2 pmix_script init fence say=ready 1:await=go 1:publish=key/text 0:lookup=key/6 "
                              "fence finalize")
    step.await_output("ready", 2)
    job = cluster.job_id()
    wait_until(lambda: "lookup" in cluster.run(f"pmix-custom status {job}").stdout, "the lookup to begin")
    # Slurm would take 2 s or more to stop the tasks, and the lookup might end meanwhile.
    for task in cluster.processes("pmix_script"):
        task.signal(signal.SIGSTOP)
    cluster.root(f"scontrol suspend {job}")
    time.sleep(7)
    cluster.root(f"scontrol resume {job}")
    cluster.release()
    assert "0: key=text from 1" in step.ok().lines


@pytest.mark.parametrize("death", ["raise=9", "abort=3 exit=3"])
def test_in_a_step_of_one_rank_the_shell_decides(cluster, death):
    step = cluster.srun(f"-n1 sh -c 'pmix_script init {death}; pmix_script init fence finalize say=done; exit 7'")
    step.says()
    assert (step.returncode, step.lines) == (7, ["0: done"])


def test_but_the_task_itself_still_ends_it(cluster):
    step = cluster.srun("-n1 pmix_script init abort=3/enough hang")
    step.fails_with("rank 0 on n1 aborted the step with code 3: enough")
    assert step.returncode == 3


@pytest.mark.any_system
@pytest.mark.parametrize("program", ["pmix_script", "pmi2_script"])
@pytest.mark.parametrize("user", ["root", "mpiuser"])
def test_so_does_a_task_whose_descriptors_the_kernel_hides(clusters, program, user):
    """A user may not trace a program that they can't read. The companion tells how such a task has ended."""
    cluster = clusters(files=COMPANION)
    cluster.root(f"install -m 711 $(which {program}) hidden")
    step = cluster.srun("-n1 ./hidden init raise=11", user=user)
    step.fails_with("rank 0 on n1 was killed by signal 11")
    cluster.await_log("n1", '"signal":11')
    step = cluster.srun("-n1 sh -c './hidden init raise=11; ./hidden init finalize say=done; exit 7'", user=user)
    step.says()
    assert (step.returncode, step.lines) == (7, ["0: done"])


def test_with_fault_tolerance_a_task_runs_a_second_program_after_its_first_was_killed(cluster):
    # A fence goes on without a rank that is dead, so each waits until the other is back.
    second = "init 0:create=back0 1:create=back1 await=back0 await=back1 fence finalize say=done"
    script = f"pmix_script init fence raise=9; pmix_script {second}"
    step = cluster.srun(f"-N1 -n2 sh -c '{script}'", env={"SLURM_PMIX_FAULT_TOLERANCE": "yes"})
    assert (step.returncode, step.lines) == (0, ["0: done", "1: done"]), step


@pytest.mark.any_system
def test_a_stopped_srun_does_not_end_a_relayed_fence(cluster):
    # Far more than srun's socket takes while nobody reads it, for longer than the limit.
    value = f"big/{4 << 20}"
    step = start_paused(cluster, "-N2", 2, then=f"put={value} collect expect={value} fence finalize say=done",
                        env={"SLURM_PMIX_TRANSPORT": "relay", "SLURM_PMIX_SILENCE_TIMEOUT": 2})
    cluster.process_of(step).signal(signal.SIGSTOP)
    cluster.release()
    time.sleep(5)
    step.resume()
    check_done(step, 2)


@pytest.mark.any_system
def test_a_stopped_srun_holds_up_another_steps_names_only_once(cluster):
    job = cluster.start_salloc("-N2 --ntasks-per-node=2", f"""
        {SRUN} --overlap -N1 -n1 pmix_script init say=sibling await=over finalize & sibling=$!
        pmix_script await=go; kill -STOP $sibling
        {SRUN} --overlap -N1 -n1 pmix_script init publish=a/1 say=first repeat=20 lookup=b end finalize
        kill -CONT $sibling; touch over; wait""")
    job.await_output("sibling")
    cluster.release()
    job.await_output("b not found", 20)  # Each would take 10 s.
    assert job.wait().returncode == 0
