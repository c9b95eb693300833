"""contrib/cluster itself: it serves its command, and leaves the machine as it was."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import HANG_GUARD, wait_until
from harness.cluster import SCRIPT
from harness.needs import needs_cgroups
from harness.processes import processes_in

pytestmark = pytest.mark.any_system

FREEZER = Path("/sys/fs/cgroup/freezer")


def run(*arguments, **options):
    return subprocess.run([SCRIPT, *arguments], capture_output=True, text=True, timeout=HANG_GUARD, **options)


def test_programs_from_a_private_directory_run_as_the_user(tmp_path):
    program = tmp_path / "greet"
    program.write_text('#!/bin/sh\necho "$(id -un) on $(hostname)"; exit 3\n')
    program.chmod(0o700)
    result = run("-n", "2", "-b", tmp_path, "--", "as-user", "srun", "-N2", "greet", cwd=tmp_path,
                 env=os.environ | {"SLURM_JOB_ID": "77", "SLURM_CONF": "/no/such/file"})
    assert sorted(result.stdout.splitlines()) == ["mpiuser on n1", "mpiuser on n2"]
    assert "chdir" not in result.stderr
    assert result.returncode == 3


@pytest.mark.parametrize("flags, ending", [
    pytest.param([], signal.SIGKILL, id="killed"),
    pytest.param(["-g"], signal.SIGTERM, id="terminated with cgroups", marks=needs_cgroups),
])
def test_nothing_outlives_it(flags, ending):
    mark = f"mark{os.getpid()}"
    command = (f"readlink /proc/self/ns/pid; {f'mkdir {FREEZER}/{mark};' if flags else ''}"
               f"srun sh -c 'echo running; exec sleep {HANG_GUARD:g}'")
    with subprocess.Popen([SCRIPT, "-n", "1", *flags, "--", "sh", "-c", command], stdout=subprocess.PIPE,
                          text=True) as script:
        namespace = script.stdout.readline().strip()
        assert script.stdout.readline() == "running\n"
        cgroups = [path.parent for path in FREEZER.glob(f"*/{mark}")]
        assert len(cgroups) == len(flags)
        with open(next(processes_in(namespace)).proc / "ns/pid"):  # Keeps another namespace from taking its number.
            script.send_signal(ending)
            script.wait(HANG_GUARD)
            wait_until(lambda: not list(processes_in(namespace)), "the cluster's processes to end")
    assert not any(cgroup.exists() for cgroup in cgroups)


@pytest.mark.parametrize("arguments, complaint", [
    (["-n", "0", "--", "true"], "-n takes a number"),
    (["-i", "/no/such/stage", "--", "true"], "/no/such/stage/run/pmix_custom is missing"),
    (["-n", "2"], "no command"),
])
def test_bad_usage(arguments, complaint):
    result = run(*arguments)
    assert result.returncode == 2 and complaint in result.stderr


def test_node_that_is_called_while_its_interface_is_set_up(tmp_path):
    # This `ip` makes the entry that answering such a call would, as soon as the node has its address.
    wrapper = tmp_path / "ip"
    wrapper.write_text(f"""#!/bin/sh
        [ "$1" = -batch ] || exec {shutil.which("ip")} "$@"
        sed '/^address add .* dev eth0/a neighbour add 10.77.0.1 dev eth0 nud incomplete' | {shutil.which("ip")} "$@"
        """)
    wrapper.chmod(0o755)
    result = run("-n", "1", "--", "srun", "hostname", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (result.returncode, result.stdout) == (0, "n1\n"), result.stderr
