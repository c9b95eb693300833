"""The notice of a hang. Each test runs its jobs side by side, since each job waits for a minute and a half.

The simulator has the policy, in tests/sim/hang_test.cpp.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import AGENT, HANG_GUARD, SRUN
from harness.looking import line_of
from harness.needs import needs_breakpoints

pytestmark = [needs_breakpoints, pytest.mark.waits]

NOTICE = r"no rank of step \d+\.0 has moved for 60 s\. "
PATIENCE = 150 + HANG_GUARD
TORCH_PYTHON = os.environ.get("PMIX_CUSTOM_TORCH_PYTHON", "/usr/bin/python3")


def start(cluster, arguments, ranks, **env):
    """`srun -vv` logs the reason of each look that finds no hang."""
    step = cluster.start(f"{SRUN} -vv -n{ranks} {arguments}", env={"SLURM_PMIX_STACKS": "yes"} | env)
    step.await_output(r"^(\d+: )?ready", ranks, timeout=PATIENCE)
    # Ranks that spin must not starve other tests. The kernel may share out the CPUs by session first.
    spinners = [] if "slow_yield" in arguments else cluster.processes()
    for rank in (process for process in spinners if process.name.startswith(("mpi_", "mpich_"))):
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, rank.pid, 19)
            (rank.proc / "autogroup").write_text("19")
    return step


def job_of(step):
    return re.search(r"StepId=(\d+)\.0", step.stderr)[1]


def notice_of(step):
    try:
        step.await_output(NOTICE, timeout=PATIENCE)
    except AssertionError as error:
        raise AssertionError(re.findall("no hang, says.*", step.stderr)) from error
    (sentence,) = re.findall(f"{NOTICE}(.*)", step.stderr)
    return sentence


def cpu_ms_with_children(process):
    ticks = (process.proc / "stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def check_silent(step, reason):
    """Four looks are as long as a notice takes."""
    step.await_output(f"no hang, says .*({reason})", 4, timeout=PATIENCE)
    assert not re.search(NOTICE, step.stderr) and step.running, step


@pytest.mark.any_system
def test_a_hang_is_told_and_a_silent_solver_is_not(cluster):
    napping = f"env LD_PRELOAD={cluster.install_library('slow_yield')}"
    hung = start(cluster, f"-w n1,n2 {napping} mpi_hang stop", 3)
    solver = start(cluster, f"-w n3 {napping} mpi_hang solver", 2)
    assert notice_of(hung) == "Rank 2 on n2 is stopped, and the 2 others have not left MPI_Allreduce."
    hung.await_output(r"pmix_custom: +be_odd +mpi_hang\.c:")

    text = cluster.run(f"pmix-custom status {job_of(hung)}").ok().stdout
    seconds = re.search(r"^Held\n  for (\d+) s or more +rank 2 on n2 is stopped$", text, re.MULTILINE)[1]
    odd = cluster.process("mpi_hang", "n2")
    assert int(seconds) >= 60 and text.endswith(f"-w n2 --pty gdb -p {odd.inner_pid}\n")
    odd.signal(signal.SIGCONT)
    hung.await_output(r"pmix_custom: step \d+\.0 is moving again\.")

    check_silent(solver, "has returned from MPI_Allreduce")
    assert hung.running and len(re.findall(NOTICE, hung.stderr)) == 1
    cluster.run("scancel --me").ok()


@pytest.mark.slow
@pytest.mark.parametrize("program", ["mpi_hang", "mpich_hang"])
def test_the_odd_rank_is_named(clusters, record_property, program):
    cluster = clusters(nodes=2, private=True)
    cluster.start("dead_mount.py /tmp/dead", host="n2", user="root").await_output("mounted")
    cases = {"collective": "has not left MPI_Bcast", "thread tag": "has not left MPI_Recv", "stop": "is stopped",
             "write /tmp/dead/out.h5": "is asleep in a write to /tmp/dead/out.h5"}
    steps = {way: start(cluster, f"-N2 -m plane=2 {program} {way}", 3) for way in cases}
    for way, step in steps.items():
        assert notice_of(step) == f"Rank 2 on n2 {cases[way]}, and the 2 others have not left MPI_Allreduce."
        record_property(way.split()[0] + "_s", round(step.await_output(NOTICE) - step.await_output("^ready", 3)))
    steps["thread tag"].await_output(line_of("mpi_hang.c", "// the receive"))


@pytest.mark.slow
@pytest.mark.parametrize("program", ["mpi_hang", "mpich_hang"])
def test_nothing_is_said_of_a_healthy_job(clusters, record_property, program):
    cluster = clusters(cpus=16, private=True)
    solver = start(cluster, f"-w n1 {program} solver", 2)
    agent = cluster.process(AGENT, "n1")
    cpu_before = cpu_ms_with_children(agent)
    steps = [(solver, "has returned from MPI_Allreduce"),
             (start(cluster, f"-w n1,n2 {program} compute", 2), "rank 1 (computes|waits for a CPU)"),
             (start(cluster, f"-w n1,n2 {program} log /dev/null", 2), "rank 1 (has read or written|wakes up)")]
    if shutil.which("gdb"):
        cluster.write("debugged",
                      '#!/bin/sh\n[ $SLURM_PROCID = 0 ] || set -- gdb -q -batch -ex run --args "$@"\nexec "$@"')
        steps.append((start(cluster, f"-w n1,n2 ./debugged {program} tag", 2), "rank 1 is under a debugger"))
    cluster.root("tc qdisc add dev eth0 root tbf rate 200kbit burst 4kb latency 200ms", "n3")
    transfer = start(cluster, f"-w n3,n4 {program} transfer", 2, UCX_TLS="tcp,self")
    steps.append((transfer, "carried data|read or written"))

    suspended = start(cluster, f"-w n1,n2 {program} tag", 2)
    cluster.root(f"scontrol suspend {job_of(suspended)}")
    # The same hang in a later job shows that the time for a notice has passed.
    assert "MPI_Recv" in notice_of(start(cluster, f"-w n2 {program} tag", 2))
    assert not re.search(NOTICE, suspended.stderr)
    for step, reason in steps:
        check_silent(step, reason)
    looks = solver.stderr.count("no hang, says")
    record_property("looks", looks)
    record_property("cpu_ms_a_look", (cpu_ms_with_children(agent) - cpu_before) / looks)


@pytest.mark.slow
def test_ranks_that_wait_for_the_agents_and_ranks_that_only_sleep(clusters):
    cluster = clusters(nodes=2, cpus=16, private=True)
    sleeper = start(cluster, "-N2 sh -c 'echo ready; exec sleep 1000'", 2)
    calls = {"mpi_script init say=ready 2:hang finalize": "MPI_Finalize",
             "mpich_script init say=ready 2:hang finalize": "MPI_Finalize",
             "pmix_script init say=ready 2:hang fence": "PMIx_Fence"}
    steps = {call: start(cluster, f"-N2 -m plane=2 {call}", 3) for call in calls}
    for call, step in steps.items():
        odd, others = notice_of(step).split(", and ")
        assert odd.startswith("Rank 2 on n2 is asleep in pause, called by ")
        assert others == f"the 2 others have not left {calls[call]}."
    assert not re.search(NOTICE, sleeper.stderr)


@pytest.mark.slow
def test_without_perf_events_a_rank_that_spins_gets_no_notice(clusters):
    cluster = clusters(nodes=1, kernel="no-perf", private=True)
    step = start(cluster, f"env LD_PRELOAD={cluster.install_library('slow_yield')} mpi_hang solver", 2)
    check_silent(step, "wakes up")


@pytest.mark.slow
def test_pytorch_over_gloo(clusters):
    if subprocess.run([TORCH_PYTHON, "-c", "import torch"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs Debian's python3-torch, or a Python with torch in PMIX_CUSTOM_TORCH_PYTHON")
    cluster = clusters(nodes=2, cpus=16, private=True)
    script = "/run/cluster/programs/torch_hang.py"
    env = {"SLURM_PMIX_EXPORT": "torch", "GLOO_SOCKET_IFNAME": "eth0", "USE_LIBUV": 0, "OMP_NUM_THREADS": 1}
    steps = {way: start(cluster, f"-N2 -m plane=2 {TORCH_PYTHON} {script} {way}", 3, **env)
             for way in ("loader", "step", "slow")}
    torchrun = f"-m torch.distributed.run --nproc-per-node=3 --master-addr=127.0.0.1 {script} step"
    launched = start(cluster, f"{TORCH_PYTHON} {torchrun}", 1, GLOO_SOCKET_IFNAME="lo")
    assert re.match(r"A worker of rank 2 on n2 is asleep in .*, and the 2 others are asleep in ",
                    notice_of(steps["loader"]))
    assert re.match(r"Rank 2 on n2 is asleep in .*, and the 2 others are asleep in ", notice_of(steps["step"]))
    check_silent(steps["slow"], ".")
    assert re.match(r"A worker of rank 0 on n\d is asleep in .*, and 2 workers of rank 0 ", notice_of(launched))

    if Path(TORCH_PYTHON).with_name("py-spy").exists():
        steps["loader"].await_output(f"__getitem__ +{line_of('torch_hang.py', 'time.sleep(10**6)')}")
        steps["loader"].await_output(f"train +{line_of('torch_hang.py', 'backward()')}")
    job = job_of(steps["loader"])
    assert json.loads(cluster.run(f"pmix-custom status --json {job}").ok().stdout)["steps"][0]["odd"]["rank"] == 2
    assert "not connected" not in cluster.run(f"pmix-custom status {job_of(steps['slow'])}").ok().stdout
