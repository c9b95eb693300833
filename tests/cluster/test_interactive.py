"""A program that goes wrong never takes an interactive shell along. These tests use a real pseudo-terminal."""

import shlex
import signal

import pytest

from harness import SRUN, wait_until

pytestmark = pytest.mark.waits

PROMPT = r"<bash-[\d.]+\$ "
SHELL = "bash --norc"
CTRL_C = ">\x03"


def start_session(cluster, command, *steps):
    return cluster.start(shlex.join(["terminal.py", command, *steps]))


def session(cluster, command, *steps):
    """Ends with a look at whether the shell is still there."""
    result = start_session(cluster, command, PROMPT, *steps, ">exit 42\n").wait()
    assert result.out[-1].text == "exit code 42, terminal restored", result
    return result


def run(command, outcome):
    return [f">{command}\n", f"<{outcome}", PROMPT]


def mishaps(program):
    return {
        "ctrl-c": [f">{program} init say=ready hang\n", "<0: ready", CTRL_C, PROMPT],
        "crash": run(f"{program} init raise=11", "Segmentation fault"),
        "abort": run(f"{program} init abort=7; echo code $?", "code 7"),
        "no finalize": run(f"{program} init; echo code $?", "code 0"),
        "gdb": run(f"gdb -nx -q -batch -ex run -ex kill --args {program} init raise=5", "killed"),
    }


@pytest.mark.parametrize("options, program", [
    ("-n1", "mpi_script"), ("-n1", "mpich_script"), ("-N2 -n4", "mpich_script"),
])
def test_the_shell_survives_its_programs_and_the_next_one_runs(cluster, options, program):
    hello = run(f"{program} hello", "rank 0 of 1")
    steps = [step for mishap in mishaps(program).values() for step in mishap + hello]
    assert "pmix_custom" not in session(cluster, f"{SRUN} {options} --pty {SHELL}", *steps).stdout


def test_a_program_that_needs_the_other_tasks_fails_alone(cluster):
    fails = run("pmix_script say=ready await=go init fence; echo code $?", "code [1-9]")
    result = start_session(cluster, f"{SRUN} -N2 -n4 --pty {SHELL}", PROMPT, *fails, *fails, ">exit 42\n")
    result.await_output("0: ready")
    status = f"pmix-custom status {cluster.job_id()} --json"
    wait_until(lambda: '"exited"' in cluster.run(status).stdout, "rank 1's end")
    cluster.release()
    assert result.wait().out[-1].text == "exit code 42, terminal restored", result


def test_a_wrapper_under_pty_is_no_shell(cluster):
    result = start_session(cluster, f"{SRUN} -N1 -n2 --pty sh -c 'mpich_script hello; exit 42'", "<rank 0 of 2").wait()
    assert result.out[-1].text == "exit code 42, terminal restored", result


def test_mpirun_in_a_shell_whose_allocation_is_larger(cluster):
    session(cluster, f"salloc --quiet -N1 -n4 {SRUN} -n1 --pty {SHELL}",
            *run("mpirun.openmpi --oversubscribe -n 2 mpi_script hello", "rank 1 of 2"))


def test_sallocs_shell_on_a_node(clusters):
    options = f'InteractiveStepOptions="--interactive --preserve-env --pty {SHELL}"'
    cluster = clusters(slurm_conf=f"MpiDefault=pmix_custom\nLaunchParameters=use_interactive_step\n{options}")
    result = session(cluster, "salloc --quiet -N2", *run("env | grep -c CUSTOM_TICKET", "^0$"),
                     *mishaps("mpich_script")["ctrl-c"], *run("mpich_script hello", "rank 0 of 1"),
                     *run("srun mpi_script init barrier 1:raise=11 hang", "rank 1 on n2 was killed"),
                     *run("srun mpi_script hello", "rank 1 of 2"))
    assert result.stdout.count("pmix_custom: ") == 1, result


def test_when_we_end_srun_the_terminal_is_restored_and_the_epilog_runs(clusters):
    cluster = clusters(private=True, slurm_conf="SrunEpilog=/run/cluster/shared/epilog")
    cluster.write("epilog", '#!/bin/sh\necho "$SLURM_SCRIPT_CONTEXT $*" >>epilog.out\n')
    result = start_session(cluster, f"{SRUN} -N2 --pty pmix_script init fence say=ready hang")
    result.await_output("0: ready")
    cluster.process("slurmstepd", "n2").signal(signal.SIGKILL)
    assert result.wait().out[-1].text == "exit code 1, terminal restored", result
    assert cluster.run("cat epilog.out").stdout == "epilog_srun pmix_script init fence say=ready hang\n"
