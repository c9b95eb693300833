"""PMIx_Log and PMIx_Job_control, and a prompt refusal of what is not served."""

import signal

import pytest

USR1 = int(signal.SIGUSR1)


def test_log_to_the_user(cluster):
    step = cluster.srun("-N2 pmix_script init '1:log=pmix.log.stdout/100%s out' '1:log=pmix.log.stderr/100%n err' "
                        "fence finalize")
    assert (step.returncode, step.stdout, step.stderr) == (0, "100%s out\n", "100%n err\n")


def test_log_to_the_system_is_one_line_of_the_slurmd_log(cluster):
    assert cluster.srun("-N2 pmix_script init $'1:log=pmix.log.syslog/first\\nsecond' fence finalize").ok().lines == []
    cluster.await_idle()
    (line,) = (line for line in cluster.log("n2").splitlines() if "first" in line or "second" in line)
    assert "rank 1" in line and "first" in line and "second" in line


def test_signal_reaches_the_named_ranks_only(cluster):
    step = cluster.start_srun(f"-N3 --ntasks-per-node=2 pmix_script catch={USR1} init fence 0:signal={USR1}/1,2,5 "
                              "await=go fence finalize")
    step.await_output("caught", 3)
    cluster.release()
    assert step.ok().lines == [f"{rank}: caught {USR1}" for rank in (1, 2, 5)]


def test_terminate_ends_even_ranks_that_catch_the_signal(cluster):
    step = cluster.srun(f"-N3 pmix_script catch={signal.SIGTERM:d} init fence 1:terminate hang")
    assert step.lines == [f"{rank}: caught {signal.SIGTERM:d}" for rank in range(3)]
    assert step.returncode != 0 and len(step.messages) <= 1


def test_another_jobs_ranks_are_out_of_reach(cluster):
    victim = cluster.start_srun(f"-N1 sh -c 'echo $PMIX_NAMESPACE; exec pmix_script catch={USR1} init say=ready "
                                "await=go finalize'")
    victim.await_output("ready")
    step = cluster.srun(f"-N1 pmix_script catch={USR1} init signal={USR1}/0/{victim.out[0].text} finalize")
    assert step.ok().lines == ["0: signal not permitted"]
    cluster.release()
    assert "caught" not in victim.ok().stdout


@pytest.mark.parametrize("action", ["checkpoint", "allocate"])
def test_unsupported_request(cluster, action):
    step = cluster.srun(f"-N2 pmix_script init 1:{action} fence finalize")
    assert step.ok().lines == [f"1: {action} not supported"]
