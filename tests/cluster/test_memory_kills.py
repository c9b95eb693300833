"""A rank that the kernel kills for memory. contrib/cgroup-v2-trial has the same cases under cgroup v2."""

import re

import pytest

from harness import AGENT, COMPANION, SRUN, wait_until
from harness.needs import needs_cgroups

pytestmark = [needs_cgroups, pytest.mark.any_system]

LIMITS = {"nodes": 2, "flags": "-g", "slurm_conf": "SelectTypeParameters=CR_CPU_Memory\nTaskPlugin=task/cgroup"}
STEP = "at the step's memory limit of 200 MiB"
RUN = f"{SRUN} --mem=200M"

# The command, and a pattern for our one line.
CASES = {
    "a rank": (f"{RUN} -N2 --ntasks-per-node=4 pmix_script init fence 6:grow=400 fence",
               rf"rank 6 on n2 was killed {STEP}\. It had about 1[6-9]\d MiB, "
               r"and the 3 others there about \d MiB each\. Look at why that rank takes so much more\."),
    "one of two components": (f"salloc -Q -N2 --mem=300M {RUN} -n1 -N1 pmix_script init fence hang : "
                              "--mem=200M -n1 -N1 pmix_script init fence grow=400",
                              rf"rank 1 on n2 was killed {STEP}\. It had about"),
    "behind a wrapper": (f"{RUN} -n2 -N1 sh -c '\"$@\"; echo done' - pmix_script init fence 1:grow=400 hang",
                         rf"rank 1 on n1 was killed {STEP}\. It had about 1\d\d MiB, and the other rank there"),
    "a rank's child": (f"{RUN} -N2 pmix_script init fence 1:system=pmix_script+grow=400 1:exit=1 fence",
                       rf"rank 1 on n2 exited with code 1.* a process of the step on n2 was killed {STEP}"),
    "the only rank": (f"{RUN} -n1 pmix_script init grow=400",
                      rf"rank 0 on n1 was killed {STEP}\. It had about (19\d|200) MiB\. Ask"),
    "all ranks": (f"{RUN} -N2 --ntasks-per-node=4 pmix_script init fence grow=400 fence", rf"ranks? .* killed {STEP}"),
    "/dev/shm": (f"{RUN} -n1 sh -c 'head -c 150M /dev/zero >/dev/shm/full; exec pmix_script init grow=100'",
                 rf"rank 0 on n1 was killed {STEP}\. Files in memory, as in /dev/shm, take about 15\d MiB"),
    "the job's limit": ("salloc -Q -n2 -N1 --mem=300M sh -c '"
                        f"{SRUN} --overlap -n1 --mem=250M pmix_script grow=100 create=held await=go & "
                        f"{SRUN} --overlap -n1 --mem=250M pmix_script init await=held grow=240; "
                        "status=$?; touch go; wait; exit $status'",
                        r"rank 0 on n1 was killed at the job's memory limit of 300 MiB"),
}


def check_case(cluster, name):
    command, pattern = CASES[name]
    step = cluster.run(command)
    assert re.search(pattern, step.fails_with()), step
    cluster.root("rm -f /dev/shm/full", "n1")


def check_nodes_limit(cluster):
    """Slurm sets no limit here. The node has one, as slurmd's MemSpecLimit or a container would give it."""
    limit = cluster.path("/sys/fs/cgroup/memory/memory.limit_in_bytes", "n2")
    limit.write_text("400M")
    cluster.srun("-N2 --mem=2G pmix_script init fence 1:grow=800 fence").fails_with(
        "rank 1 on n2 was killed at its node's memory limit of 400 MiB")
    limit.write_text("-1")


@pytest.mark.parametrize("name", CASES)
def test_kill_is_explained(clusters, name):
    check_case(clusters(**LIMITS), name)


def test_limit_of_the_node(clusters):
    cluster = clusters(**LIMITS)
    check_nodes_limit(cluster)
    cluster.await_log("n2", '"cause":"node_memory","fault":"node"')


@pytest.mark.parametrize("files", [COMPANION, ()], ids=["companion", "alone"])
def test_on_an_old_kernel(clusters, files):
    step = clusters(**LIMITS, kernel="4.18", files=files).run(CASES["a rank"][0])
    message = step.fails_with("rank 6 on n2", f"was killed {STEP}")
    # Without the rank's status, it may as well have been its child that was killed.
    assert "rank 6 on n2 was killed" in message or (not files and "At that moment, a process" in message)


@pytest.mark.parametrize("end, line", [("grow=400", f"was killed {STEP}"), ("raise=9", "Find out who sent it")])
def test_cgroup_that_slurm_has_removed_before_the_agent_looks(clusters, end, line):
    cluster = clusters(**LIMITS)
    step = cluster.start(f"{RUN} -N2 pmix_script init fence say=ready await=go 1:{end} hang")
    step.await_output("ready", 2)
    # The keeper would kill an agent that is stopped by a signal.
    held = "/sys/fs/cgroup/freezer/held"
    cluster.root(f"mkdir {held}; echo {cluster.process(AGENT, 'n2').inner_pid} >{held}/cgroup.procs; "
                 f"echo FROZEN >{held}/freezer.state", "n2")
    # Another job's kill raises the node's count, and is no part of the reason.
    assert cluster.run("srun --mpi=none -w n2 --mem=20M pmix_script grow=40", user="otheruser").returncode != 0
    cluster.release()
    wait_until(lambda: not cluster.matching("/sys/fs/cgroup/memory/*/uid_*/job_*/step_0", "n2"),
               "Slurm to remove the step's cgroup")
    cluster.root(f"cat {held}/cgroup.procs >{held}/../cgroup.procs; rmdir {held}", "n2")
    step.fails_with("rank 1 on n2", line)


def test_agent_that_is_killed_at_the_jobs_limit(clusters):
    cluster = clusters(**LIMITS)
    step = cluster.start("salloc -Q -n1 --mem=100M sh -c '"
                         "srun --mpi=none --overlap pmix_script await=go grow=200 & "
                         f"{SRUN} --overlap pmix_script init say=ready hang'")
    step.await_output("ready")
    (cluster.process(AGENT, "n1").proc / "oom_score_adj").write_text("1000")
    cluster.release()
    step.fails_with("lost the agent of rank 0 on n1", "the job's memory limit of 100 MiB")
    cluster.await_log("n1", '"cause":"memory","fault":"program"')


def test_other_kill_says_nothing_of_memory(clusters):
    step = clusters(**LIMITS).srun("-N2 --mem=200M pmix_script init fence 1:grow=150 1:raise=9 fence")
    assert "memory" not in step.fails_with("rank 1 on n2 was killed by signal 9")


def test_step_without_mpi_gets_no_line(clusters):
    step = clusters(**LIMITS).srun("-N2 --mem=200M pmix_script 1:grow=400")
    assert step.returncode != 0 and not step.messages, step


@pytest.mark.slow
def test_every_time(clusters):
    cluster = clusters(**LIMITS)
    for _ in range(13):
        for name in [*CASES, None]:
            cluster.reset()
            check_case(cluster, name) if name else check_nodes_limit(cluster)
            cluster.await_idle()
