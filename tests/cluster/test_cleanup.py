"""However a step ends, nothing is left and the next one works."""

import random
import signal
import time

import pytest

from harness import AGENT, SRUN, check_usable, start_paused

PROGRAMS = ["pmix_script init repeat=100000000 put=key/1000 collect end", "mpi_script init barrier hang"]


@pytest.mark.parametrize("times", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_scancel_at_a_random_moment(cluster, times):
    generator = random.Random(times)
    cluster.install(" ".join(PROGRAMS))
    for attempt in range(times):
        step = cluster.start_srun(f"-N4 --ntasks-per-node=2 {PROGRAMS[attempt % 2]}")
        time.sleep(0.6 * generator.random() ** 2)  # Early moments are the interesting ones.
        while step.running:  # The job may not exist yet.
            cluster.run("scancel --user=mpiuser")
            assert time.monotonic() < step.started + 60, step
            time.sleep(0.05)
        assert step.returncode != 0
        assert not step.messages, step
        cluster.await_idle()
    check_usable(cluster)


def test_srun_terminated(cluster):
    step = start_paused(cluster, "-N4", 8)
    cluster.process_of(step).signal(signal.SIGTERM)
    assert step.wait().returncode != 0
    check_usable(cluster)


def test_files_that_ranks_leave_in_the_steps_directories(cluster):
    litter = cluster.write("litter", f"""#!/bin/sh -e
        for directory in /tmp/spmix_appdir_* {cluster.SPOOL}/pmix.*; do
            mkdir -p "$directory/a/b" && touch "$directory/a/b/file" && chmod 0 "$directory/a/b" "$directory/a"
        done""")
    cluster.srun(f"-N2 {litter}").ok()
    cluster.await_idle()


def test_steps_leave_nothing_while_their_job_goes_on(cluster):
    job = cluster.start_salloc("-N4", f"{SRUN} pmix_script init 1:abort=1 hang || pmix_script say=ended await=go")
    job.await_output("ended$")
    cluster.await_gone("slurmstepd", *cluster.hosts)
    assert [item for item in cluster.leftovers() if not item.startswith("process ") or "pmix-custom" in item] == []
    cluster.release()
    assert job.wait().returncode == 0


@pytest.mark.any_system
def test_agent_leaves_though_libpmix_is_stuck(cluster):
    """As libpmix 4 can be, after a client was killed in its handshake."""
    step = cluster.start_srun("-n1 pmix_script init finalize say=ready await=go")
    step.await_output("ready")
    agent = cluster.process(AGENT, "n1").inner_pid
    for thread in set(cluster.root(f"ls /proc/{agent}/task").split()) - {str(agent)}:
        cluster.start(f"stop_thread {thread}", user="root").await_output("stopped")
    cluster.release()
    step.ok()
    check_usable(cluster)
