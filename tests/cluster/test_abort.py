"""An abort ends the step with the caller's code and text."""

import re
import signal
import time

import pytest

from harness import check_usable, start_paused
from harness.looking import line_of
from harness.needs import MPICH_RELEASE


def test_mpi_abort(cluster):
    step = cluster.srun("-N4 mpi_script init barrier 2:say=aborting 2:abort=42 barrier finalize")
    step.fails_with("rank 2 on n3", "42")
    assert step.returncode == 42
    assert "aborting" in step.stdout
    check_usable(cluster)


@pytest.mark.any_system
@pytest.mark.parametrize("program", ["mpi_hang", "mpich_hang"])
@pytest.mark.parametrize("way, call, remark", [("abort", "MPI_Abort", "// the abort"),
                                               ("thread stranger", "MPI_Send", "// the send")])
def test_the_line_is_followed_by_the_place(cluster, program, way, call, remark):
    if program == "mpich_hang" and MPICH_RELEASE >= (4, 1):
        pytest.skip("from 4.1 on, MPICH does not wait for the answer to its abort")
    # On a busy machine the sampler can miss its 2 s, and the line then comes alone.
    for _ in range(5):
        step = cluster.srun(f"-N2 {program} {way}")
        step.fails_with("rank 1 on n2 aborted")
        if found := re.search(r"aborted the step.*\n(?:.*\n)*?((?:    \w+ +\S+\n)+)", step.stderr):
            break
    assert found, step
    first, *frames = (tuple(line.split()) for line in found[1].splitlines())
    assert first[0] == call
    assert frames[:2] == [("be_odd", line_of("mpi_hang.c", remark)), ("run", line_of("mpi_hang.c", "// the call"))]
    assert [name for name, _ in frames[2:]] == ([] if "thread" in way else ["main"])


@pytest.mark.parametrize("code, exit_codes", [(1, [1]), (200, [200]), (-1, [255]), (256, range(1, 256))])
def test_exit_code(cluster, code, exit_codes):
    # The others end with 0 as soon as they are told to, so only the abort can make the step fail.
    step = cluster.srun(f"-N2 sh -c 'trap \"exit 0\" TERM; pmix_script init fence 1:abort={code} 1:exit=0 hang & wait'")
    step.fails_with("rank 1 on n2", str(code))
    assert step.returncode in exit_codes


def test_code_0_still_ends_the_step(cluster):
    step = cluster.srun("-N2 pmix_script init fence 1:abort=0 hang")
    assert len(step.messages) == 1 and "rank 1 on n2" in step.messages[0].text
    assert step.returncode == 0


def test_first_abort_wins(cluster):
    # Rank 0 aborts only once the plugin has reported rank 3's abort.
    step = cluster.start_srun(f"-N4 pmix_script catch={signal.SIGTERM:d} init fence '3:abort=7/mesh is tangled' "
                              "0:await=go 0:abort=9/second hang")
    step.await_output("mesh is tangled")
    cluster.release()
    step.fails_with("rank 3 on n4", "7", "mesh is tangled")
    assert step.returncode == 7
    assert "second" not in step.stderr


def test_all_ranks_abort_at_once(cluster):
    aborts = " ".join(f"{rank}:abort={10 + rank}/text{rank}" for rank in range(8))
    step = cluster.srun(f"-N4 -n8 pmix_script init fence {aborts} hang")
    step.fails_with(f"rank {step.returncode - 10}", f"text{step.returncode - 10}")


def test_output_from_just_before_the_abort_arrives(cluster):
    step = cluster.srun("-N2 pmix_script init fence repeat=5000 1:say=last-words end 1:abort=3 hang")
    step.fails_with("rank 1 on n2")
    assert step.lines == ["1: last-words"] * 5000


def test_others_get_sigterm_and_then_sigkill(cluster):
    step = start_paused(cluster, "-N4", 4, then=f"catch={signal.SIGTERM:d} fence 2:abort=3 2:exit=3 hang")
    released = time.monotonic()
    cluster.release()
    step.fails_with("rank 2 on n3")
    assert {f"{rank}: caught {signal.SIGTERM:d}" for rank in (0, 1, 3)} <= set(step.lines)
    assert step.returncode == 3
    assert step.ended >= released + 5, "they get all of KillWait"


@pytest.mark.any_system
def test_text_stays_text(cluster):
    step = cluster.srun("-N2 pmix_script init $'1:abort=3/%s%n first\\nforged \\e[2J line' hang")
    message = step.fails_with("%s%n first")
    assert "forged" in message and "\x1b" not in step.stderr
    assert not any(line.startswith("forged") for line in cluster.log("n2").splitlines())


@pytest.mark.any_system
def test_a_full_pipe_does_not_hold_up_the_end(cluster):
    cluster.run("mkfifo errors").ok()
    reader = cluster.start("exec 3<errors; pmix_script await=read; cat <&3 | tail -c 300")
    step = cluster.start_srun("-N2 pmix_script init fence say=ready await=go 1:raise=11 hang 2>errors")
    step.await_output("ready", 2)
    cluster.run("dd if=/dev/zero of=errors oflag=nonblock bs=1 2>&1")  # until it is full
    cluster.release()
    cluster.await_gone("pmix_script", "n1", "n2")
    cluster.release("read")
    assert step.wait().returncode == 128 + signal.SIGSEGV
    assert "rank 1 on n2 was killed by signal 11" in reader.wait().stdout


@pytest.mark.any_system
def test_the_line_is_in_the_log_of_the_node_that_it_names(cluster):
    message = cluster.srun("-N2 pmix_script init fence 1:raise=11 hang").fails_with("rank 1 on n2")
    cluster.await_idle()
    assert f"error: {message}" in cluster.log("n2") and message not in cluster.log("n1")


def test_a_second_client_of_one_rank_is_named(cluster):
    cluster.install("mpi_hello")
    step = cluster.start_srun("-N2 mpi_script init barrier 0:system=mpi_hello finalize")
    step.await_output("rank 0 on n1 has a second client")
    cluster.run("scancel --user=mpiuser").ok()
    assert step.wait().returncode != 0
