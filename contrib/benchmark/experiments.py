"""Takes the samples. Runs as root inside contrib/cluster, and starts every step as an ordinary user."""
import dataclasses
import json
import os
import pwd
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from . import servers
from .plan import MEASURES, RIVALS, BenchmarkError, Experiment, Findings, Plan, Role

USER = "mpiuser"
RIVAL_ATTEMPTS = 4
SERVER_NAMES = {"slurmstepd", "pmix-custom-age", "pmix-custom-kee"}  # as the kernel shortens them


@contextmanager
def as_user(command: list[str], environment: dict[str, str], limit_seconds: float | None) -> Iterator[IO[str]]:
    """Yields the command's output. Afterwards ends its input, and requires it to succeed."""
    user = pwd.getpwnam(USER)
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, env=environment | {"HOME": user.pw_dir, "USER": USER}, cwd=user.pw_dir,
            user=user.pw_uid, group=user.pw_gid, extra_groups=[], start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True)
        assert process.stdout
        # Not wait(timeout): it polls, which would round the times up.
        watchdog = threading.Timer(limit_seconds or 0, os.killpg, [process.pid, signal.SIGKILL])
        watchdog.daemon = True
        if limit_seconds:
            watchdog.start()
        yield process.stdout
        process.communicate()
        watchdog.cancel()
        if process.returncode != 0:
            errors.seek(0)
            raise BenchmarkError(f"`{' '.join(command)}` ended with {process.returncode}:\n{errors.read(4000)}")


def processes(names: set[str]) -> list[Path]:
    """The cluster has its own PID namespace, so these are all ours."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if (process / "comm").read_text().strip() in names:
                found.append(process)
    return found


def pss_kib(process: Path) -> int:
    with suppress(FileNotFoundError, ProcessLookupError):
        return int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return 0


def await_quiet() -> None:
    """One step's teardown must not be charged to the next."""
    deadline = time.monotonic() + 60
    while processes(SERVER_NAMES):
        if time.monotonic() > deadline:
            raise BenchmarkError("a step's processes are still there 60 s after it ended")
        time.sleep(0.02)


@dataclasses.dataclass(frozen=True)
class Launcher:
    """One way to start a program on the whole allocation."""

    plan: Plan
    prefix: list[str]
    environment: dict[str, str]

    def run(self, *program: str) -> tuple[float, str]:
        """Returns the milliseconds from launch to exit, and the output."""
        await_quiet()
        start = time.perf_counter()
        with as_user([*self.prefix, *program], self.environment, self.plan.step_limit_seconds) as stream:
            output = stream.read()
        return (time.perf_counter() - start) * 1000, output

    def wireup(self, bytes_per_rank: int, rounds: int) -> dict[str, float]:
        output = self.run("wireup", str(bytes_per_rank), str(rounds))[1]
        ranks, *times = output.split() or [""]
        if ranks != f"ranks={self.plan.ranks}":
            raise BenchmarkError(f"wireup should have had {self.plan.ranks} ranks, but printed {output[:200]!r}")
        return {name: float(microseconds) / 1000 for name, microseconds in (pair.split("=") for pair in times)}

    def hello(self, program: str) -> float:
        milliseconds, output = self.run(program)
        if output.count(f" of {self.plan.ranks} on ") != self.plan.ranks:
            raise BenchmarkError(f"{program} should have had {self.plan.ranks} ranks, but printed {output[:200]!r}")
        return milliseconds

    def alltoall(self) -> float:
        milliseconds, output = self.run("alltoall")
        if output != f"{self.plan.ranks} ranks\n":
            raise BenchmarkError(f"alltoall should have had {self.plan.ranks} ranks, but printed {output[:200]!r}")
        return milliseconds

    def servers_cpu(self, *program: str, expected: str = "") -> float:
        """Milliseconds per node, from before the step until its last helper has gone. pmi2 works in srun too."""
        def used_ms() -> float:
            of_srun = resource.getrusage(resource.RUSAGE_CHILDREN)
            return servers.cpu_ms(self.plan.servers_cgroup) + (of_srun.ru_utime + of_srun.ru_stime) * 1000

        await_quiet()
        before = used_ms()
        output = self.run(servers.AS_RANK, *program)[1]
        await_quiet()
        if expected not in output:
            raise BenchmarkError(f"{program[0]} should have printed {expected!r}, but printed {output[:200]!r}")
        return (used_ms() - before) / self.plan.nodes

    def kib_per_node(self, *program: str) -> tuple[float, float]:
        """Of the servers, and of the ranks."""
        await_quiet()
        with as_user([*self.prefix, *program], self.environment, self.plan.step_limit_seconds) as stream:
            ready = sum(stream.readline() == "ready\n" for _ in range(self.plan.ranks))
            time.sleep(2)  # what counts is the memory that stays taken while the job computes
            of_servers, of_ranks = (sum(map(pss_kib, processes(names))) for names in (SERVER_NAMES, {program[0]}))
        if ready != self.plan.ranks:
            raise BenchmarkError(f"only {ready} of {self.plan.ranks} ranks of {program[0]} became ready")
        return of_servers / self.plan.nodes, of_ranks / self.plan.nodes


def memory(launcher: Launcher, bare: Launcher) -> dict[str, float]:
    of_servers, of_ranks = launcher.kib_per_node("hold")
    return {"memory": of_servers - bare.kib_per_node("sh", "-c", "echo ready; cat")[0], "rank_memory": of_ranks}


def cpu_of_hello(launcher: Launcher, program: str) -> float:
    return launcher.servers_cpu(program, expected=f" of {launcher.plan.ranks} on ")


def cpu_of_rounds(launcher: Launcher, *rounds_and_key: str, **variables: str) -> float:
    launcher = dataclasses.replace(launcher, environment=launcher.environment | variables)
    return launcher.servers_cpu("wireup", "256", "0", *rounds_and_key, expected=f"ranks={launcher.plan.ranks} ")


# Each takes a contender and `srun --mpi=none`, and gives values by measure.
EXPERIMENTS: dict[Experiment, Callable[[Launcher, Launcher], dict[str, float]]] = {
    "launch": lambda it, bare: {"launch": it.run("true")[0] - bare.run("true")[0]},
    "wireup": lambda it, _: it.wireup(256, 21),
    "wireup_64k": lambda it, _: {"collect_64k": it.wireup(64 * 1024, 5)["collect"]},
    "hello": lambda it, _: {"hello": it.hello("hello")},
    "mpich_hello": lambda it, _: {"mpich_hello": it.hello("mpich-hello")},
    "alltoall": lambda it, _: {"alltoall": it.alltoall()},
    "memory": memory,
    "cpu_mpi_init": lambda it, _: {"cpu_mpi_init": cpu_of_hello(it, "hello")},
    "cpu_mpich_init": lambda it, _: {"cpu_mpich_init": cpu_of_hello(it, "mpich-hello")},
    "cpu_known_key": lambda it, _: {"cpu_known_key": cpu_of_rounds(it, "1")},
    "cpu_numbered_keys": lambda it, _: {"cpu_numbered_keys": cpu_of_rounds(it, "1", "-allgather-shm")},
    "cpu_all_peers": lambda it, _: {"cpu_all_peers": cpu_of_rounds(it, "1", "own")},
    "cpu_all_peers_large": lambda it, _: {
        "cpu_all_peers_large": cpu_of_rounds(it, "1", "own", SLURM_PMIX_MAX_DESCRIBED_RANKS="0")},
    "cpu_rounds": lambda it, _: {"cpu_rounds": cpu_of_rounds(it, "25")},
}


@contextmanager
def allocation(plan: Plan) -> Iterator[dict[str, str]]:
    """Yields the environment of one job that holds the cluster, so that the scheduler is in no sample."""
    salloc = ["salloc", f"--nodes={plan.nodes}", f"--ntasks-per-node={plan.ranks_per_node}", "--immediate=60"]
    reporter = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
    with as_user([*salloc, sys.executable, "-c", reporter], dict(os.environ), None) as stream:
        if line := stream.readline():
            yield json.loads(line) | {"OMPI_MCA_mpi_yield_when_idle": "1"}


def cancel_steps() -> None:
    steps = subprocess.check_output(["squeue", "--steps", "--noheader", "--format=%i"], text=True).split()
    if steps:
        subprocess.run(["scancel", "--quiet", "--signal=KILL", *steps], check=False)


def take_samples(plan: Plan, job: dict[str, str]) -> Findings:
    def srun(mpi: str, environment: dict[str, str]) -> Launcher:
        return Launcher(plan, ["srun", f"--mpi={mpi}", f"--ntasks={plan.ranks}"], job | environment)

    mpirun = ["mpirun.openmpi", "--bind-to", "none", "-n", str(plan.ranks)]
    bare = srun("none", {})
    contenders: dict[Role, Launcher] = {
        "stock": srun(plan.stock, {}),
        "ours": srun(plan.ours, plan.our_environment),
        "mpirun": Launcher(plan, mpirun, job),
        "pmi2": srun("pmi2", {}),
        "hydra": Launcher(plan, ["mpiexec.mpich", "-n", str(plan.ranks)], job),
    }
    if plan.servers_cgroup:
        contenders["ours"].run("true")
        servers.replace_cached_topologies(plan.nodes)
    found = Findings(samples={name: {} for name in plan.measures}, repeated={}, bare_cpu=[])

    def sample(experiment: Experiment, role: Role) -> dict[str, float]:
        """A rival gets further attempts, which are counted. A failure of ours ends the benchmark."""
        for _ in range(0 if role == "ours" else RIVAL_ATTEMPTS - 1):
            try:
                return EXPERIMENTS[experiment](contenders[role], bare)
            except BenchmarkError as error:
                print(f"bench: {role} is run again, because {error}", file=sys.stderr)
                found["repeated"][role] = found["repeated"].get(role, 0) + 1
                cancel_steps()
        return EXPERIMENTS[experiment](contenders[role], bare)

    for run in range(plan.runs + 1):
        print(f"bench: {plan.nodes}x{plan.ranks_per_node}:", f"run {run} of {plan.runs}" if run else "warm-up",
              file=sys.stderr)
        for experiment in dict.fromkeys(MEASURES[name].experiment for name in plan.measures):
            roles: list[Role] = ["ours", *RIVALS.get(experiment, ["stock"])]
            first = run % len(roles)
            for role in roles[first:] + roles[:first]:
                for name, value in sample(experiment, role).items():
                    if run > 0 and name in plan.measures:
                        found["samples"][name].setdefault(role, []).append(value)
            if plan.servers_cgroup:
                found["bare_cpu"] += [bare.servers_cpu("true") for _ in range(2)]
    # One step with --mpi=none varies by as much as some of the measures come to, so all share one median.
    baseline = statistics.median(found["bare_cpu"] or [0])
    for by_role in found["samples"].values():
        for values in by_role.values():
            values[:] = [value - baseline for value in values]
    return found


def main() -> None:
    """Reads a plan from standard input and writes its findings to standard output, both as JSON."""
    plan = Plan(**json.load(sys.stdin))
    try:
        with allocation(plan) as job:
            json.dump(take_samples(plan, job), sys.stdout)
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
