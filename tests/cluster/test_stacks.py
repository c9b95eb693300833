"""Where the ranks are: `pmix-custom status --stacks`, and PMIxStacks."""

import json
import platform
import re
import shutil
import signal

import pytest

from harness import AGENT, SRUN, check_done, start_paused, wait_until
from harness.looking import functions, line_of, look
from harness.needs import OPEN_MPI_MAJOR, needs_cgroups, needs_perf_events

PY_SPY = shutil.which("py-spy", path="/usr/local/bin:/usr/bin")
PYTHONS_RECEIVE = "MPI_Recv_c" if OPEN_MPI_MAJOR >= 6 else "MPI_Recv"  # mpi4py takes large counts where it can
STACKS = {"SLURM_PMIX_STACKS": "yes"}
RECEIVE, REDUCTION = line_of("mpi_deadlock.c", "// the receive"), line_of("mpi_deadlock.c", "// the reduction")


def groups(cluster, threads="stacks"):
    return look(cluster)[threads]


def deadlock(cluster, command, threads="stacks", env=None):
    """Returns the groups that are in MPI, once every rank has come to its call."""
    cluster.start_srun(f"-N2 --ntasks-per-node=2 {command}", env=env).await_output("ready", 4)

    def settled():
        found = [group for group in groups(cluster, threads) if "".join(functions(group)).startswith("MPI_")]
        return found if [group["ranks"] for group in found] == [[[2, 2]], [[0, 1], [3, 3]]] else None
    return wait_until(settled, "two groups")


def waiting_in(cluster, command, call):
    """Returns the frames of one rank, once it has come to `call`."""
    cluster.start_srun(f"-n1 {command}").await_output("ready")
    return wait_until(lambda: [group for group in groups(cluster) if call in functions(group)[:1]], call)[0]["frames"]


def picture(cluster):
    text = cluster.run(f"pmix-custom status --stacks {cluster.job_id()}").ok().stdout
    return text.partition("Stacks\n")[2].partition("Ranks\n")[0].splitlines()


@pytest.fixture
def doomed(cluster):
    yield cluster
    cluster.run("scancel --me").ok()


@needs_perf_events
@pytest.mark.parametrize("command, env", [
    pytest.param("mpi_deadlock", {}, id="Open MPI"),
    pytest.param("mpich_deadlock", {}, id="MPICH"),
    pytest.param("bash -c 'timeout 600 mpi_deadlock | grep --line-buffered ready'", {}, id="behind wrappers"),
    pytest.param("python3 -c 'import subprocess; ballast = b\"x\" * 2**26; subprocess.run([\"mpi_deadlock\"])'", {},
                 id="behind a larger wrapper", marks=pytest.mark.any_system),
    pytest.param("sh -c 'python3 -c \"import time; time.sleep(600)\" & mpich_deadlock; true'", {"SLURM_PMIX_PMI": "fd"},
                 id="beside a monitor", marks=pytest.mark.any_system),
])
def test_deadlock(doomed, command, env):
    culprit, others = deadlock(doomed, command, env=env)
    assert (functions(culprit), culprit["frames"][1]["source"]) == (["MPI_Recv", "exchange_halo", "main"], RECEIVE)
    assert (functions(others), others["frames"][1]["source"]) == (["MPI_Allreduce", "exchange_halo", "main"], REDUCTION)

    name = re.search(r"mpi(ch)?_deadlock", command)[0]
    seen = look(doomed)
    assert {group["command"] for group in seen["stacks"]} == {name}
    programs = {process.inner_pid for process in doomed.processes(name)}
    assert {rank["process"]["pid"] for node in seen["nodes"] for rank in node["ranks"]} == programs

    status = f"pmix-custom status --stacks {doomed.job_id()}"

    # On a busy machine a rank may get no CPU while it is looked at, or wait for a page, and then stands apart.
    def all_running():
        text = doomed.run(status).ok().stdout
        row = re.search(r"^  running +[\d-]+% CPU +ranks 0-3 on n1, n2 +\d+ threads ", text, re.MULTILINE)
        return row and text.count(f"({name})") == 2 and text
    text = wait_until(all_running, "two groups of running ranks")
    assert [line.split() for line in text.splitlines()[1:10:2]] == [
        ["Stacks"], ["MPI_Recv", culprit["frames"][0]["module"]], ["main", culprit["frames"][2]["source"]],
        ["MPI_Allreduce", others["frames"][0]["module"]], ["main", others["frames"][2]["source"]]], text
    assert f"  rank 2 on n2 ({name})\n" in text
    assert "To attach gdb to rank 2 on n2" in text and text.endswith(f" -w n2 --pty gdb -p {culprit['pid']}\n")


@pytest.mark.any_system
@needs_perf_events
@pytest.mark.parametrize("where", ["thread", "region"])
def test_deadlock_of_other_threads(doomed, where):
    culprit, others = deadlock(doomed, f"mpi_hybrid {where}", "other_threads")
    assert [functions(group)[:2] for group in (culprit, others)] == [
        ["MPI_Recv", "exchange_halo"], ["MPI_Allreduce", "exchange_halo"]]
    lines = "\n".join(picture(doomed))
    assert re.search(r"^  rank 2 on n2 \(mpi_hybrid, another thread\)\n +MPI_Recv", lines, re.MULTILINE)
    assert re.search(r"and \d+ idle threads$", lines)


@pytest.mark.any_system
@needs_perf_events
def test_healthy_hybrid_job_reads_in_a_few_lines(doomed):
    doomed.start_srun("-N2 --ntasks-per-node=2 mpi_hybrid healthy").await_output("ready", 4)
    headings = ["  ranks 0-3 on n1, n2 (mpi_hybrid)", "  ranks 0-3 on n1, n2 (mpi_hybrid, 12 other threads)"]
    lines = wait_until(lambda: (found := picture(doomed))[:1] == headings[:1] and headings[1] in found and found,
                       "work")
    assert [line.split()[0] for line in lines] == [
        "ranks", "relax", "main._omp_fn.0", "GOMP_parallel", "main", "ranks", "relax", "main._omp_fn.0", "and"]


@needs_perf_events
def test_inlined_frames_have_their_own_names_and_lines(doomed):
    frames = waiting_in(doomed, "mpi_inlined", "MPI_Recv")
    assert [(frame["function"], frame["source"]) for frame in frames[1:3]] == [
        ("solver::Grid::receive", line_of("mpi_inlined.cpp", "// the receive")),
        ("solver::advance", line_of("mpi_inlined.cpp", "// the loop"))]


@needs_perf_events
def test_fortran_names(doomed):
    frames = waiting_in(doomed, "mpi_module", "MPI_Recv")
    assert [frame["function"] for frame in frames] == ["MPI_Recv", "halo_mod::exchange", "advance", "MAIN__", "main"]


@pytest.mark.any_system
@pytest.mark.parametrize("argument, function", [("", "fixed_frame"), ("alloca", "growing_frame")])
def test_frames_of_earlier_calls_do_not_mislead(doomed, argument, function):
    frames = waiting_in(doomed, f"stale_frames {argument}", "pause")
    assert [frame["function"] for frame in frames] == ["pause", function, "caller", "main"]


@pytest.mark.any_system
@needs_perf_events
@pytest.mark.skipif(platform.machine() != "x86_64", reason="its program is in x86-64's assembly")
@pytest.mark.parametrize("place", ["in_stub", "in_epilogue", "in_realignment"])
def test_rank_that_runs_between_two_frames(doomed, place):
    frames = waiting_in(doomed, f"between_frames {place}", place)
    assert [frame["function"] for frame in frames] == [place, "caller", "main"]


@pytest.mark.any_system
@needs_perf_events
def test_odd_worker_stands_out(doomed):
    step = doomed.start_srun("-N2 workers.py")
    step.await_output("ready", 8)
    step.await_output("sleeper")
    (sleeper,) = (line.split()[1] for line in step.lines if "sleeper" in line)
    wait_until(lambda: f"  rank 1 on n2 (python3, pid {sleeper})" in picture(doomed)[:1], "the sleeper to come first")
    assert sum(group["count"] for group in groups(doomed) if group["command"] == "python3") == 8


@pytest.mark.any_system
@needs_perf_events
@pytest.mark.skipif(bool(PY_SPY), reason="the system has py-spy")
def test_python_without_py_spy_gets_one_hint(doomed):
    found = deadlock(doomed, "mpi4py_deadlock.py")
    assert [functions(group) for group in found] == [[PYTHONS_RECEIVE], ["MPI_Barrier"]]
    assert all("install py-spy" in group["note"] for group in found)


@pytest.mark.any_system
@needs_perf_events
def test_users_own_py_spy_is_used_and_can_stop_nothing(doomed):
    # This one says how it was called, and what it may do.
    doomed.write("py-spy", """#!/usr/bin/python3
import ctypes, os, sys
print(f"Thread {sys.argv[-1]} (active)")
print(f"    {sys.argv[2]} (a.py:1)")
print(f"    ptrace={ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[-1]), 0, 0)} (a.py:2)")
print(f"    fork={ctypes.CDLL(None).fork()} (a.py:3)")
print(f"    oom={open('/proc/self/oom_score_adj').read().strip()} (a.py:4)")
""")
    culprit, _ = deadlock(doomed, f"sh -c 'PATH={doomed.SHARED}:$PATH exec mpi4py_deadlock.py'")
    assert functions(culprit) == [PYTHONS_RECEIVE, "--nonblocking", "ptrace=-1", "fork=-1", "oom=1000"]


@pytest.mark.any_system
@needs_cgroups
def test_users_own_py_spy_gets_no_device_that_the_job_lacks(clusters):
    cluster = clusters(nodes=1, flags="-g",
                       slurm_conf="TaskPlugin=task/cgroup\nGresTypes=gpu\nNodeName=DEFAULT Gres=gpu:1",
                       files=(("gres.conf", "Name=gpu File=/dev/full\n"),
                              ("cgroup.conf", "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\nConstrainRAMSpace=no\n")))
    # The rank and its py-spy are one program, which says whether it can open the device.
    cluster.write("py-spy", """#!/usr/bin/python3 -u
import signal, sys
try:
    outcome = open("/dev/full") and "opened"
except PermissionError:
    outcome = "denied"
print(f"Thread {sys.argv[-1]} (active)\\n    {outcome} (a.py:1)")
if len(sys.argv) == 1:
    signal.pause()
""")
    for options, outcome in (("", "denied"), ("--gres=gpu:1", "opened")):
        step = cluster.start_srun(f"-n1 {options} env PATH={cluster.SHARED} py-spy")
        step.await_output(outcome)
        wait_until(lambda: functions(groups(cluster)[0])[0] == "pause", "the rank to pause")
        assert functions(groups(cluster)[0])[-1] == outcome
        cluster.run("scancel --me").ok()
        step.wait()
        cluster.await_idle()


@needs_perf_events
@pytest.mark.skipif(not PY_SPY and not shutil.which("py-spy"), reason="needs py-spy, which Debian lacks")
def test_python_frames(doomed):
    shutil.copy(PY_SPY or shutil.which("py-spy"), doomed.path(doomed.SHARED))
    culprit, others = ([(frame["function"], frame["source"]) for frame in group["frames"][-2:]]
                       for group in deadlock(doomed, f"sh -c 'PATH={doomed.SHARED}:$PATH exec mpi4py_deadlock.py'"))
    assert culprit == [("exchange_halo", "mpi4py_deadlock.py:9"), ("<module>", "mpi4py_deadlock.py:14")]
    assert others[0] == ("exchange_halo", "mpi4py_deadlock.py:10")


@pytest.mark.any_system
def test_ranks_that_are_hard_to_sample_and_go_on_afterwards(cluster):
    step = cluster.start_srun("-N1 -n5 awkward_rank")
    step.await_output("ready", 5)
    (stopped,) = wait_until(lambda: [task for task in cluster.processes("awkward_rank")
                                     if task.status()["State"].startswith("T")], "rank 1 to stop")
    found = groups(cluster)
    assert ["evil\033[2J", "main"] in [functions(group)[-2:] for group in found]
    noted = [[group for group in found if (group["note"] or "").startswith(note)]
             for note in ("stopped", "in uninterruptible sleep", "traced by a debugger")]
    assert [[group["ranks"] for group in alike] for alike in noted] == [[[[1, 1]]], [[[2, 2]]], [[[3, 3]]]]
    assert functions(noted[0][0]) == ["raise", "main"]
    text = cluster.run(f"pmix-custom status --stacks --all {cluster.job_id()}").ok().stdout
    assert "evil" in text and "\033" not in text

    stopped.signal(signal.SIGCONT)
    cluster.release()
    assert step.ok().lines.count("done") == 5


@pytest.mark.any_system
def test_the_gdb_command_reaches_the_odd_rank_of_the_only_job(doomed):
    doomed.start_srun("-N3 pmix_script init say=ready 1:hang fence").await_output("ready", 3)

    def odd():
        (step,) = json.loads(doomed.run("pmix-custom status --stacks --json").ok().stdout)["steps"]
        return len(step["stacks"]) == 2 and "pause" in functions(step["stacks"][0]) and step["odd"]
    found = wait_until(odd, "two groups")
    assert found["rank"] == 1
    if not shutil.which("gdb"):
        pytest.skip("needs gdb, to run the command")
    session = doomed.run(found["gdb"].replace("--pty gdb", "gdb -batch -ex bt")).stdout
    assert re.search(r"^#0 .*pause ", session, re.MULTILINE), session


@pytest.mark.parametrize("launch", ["mpiexec.mpich -n 4 mpich_script",
                                    "mpirun.openmpi --oversubscribe -n 4 mpi_script"])
def test_no_false_rank_under_an_mpis_own_launcher(clusters, launch):
    cluster = clusters(nodes=2, slurm_conf="MpiDefault=pmix_custom")
    cluster.run(f"sbatch -N2 --ntasks-per-node=2 -o out --wrap '{launch} init say=ready await=go finalize'").ok()
    wait_until(lambda: cluster.run("grep -c ready out").stdout == "4\n", "the ranks")
    answer = cluster.run("pmix-custom status --stacks")
    cluster.release()  # A launcher that is cancelled may leave its files in /tmp.
    assert "mpirun or Hydra" in answer.stdout + answer.stderr and "(null)" not in answer.stderr
    assert not re.search(r"ranks? \d", answer.stdout)
    if "mpich" in launch:
        assert "tasks 0-1 on n1, n2 (mpich_script, 4 processes)" in answer.ok().stdout


@pytest.mark.any_system
def test_roots_own_job(cluster):
    step = cluster.start_srun("-n1 pmix_script init say=ready await=go finalize say=done", user="root")
    step.await_output("ready")
    reason = "privileges that the sampler lacks"
    assert reason in look(cluster, "root")["stacks"][0]["note"]
    cluster.release()
    check_done(step, 1)
    assert reason in cluster.run("pmix-custom doctor", user="root").stdout


@pytest.mark.any_system
def test_node_whose_libpmix_is_stuck(cluster):
    step = start_paused(cluster, "-N2", 2)
    agent = cluster.process(AGENT, "n2")
    threads = [int(status["NSpid"].split()[-1]) for status in agent.threads()[1:]]
    holders = [cluster.start(f"exec stop_thread {thread}", user="root") for thread in threads]
    for holder in holders:
        holder.await_output("stopped")
    found = look(cluster)
    assert [node["libpmix_is_stuck"] for node in found["nodes"]] == [False, True]
    assert sum(group["count"] for group in found["stacks"] if "main" in functions(group)) == 2
    assert "libpmix does not answer on n2" in cluster.run(f"pmix-custom status {cluster.job_id()}").ok().stdout
    for holder in holders:
        cluster.process_of(holder).signal(signal.SIGKILL)
    cluster.release()
    check_done(step, 2)


def test_suspended_job(cluster):
    step = start_paused(cluster, "-N2", 2)
    job = cluster.job_id()
    cluster.root(f"scontrol suspend {job}")

    def stopped():
        found = look(cluster, job=job)["stacks"]
        return found if all(group["note"] == "stopped" for group in found) else None
    assert all(functions(group)[-1] == "main" for group in wait_until(stopped, "the ranks to stop"))
    cluster.root(f"scontrol resume {job}")
    cluster.release()
    check_done(step, 2)


@pytest.mark.any_system
def test_suspended_batch_job(doomed):
    doomed.run(f"sbatch -N2 --wrap '{SRUN} pmix_script init fence say=ready hang' -o out").ok()
    wait_until(lambda: doomed.run("grep -c ready out").stdout == "2\n", "the ranks")
    job = doomed.job_id()
    doomed.root(f"scontrol suspend {job}")
    answer = doomed.run(f"pmix-custom status {job}")
    doomed.root(f"scontrol resume {job}")
    assert answer.returncode == 1 and f"job {job} is suspended, and so is its srun on n1" in answer.stderr


@pytest.mark.any_system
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


@pytest.mark.any_system
def test_printed_before_we_end_the_step(cluster):
    step = cluster.srun("-N2 pmix_script init 1:hang fence", env=STACKS | {"SLURM_PMIX_TIMEOUT": 1})
    cause, heading, *lines = (line.text for line in step.messages)
    assert step.returncode == 1 and "PMIxTimeout=1" in cause and heading.endswith("are here:")
    assert re.search(r"rank 0 on n1 .*PMIx_Fence.*rank 1 on n2 .* pause ", "\n".join(lines), re.DOTALL)


@pytest.mark.any_system
def test_healthy_step_prints_none(cluster):
    check_done(cluster.srun("-N2 --time=5 pmix_script init fence finalize say=done", env=STACKS), 2)


@pytest.mark.slow
@pytest.mark.parametrize("job, step", [("--time=1", ""), ("", "--time=1")], ids=["of the job", "of the step"])
def test_printed_before_the_time_limit(cluster, job, step):
    result = cluster.salloc(f"-N2 -n4 {job}", f"{SRUN} {step} mpi_deadlock", env=STACKS, timeout=180)
    heading, *lines = (line.text for line in result.messages)
    assert "s before the time limit" in heading and len(lines) == 9 and RECEIVE in lines[2]


@pytest.mark.any_system
@pytest.mark.slow
@pytest.mark.parametrize("first", [1, 10])
def test_printed_before_a_limit_that_has_changed(cluster, first):
    step = cluster.start_srun(f"-N1 --time={first} pmix_script init say=ready hang", env=STACKS)
    step.await_output("ready")
    cluster.root(f"scontrol update job={cluster.job_id()} timelimit=2")
    assert 80 < step.await_output("before the time limit", timeout=180) - step.started < 120
    cluster.run("scancel --me").ok()
