"""A late rank is no failure until a timeout, and time that the job spends stopped doesn't count.

tests/sim/missing_rank_test.cpp has the other cases of a timeout.
"""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import EXCHANGE, Cluster, Config, check_done, start_paused, wait_until

pytestmark = [pytest.mark.waits, pytest.mark.any_system]

NOTICE_AFTER = 30


def release_after_the_notice(cluster, step):
    step.await_output("pmix_custom: ", timeout=3 * NOTICE_AFTER)
    time.sleep(2)  # Time for a second notice, from another node.
    cluster.release()
    return step


@pytest.fixture(scope="module", autouse=True)
def long_wait(stage):
    """A step whose ranks 4 and 5 are late. It runs beside this file's other tests, however long those take."""
    cluster = Cluster(Config(), stage)
    step = cluster.start_srun(f"-N4 --ntasks-per-node=2 pmix_script init say=ready 4-5:await=go {EXCHANGE}")
    with ThreadPoolExecutor() as background:
        yield background.submit(release_after_the_notice, cluster, step)
        cluster.stop()


def test_timeout_names_the_owner_of_awaited_data_and_the_setting(cluster):
    step = cluster.srun("-N4 pmix_script init 2:hang say=waiting fetch=key/10/2", env={"SLURM_PMIX_TIMEOUT": 2})
    message = step.fails_with("rank 2", "n3", "PMIxTimeout")
    assert not any(host in message for host in ("n1", "n2", "n4"))
    assert step.messages[0].time >= step.started + 2
    assert "waiting" in step.stdout


def test_site_timeout_names_a_late_rank_beside_a_punctual_one(clusters):
    step = clusters(mpi_conf="PMIxTimeout=2\n").srun("-N4 --ntasks-per-node=2 pmix_script init 5:hang fence")
    step.fails_with("5", "n3", "PMIxTimeout")


def test_clients_own_timeout(cluster):
    step = cluster.srun(f"-N4 pmix_script catch={signal.SIGTERM:d} init fence 2:hang say=waiting timed_fence=1 hang")
    step.fails_with("rank 2", "n3", "PMIX_TIMEOUT")
    assert {f"{rank}: timed out" for rank in (0, 1, 3)} <= set(step.lines)
    assert "waiting" in step.stdout


def test_time_spent_suspended_does_not_count(cluster):
    # Slurm takes 2 s to stop a job's tasks.
    step = cluster.start_srun(f"-N4 pmix_script init say=ready 2:await=go {EXCHANGE}",
                              env={"SLURM_PMIX_TIMEOUT": 7, "SLURM_PMIX_SILENCE_TIMEOUT": 2})
    step.await_output("ready", 4)
    job = cluster.job_id()
    cluster.root(f"scontrol suspend {job}")
    wait_until(lambda: all(task.status()["State"].startswith("T") for task in cluster.processes("pmix_script")),
               "the tasks to stop")
    time.sleep(7.5)
    cluster.root(f"scontrol resume {job}")
    cluster.release()
    check_done(step, 4)


def test_fences_go_on_while_srun_is_stopped(cluster):
    step = start_paused(cluster, "-N4", 4, then=f"repeat=30 fence sleep=100 end {EXCHANGE}",
                        env={"SLURM_PMIX_SILENCE_TIMEOUT": 2})
    cluster.process_of(step).signal(signal.SIGSTOP)
    cluster.release()
    time.sleep(4)
    step.resume()
    check_done(step, 4)


def test_signal_from_scancel_reaches_only_the_tasks(cluster):
    step = cluster.start_srun(f"-N4 pmix_script catch={signal.SIGUSR1:d} init say=ready 2:await=go {EXCHANGE}")
    step.await_output("ready", 4)
    cluster.run(f"scancel --signal=USR1 {cluster.job_id()}").ok()
    step.await_output(f"caught {signal.SIGUSR1:d}", 4)
    cluster.release()
    check_done(step, 4)


def test_one_notice_after_30_seconds_and_no_failure(long_wait):
    step = long_wait.result()
    step.await_output("done", 8)
    assert step.wait().returncode == 0
    (notice,) = step.err
    assert notice.time >= step.started + NOTICE_AFTER
    assert "4-5" in notice.text and "n3" in notice.text
    assert not any(host in notice.text for host in ("n1", "n2", "n4"))
