"""An abort ends the step with the caller's code and text."""

import signal

import pytest

from harness import check_usable


def test_mpi_abort(cluster, record_delays):
    step = cluster.srun("-N4 mpi_script init barrier 2:say=aborting 2:abort=42 barrier finalize")
    step.fails_with("rank 2 on n3", "42")
    assert step.returncode == 42
    record_delays(step, step.await_output("aborting"))
    check_usable(cluster)


@pytest.mark.parametrize("code, exit_codes", [(1, [1]), (200, [200]), (-1, [255]), (256, range(1, 256))])
def test_exit_code(cluster, code, exit_codes):
    # The others end with 0 as soon as they are told to, so only the abort can make the step fail.
    step = cluster.srun(f"-N2 sh -c 'trap \"exit 0\" TERM; pmix_script init fence 1:abort={code} 1:exit=0 hang & wait'")
    step.fails_with("rank 1 on n2", str(code))
    assert step.returncode in exit_codes


def test_code_0_still_ends_the_step(cluster):
    step = cluster.srun("-N2 pmix_script init fence 1:abort=0 hang")
    assert len(step.messages) == 1 and "rank 1 on n2" in step.messages[0].text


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


def test_others_get_sigterm_and_then_sigkill(cluster, record_delays):
    step = cluster.srun(f"-N4 pmix_script catch={signal.SIGTERM:d} init fence 2:say=aborting 2:abort=3 2:exit=3 hang")
    step.fails_with("rank 2 on n3")
    assert {f"{rank}: caught {signal.SIGTERM:d}" for rank in (0, 1, 3)} <= set(step.lines)
    assert step.returncode == 3
    record_delays(step, step.await_output("aborting"))


def test_text_stays_text(cluster):
    step = cluster.srun("-N2 pmix_script init $'1:abort=3/%s%n first\\nforged \\e[2J line' hang")
    message = step.fails_with("%s%n first")
    assert "forged" in message and "\x1b" not in step.stderr
    assert not any(line.startswith("forged") for line in cluster.log("n2").splitlines())
