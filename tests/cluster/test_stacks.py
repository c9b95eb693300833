"""Where the ranks are: `pmix-custom status --stacks`, and PMIxStacks."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import AGENT, SRUN, check_done, start_paused, wait_until

SOURCE = (Path(__file__).parent / "programs" / "mpi_deadlock.c").read_text().splitlines()
RECEIVE, REDUCTION = (f"mpi_deadlock.c:{number}" for number, line in enumerate(SOURCE, 1) if "// the " in line)
STACKS = {"SLURM_PMIX_STACKS": "yes"}


def groups(cluster):
    command = cluster.run(f"pmix-custom status --json --stacks {cluster.job_id()}")
    return json.loads(command.ok().stdout)["steps"][0]["stacks"]


def functions(group):
    return [frame["function"] for frame in group["frames"]]


def deadlock(cluster, command):
    """Returns the groups, once every rank has come to its call."""
    cluster.start_srun(f"-N2 --ntasks-per-node=2 {command}").await_output("ready", 4)

    def settled():
        found = groups(cluster)
        return found if [group["ranks"] for group in found] == [[[2, 2]], [[0, 1], [3, 3]]] else None
    return wait_until(settled, "two groups")


@pytest.fixture
def doomed(cluster):
    yield cluster
    cluster.run("scancel --me").ok()


# Of the shell's two children, the one that leads to the program is the smaller.
WRAPPED = "bash -c 'timeout 600 mpi_deadlock | grep --line-buffered ready'"


@pytest.mark.parametrize("command", ["mpi_deadlock", "mpich_deadlock", WRAPPED],
                         ids=["Open MPI", "MPICH", "behind wrappers"])
def test_deadlock(doomed, command):
    culprit, others = deadlock(doomed, command)
    assert (functions(culprit), culprit["frames"][1]["source"]) == (["MPI_Recv", "exchange_halo", "main"], RECEIVE)
    assert (functions(others), others["frames"][1]["source"]) == (["MPI_Allreduce", "exchange_halo", "main"], REDUCTION)

    text = doomed.run(f"pmix-custom status --stacks {doomed.job_id()}").ok().stdout
    picture = [line.split()[:2] for line in text.partition("Stacks\n")[2].splitlines()]
    assert [picture[line] for line in (0, 2, 4, 6)] == [
        ["rank", "2"], ["exchange_halo", RECEIVE], ["ranks", "0-1,"], ["exchange_halo", REDUCTION]]
    assert len(picture) == 8
    assert re.search(r"^  running +[\d-]+% CPU +ranks 0-3 on n1, n2$", text, re.MULTILINE)


def test_mpi4py_deadlock(doomed):
    assert [functions(group)[0] for group in deadlock(doomed, "mpi4py_deadlock.py")] == ["MPI_Recv", "MPI_Barrier"]


@pytest.mark.skipif(not any(os.path.exists(f"{place}/py-spy") for place in ("/usr/local/bin", "/usr/bin")),
                    reason="needs py-spy, which Debian lacks")
def test_python_frames(doomed):
    culprit, others = ([(frame["function"], frame["source"]) for frame in group["frames"][-2:]]
                       for group in deadlock(doomed, "mpi4py_deadlock.py"))
    assert culprit == [("exchange_halo", "mpi4py_deadlock.py:9"), ("<module>", "mpi4py_deadlock.py:14")]
    assert others[0] == ("exchange_halo", "mpi4py_deadlock.py:10")


def test_ranks_that_are_hard_to_sample_and_go_on_afterwards(cluster):
    step = cluster.start_srun("-N1 -n4 awkward_rank")
    step.await_output("ready", 4)
    (stopped,) = wait_until(lambda: [task for task in cluster.processes("awkward_rank")
                                     if task.status()["State"].startswith("T")], "rank 1 to stop")
    sleeper, *others = groups(cluster)
    assert functions(sleeper)[-2:] == ["evil\033[2J", "main"]
    assert [group["note"].partition(",")[0] for group in others] == [
        "stopped", "in uninterruptible sleep", "traced by a debugger"]
    text = cluster.run(f"pmix-custom status --stacks {cluster.job_id()}").ok().stdout
    assert "evil" in text and "\033" not in text
    assert re.search(r"^  uninterruptible +0% CPU +rank 2 on n1$", text, re.MULTILINE)

    stopped.signal(signal.SIGCONT)
    cluster.release()
    assert step.ok().lines.count("done") == 4


def test_node_that_does_not_answer_hides_no_other(cluster):
    step = start_paused(cluster, "-N3", 3)
    agent = cluster.process(AGENT, "n1")
    agent.signal(signal.SIGSTOP)
    found = groups(cluster)
    agent.signal(signal.SIGCONT)
    assert [group["ranks"] for group in found if group["note"] == "no answer from its node"] == [[[0, 0]]]
    assert {rank for group in found if "main" in functions(group) for span in group["ranks"] for rank in span} == {1, 2}
    cluster.release()
    check_done(step, 3)


def test_printed_before_we_end_the_step(cluster):
    step = cluster.srun("-N2 pmix_script init 1:hang fence", env=STACKS | {"SLURM_PMIX_TIMEOUT": 1})
    cause, heading, *picture = (line.text for line in step.messages)
    assert step.returncode == 1 and "PMIxTimeout=1" in cause and heading.endswith("are here:")
    assert re.search(r"rank 0 on n1\n.*PMIx_Fence.*rank 1 on n2\n.* pause ", "\n".join(picture), re.DOTALL)


def test_healthy_step_prints_none(cluster):
    check_done(cluster.srun("-N2 --time=5 pmix_script init fence finalize say=done", env=STACKS), 2)


@pytest.mark.slow
@pytest.mark.parametrize("job, step", [("--time=1", ""), ("", "--time=1")], ids=["of the job", "of the step"])
def test_printed_before_the_time_limit(cluster, job, step):
    result = cluster.salloc(f"-N2 -n4 {job}", f"{SRUN} {step} mpi_deadlock", env=STACKS, timeout=180)
    heading, *picture = (line.text for line in result.messages)
    assert "s before the time limit" in heading and len(picture) == 8 and RECEIVE in picture[2]
