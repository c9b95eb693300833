"""Looking at a job cuts no system call short, and gets no process of it killed."""

import json
import signal

import pytest

from harness import SRUN, wait_until
from harness.looking import functions, look
from harness.needs import needs_breakpoints, needs_cgroups

pytestmark = pytest.mark.any_system

WAITERS = {"writer", "in_recv", "in_epoll_wait", "in_io_getevents", "in_semtimedop", "in_sigtimedwait"}


@pytest.mark.parametrize("pictures", [10, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_call_is_cut_short(cluster, record_property, pictures):
    step = cluster.start_srun("-N2 streaming_rank")
    step.await_output("ready", 2)
    command = f"pmix-custom status --json --stacks {cluster.job_id()}.0"
    looks = cluster.run(f"set -e; for _ in $(seq {pictures}); do {command} | tr -d '\\n'; echo; done",
                        timeout=60 + pictures)
    steps = [json.loads(line)["steps"][0] for line in looks.ok().lines]
    assert [sum(group["count"] for group in one["stacks"] + one["other_threads"]) for one in steps] == [22] * pictures
    assert WAITERS <= {name for one in steps for group in one["other_threads"] for name in functions(group)}
    cluster.release()
    blocks = [int(line.split()[1]) for line in step.ok().lines if line.startswith("done")]
    assert len(blocks) == 2 and min(blocks) > pictures
    record_property("checked_mib", sum(blocks))


@needs_breakpoints
@pytest.mark.parametrize("watches", [5, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_call_is_cut_short_by_the_watch_for_hangs(cluster, record_property, watches):
    step = cluster.start_srun("-n1 streaming_rank")
    step.await_output("ready")
    release = cluster.run("pmix-custom --version").stdout.split()[1]
    sampler = cluster.AGENT_PATH.replace("-agent", "-sampler")
    pid = cluster.process("streaming_rank", "n1").inner_pid
    command = f"watch_often.py {watches} {sampler} {release} {pid}"
    reports = cluster.run(command, host="n1", timeout=60 + watches).ok().lines
    passed = sum("has returned from MPI_" in report for report in reports)
    assert len(reports) == watches and passed > watches / 2
    cluster.release()
    assert step.ok().lines[0].startswith("done")
    record_property("breakpoints_passed", passed)


def test_that_program_does_notice_a_stop(cluster):
    step = cluster.start_srun("-n1 streaming_rank")
    step.await_output("ready")
    rank = cluster.process("streaming_rank", "n1")
    wait_until(lambda: WAITERS <= {name for group in look(cluster)["other_threads"] for name in functions(group)},
               "calls")
    rank.signal(signal.SIGSTOP)
    wait_until(lambda: rank.status()["State"].startswith("T"), "the rank to stop")
    rank.signal(signal.SIGCONT)
    assert step.wait().returncode == 1 and "was disturbed" in step.stderr


def test_no_output_is_lost(cluster):
    # Nobody reads at first, so the rank is blocked in the middle of a write.
    writer = "python3 -u -c 'for i in range(10): print(\"x\" * 4_999_999)'"
    step = cluster.start(f"{SRUN} -n1 {writer} | {{ until [ -e go ]; do sleep 0.1; done; wc -c; }}")
    wait_until(lambda: cluster.processes("python3", "n1"), "the rank")
    wait_until(lambda: any("write" in "".join(functions(group)) for group in look(cluster)["stacks"]), "a write")
    cluster.release()
    assert step.ok().lines == ["50000000"]


@needs_cgroups
@pytest.mark.parametrize("spare_mib, note", [(3, "the sampler lacked memory: the job has too little to spare"),
                                             (12, None)])
def test_job_near_its_memory_limit(clusters, spare_mib, note):
    cluster = clusters(nodes=1, flags="-g", slurm_conf="SelectTypeParameters=CR_CPU_Memory\nTaskPlugin=task/cgroup")
    step = cluster.start_srun(f"--mem=200M sh -c 'exec full_rank /sys/fs/cgroup/memory/*/uid_*/job_* {spare_mib}'")
    step.await_output("ready")
    for _ in range(3):
        (group,) = look(cluster)["stacks"]
        assert (group["note"], "main" in functions(group)) == (note, note is None)
    cluster.release()
    assert step.ok().lines == ["done", "ready"]
