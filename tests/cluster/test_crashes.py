"""What a user is told of a crash beyond the verdict: the rank's own stack, its wrapper, and a full directory."""

import re
from pathlib import Path

import pytest

from harness import SRUN, Cluster

pytestmark = pytest.mark.any_system

needs_core_files = pytest.mark.skipif(
    Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/@",
    reason="needs a kernel.core_pattern that writes to the working directory")

CRASH = "pmix_script init fence 2:crash fence"
WRAPPER = "sh -c '\"$@\"; echo done' -"


def told(step):
    return "\n".join(line.text for line in step.messages)


@needs_core_files
@pytest.mark.parametrize("wrapper", ["", "sh -c '\"$@\"; exit $?' -"], ids=["bare", "wrapped"])
def test_stack_comes_from_the_core_file(cluster, wrapper):
    step = cluster.run(f"ulimit -c unlimited; {SRUN} -N3 {wrapper} {CRASH}")
    assert step.returncode == 139 and re.search("rank 2 on n3 .* signal 11", step.messages[0].text), step
    assert re.search(r"crash_here +\S*script\.h:\d+\n(.*\n)*.* main +\S*pmix_script\.c:\d+", told(step)), step


@needs_core_files
def test_core_file_that_was_cut_short(cluster):
    step = cluster.run(f"ulimit -c 8; {SRUN} -N3 {CRASH}")
    assert step.returncode == 139 and "no whole core file" in told(step) and "crash_here" not in told(step), step


def test_without_a_core_file_the_line_says_how_to_get_one(cluster):
    cluster.run(f"ulimit -c 0; {SRUN} -N3 {CRASH}").fails_with("rank 2 on n3 was killed by signal 11",
                                                               "ulimit -c unlimited")


def test_wrapper_that_hides_the_crash(cluster_on_each_kernel):
    message = cluster_on_each_kernel.run(f"ulimit -c 0; {SRUN} -N3 {WRAPPER} {CRASH}").fails_with("rank 2 on n3")
    assert "MPI_Finalize" not in message
    assert "killed by signal 11" in message or "ended without finalizing" in message


@pytest.mark.slow
def test_notice_names_the_smaller_side(cluster):
    step = cluster.start_srun("-N4 mpi_script init 0-1,3:await=go finalize")
    step.await_output(r"only rank 2 on n3 has reached a fence \(in MPI, MPI_Finalize\)")
    cluster.release()
    assert step.wait().returncode == 0, step


def test_full_spool_is_named(clusters):
    cluster = clusters(nodes=1, private=True)
    cluster.root(f"mount -o remount,size=64M {Cluster.SPOOL}", "n1")
    step = cluster.start_srun("-n2 pmix_script init fence say=ready await=go 1:exit=1 fence")
    step.await_output("ready", 2)
    cluster.run(f"cat /dev/zero >{Cluster.SPOOL}/filler", host="n1", user="root")
    cluster.release()
    step.fails_with("rank 1 on n1 exited with code 1", "is full: it has 0 MiB free")


def test_full_shared_memory_is_not_the_nodes_fault(clusters):
    cluster = clusters(nodes=1, private=True)
    cluster.root("mount -o remount,size=16M /dev/shm", "n1")
    step = cluster.srun("-n2 sh -c 'cat /dev/zero >/dev/shm/filler; exec pmix_script init fence 1:raise=7 fence'")
    step.fails_with("rank 1 on n1 was killed by signal 7", "/dev/shm is full")
    cluster.await_log("n1", '"cause":"signal","fault":"program"')


@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE, for a file system that hangs")
def test_file_system_that_hangs_hides_no_death(clusters):
    cluster = clusters(nodes=1, private=True)
    step = cluster.start_srun("-n2 pmix_script init fence say=ready await=go 1:exit=3 fence")
    step.await_output("ready", 2)
    cluster.start("exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other dead "
                  "/dev/shm; pmix_script say=mounted await=told", host="n1", user="root").await_output("mounted")
    cluster.release()
    step.await_output("rank 1 on n1 exited with code 3")
    cluster.release("told")
    assert step.wait().returncode == 3


@needs_core_files
def test_ranks_that_crash_together_are_not_told_to_allow_cores(cluster):
    step = cluster.run(f"ulimit -c unlimited; {SRUN} -N2 -n4 pmix_script init fence crash")
    assert step.returncode == 139 and "ulimit" not in told(step), step
    assert re.search("crash_here|no whole core file|kernel wrote no core file", told(step)), step
