"""srun's exit code and our message follow the task's own end, on every kernel, or say nothing of how it ended."""

import pytest

from harness import COMPANION

pytestmark = pytest.mark.waits

DEATHS = {"exit=85": (85, "exited with code 85"), "raise=11": (139, "was killed by signal 11")}
TIMES = [2, pytest.param(20, marks=pytest.mark.slow)]


def die(cluster, death):
    return cluster.srun(f"-N2 -n4 pmix_script init fence 3:{death} fence")


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("kernel", ["5.14", "4.18"])
def test_with_the_companion_code_and_signal_are_right(clusters, kernel, times):
    cluster = clusters(nodes=2, kernel=kernel, files=COMPANION)
    for death, (code, words) in [*DEATHS.items()] * times:
        step = die(cluster, death)
        step.fails_with(f"rank 3 on n2 {words}")
        assert step.returncode == code


@pytest.mark.any_system
@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("kernel", ["5.14", "4.18"])
def test_without_it_nothing_is_guessed(clusters, kernel, times):
    cluster = clusters(nodes=2, kernel=kernel)
    for death, (code, words) in [*DEATHS.items()] * times:
        step = die(cluster, death)
        message = step.fails_with("rank 3 on n2")
        if words in message:
            assert step.returncode == code
        else:
            assert "rank 3 on n2 ended without finalizing" in message and "Check that every rank" not in message
            assert step.returncode in (code, 143), "Slurm's own code, which may be that of a rank that we ended"


def test_a_failure_is_never_a_success_though_its_code_is_unknown(clusters):
    # The client's wrapper lives on, and every task exits with 0 when it is told to end.
    wrapper = "trap 'exit 0' TERM; pmix_script init fence 1:raise=9 fence & wait; sleep 100 & wait"
    step = clusters(nodes=2, kernel="4.18").srun(f'-N2 sh -c "{wrapper}"')
    step.fails_with("the program of rank 1 on n2 ended")
    assert step.returncode == 1


def test_a_wrappers_code_is_explained(clusters):
    step = clusters(nodes=2).srun("-N2 sh -c 'pmix_script init fence 1:raise=11 hang; exit $?'")
    assert "MPI_Finalize" not in step.fails_with("rank 1 on n2 exited with code 139", "a shell's word for signal 11")
    assert step.returncode == 139
