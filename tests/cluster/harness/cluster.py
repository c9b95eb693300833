"""A running contrib/cluster, and the ways to act and look inside it."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, NamedTuple, Optional, Union

from . import programs
from .command import Command
from .needs import OPEN_MPI_MAJOR
from .processes import AGENT, Process, names_in, processes_in
from .waiting import HANG_GUARD, attempts, wait_until

SCRIPT = Path(__file__).resolve().parents[3] / "contrib" / "cluster"

# Another type, such as Slurm's own "pmix", shows whether a test can tell the difference.
MPI_TYPE = os.environ.get("PMIX_CUSTOM_MPI_TYPE", "pmix_custom")
SRUN = f"srun --mpi={MPI_TYPE}"

# Variables for every command, such as "SLURM_PMIX_MAX_DESCRIBED_RANKS=0", to run the tests in another mode.
VARIABLES = dict(word.split("=", 1) for word in os.environ.get("PMIX_CUSTOM_VARIABLES", "").split())

REAL_SRUN = f"{programs.SLURM_PREFIX}/bin/srun"
PATH = f"{programs.SLURM_PREFIX}/bin:{programs.SLURM_PREFIX}/sbin:/usr/local/bin:/usr/bin:/bin"

COMPANION = (("plugstack.conf", "required spank_pmix_custom.so\n"),)  # for Config.files
ADDED_SPANK_PLUGINS = "include /run/cluster/programs/*.spank\n"  # for plugstack.conf; see add_spank_plugin()

Environment = Optional[Mapping[str, object]]


@dataclass(frozen=True)
class Config:
    nodes: int = 4
    cpus: Union[int, str] = 8
    slurm_conf: str = ""  # extra lines
    mpi_conf: Optional[str] = None
    files: tuple[tuple[str, str], ...] = ()  # name and text of further files beside slurm.conf
    flags: str = ""  # for contrib/cluster
    kernel: Optional[str] = None  # one that programs/old_kernel.c imitates for the slurmds

    def arguments(self, scratch: Path) -> list[str]:
        arguments = ["-n", str(self.nodes), "-c", str(self.cpus), *shlex.split(self.flags)]
        for line in self.slurm_conf.splitlines():
            arguments += ["-s", line]
        if self.kernel:
            (scratch / "programs").mkdir()
            shutil.copy(programs.build("old_kernel"), scratch / "programs")
            arguments += ["-b", str(scratch / "programs"), "-w", f"old_kernel {self.kernel}"]
        mpi_conf = () if self.mpi_conf is None else (("mpi.conf", self.mpi_conf),)
        for name, text in self.files + mpi_conf:
            (scratch / name).write_bytes(text.encode())
            arguments += ["-f", str(scratch / name)]
        return arguments


class Socket(NamedTuple):
    address: str
    port: int
    peer_address: str
    peer_port: int  # 0 for a listener

    @staticmethod
    def parse(local: str, peer: str) -> "Socket":
        def split(text: str) -> tuple[str, int]:
            address, _, port = text.rpartition(":")
            return address.strip("[]").removeprefix("::ffff:"), 0 if port == "*" else int(port)

        return Socket(*split(local), *split(peer))


def _launches(text: str) -> bool:
    return "--local" not in text and any(name in text for name in ("srun", "salloc", "sbatch", "pmix-custom "))


class Cluster:
    """Commands are shell text. They may name any program in ../programs, and start in the shared directory."""

    SHARED = "/run/cluster/shared"
    SPOOL = "/run/cluster/spool"
    PREFIX = "/run/pmix_custom"
    AGENT_PATH = f"{PREFIX}/libexec/pmix_custom/pmix-custom-agent"
    KEEPER_PATH = f"{PREFIX}/libexec/pmix_custom/pmix-custom-keeper"
    UID = 4242

    def __init__(self, config: Config, stage: Optional[str]) -> None:
        self.config = config
        self.hosts = [f"n{number}" for number in range(1, config.nodes + 1)]
        self.commands: list[Command] = []
        # hwloc's plugins take each rank and slurmstepd longer to load than most tests' own work, so only the clusters
        # that are about this machine's hardware keep them.
        hwloc = {} if config.cpus == "real" else {"HWLOC_PLUGINS_PATH": "/nonexistent"}
        with tempfile.TemporaryDirectory() as scratch:
            options = config.arguments(Path(scratch)) + (["-i", stage] if stage else [])
            # The cluster lives until `cat` sees the end of its input, so it also ends if we are killed.
            holder = 'echo "$(readlink /proc/self/ns/pid) $$ $PATH"; exec cat'
            self._script = subprocess.Popen([SCRIPT, *options, "--", "sh", "-c", holder], text=True, cwd="/",
                                            env={"PATH": PATH} | hwloc, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert self._script.stdout
            greeting = self._script.stdout.readline()
        assert greeting, f"the cluster did not start: {config}"
        self._pid_namespace, holder_pid, path = greeting.split()
        self._env = {"PATH": path, "CLUSTER": "/run/cluster", "SLURM_CONF": "/run/cluster/slurm.conf",
                     "OMPI_MCA_mpi_yield_when_idle": "1"}  # There are more ranks than cores.
        self._env |= hwloc | VARIABLES
        if OPEN_MPI_MAJOR >= 6:  # It finds no route between our nodes by itself, under mpirun too.
            self._env["OMPI_MCA_btl_tcp_if_include"] = "eth0"

        self._residents = {process.inner_pid: process for process in processes_in(self._pid_namespace)}
        self._anchors = {"head": self._residents[int(holder_pid)]}
        for host in self.hosts:
            self._anchors[host] = self._residents[int(self.path(f"/run/cluster/pid/{host}").read_text())]
        self.reset()

    def stop(self) -> None:
        for command in self.commands:
            command.resume()  # A stopped nsenter would never reap its child.
        self._script.communicate(timeout=HANG_GUARD)

    def reset(self) -> None:
        """Forgets the commands, log lines and shared files of earlier tests."""
        self.commands.clear()
        self._log_starts = {host: self._log_file(host).stat().st_size for host in self.hosts}
        subprocess.run(["find", f"{self.path(self.SHARED)}/", "-mindepth", "1", "-delete"], check=True)

    # Acting

    def start(self, text: str, *, host: str = "head", user: str = "mpiuser", env: Environment = None) -> Command:
        """Starts a command as "mpiuser", "otheruser" or "root"."""
        self.install(text)
        if _launches(text) and any(_launches(command.label) and not command.running for command in self.commands):
            self._let_jobs_complete()
        enter = ["nsenter", f"--target={self._anchors[host].pid}", "--pid", "--net", "--uts", "--mount", "--ipc",
                 "--cgroup", f"--wdns={self.SHARED}"]
        # Each program on the way to the command costs the suite seconds, so this does without as-user.
        uid = {"mpiuser": self.UID, "otheruser": self.UID + 1, "root": 0}[user]
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"] if uid else []
        identity = {"HOME": self.SHARED, "USER": user, "LOGNAME": user} if uid else {}
        variables = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
        command = Command(text, [*enter, *become, *variables, "bash", "-c", text], self._env | identity, self._stacks)
        self.commands.append(command)
        return command

    def run(self, text: str, *, host: str = "head", user: str = "mpiuser", env: Environment = None,
            timeout: float = HANG_GUARD) -> Command:
        return self.start(text, host=host, user=user, env=env).wait(timeout)

    def root(self, text: str, host: str = "head") -> str:
        """Runs a command that must succeed as root, and returns its output."""
        return self.run(text, host=host, user="root").ok().stdout

    def start_srun(self, arguments: str, *, user: str = "mpiuser", env: Environment = None) -> Command:
        return self.start(f"{SRUN} {arguments}", user=user, env=env)

    def srun(self, arguments: str, *, user: str = "mpiuser", env: Environment = None,
             timeout: float = HANG_GUARD) -> Command:
        return self.start_srun(arguments, user=user, env=env).wait(timeout)

    def start_salloc(self, options: str, script: str, *, env: Environment = None) -> Command:
        """Starts a script, which stops at its first error, inside an allocation."""
        return self.start(f"salloc --quiet {options} bash -ec {shlex.quote(script)}", env=env)

    def salloc(self, options: str, script: str, *, env: Environment = None, timeout: float = HANG_GUARD) -> Command:
        return self.start_salloc(options, script, env=env).wait(timeout)

    def install(self, text: str) -> None:
        """Builds and installs the programs that `text` names. Commands and written files get this unasked."""
        programs.install_named_in(text, self.path("/run/cluster/programs"))

    def write(self, name: str, text: str = "") -> str:
        """Makes a shared file that anyone may read and run, and returns its path in the cluster."""
        self.install(text)
        path = f"{self.SHARED}/{name}"
        self.path(path).write_text(text)
        self.path(path).chmod(0o755)
        return path

    def install_library(self, name: str) -> str:
        """Builds a library of ../programs/preload, and returns its path in the cluster."""
        path = f"/run/cluster/programs/{name}.so"
        shutil.copy(programs.build_library(name), self.path(path))
        return path

    def wrap(self, program: str, host: str, preface: str, shell: str = "/bin/sh") -> None:
        """Puts a script in a program's place, so the cluster must be private. `preface` comes before its exec."""
        original = f"{self.SHARED}/{program.rpartition('-')[2]}"
        self.root(f"cp {program} {original}")
        wrapper = self.write("wrapper", f'#!{shell}\n{preface} exec {original} "$@"\n')
        self.root(f"mount --bind {wrapper} {program}", host)

    def set_agents_variables(self, host: str, assignments: str) -> None:
        self.wrap(self.AGENT_PATH, host, assignments)

    def add_spank_plugin(self, name: str, arguments: str = "") -> None:
        """Slurm reads the stack anew for each step, so a cluster with ADDED_SPANK_PLUGINS takes one at any time."""
        plugin = self.install_library(name)
        self.path(f"{plugin}.spank").write_text(f"required {plugin} {arguments}\n")

    def release(self, name: str = "go") -> None:
        """Lets ranks that are at `await=NAME` go on."""
        self.write(name)

    def firewall(self, host: str, *, incoming: str = "", outgoing: str = "") -> None:
        """Replaces a host's nftables rules, which are separated by semicolons. Loopback stays open."""
        self.root(f"""nft -f - <<'RULES'
            flush ruleset
            table inet test {{
                chain incoming {{ type filter hook input priority 0; iif lo accept; {incoming}
                }}
                chain outgoing {{ type filter hook output priority 0; oif lo accept; {outgoing}
                }}
            }}\nRULES""", host)

    def reset_links(self, host: str, which: str = "") -> None:
        """Resets the TCP connections of a host's agents, or those that also match a filter of ss."""
        for link in self.sockets(AGENT, host, "established"):
            self.root(f"ss -tK sport = :{link.port} dport = :{link.peer_port} {which}", host)

    # Looking

    def path(self, path: str, host: str = "head") -> Path:
        """Where the tests find what a host calls `path`."""
        return self._anchors[host].proc / "root" / path.lstrip("/")

    def matching(self, pattern: str, host: str = "head") -> list[Path]:
        """A host's files that match a pattern. Path.glob would fail if Slurm removed a directory under it."""
        return [Path(found) for found in glob.glob(str(self.path(pattern, host)), include_hidden=True)]

    def _log_file(self, host: str) -> Path:
        return self.path(f"/run/cluster/log/{host}.log")

    def log(self, host: str) -> str:
        """What a node's slurmd log has gained during this test."""
        return self._log_file(host).read_bytes()[self._log_starts[host]:].decode(errors="replace")

    def await_log(self, host: str, text: str) -> None:
        wait_until(lambda: text in self.log(host), f"{text!r} in the log of {host}")

    def processes(self, name: Optional[str] = None, host: Optional[str] = None) -> list[Process]:
        return [process for process in processes_in(self._pid_namespace)
                if name in (None, process.name)
                and (host is None or process.uts_namespace == self._anchors[host].uts_namespace)]

    def process(self, name: str, host: str) -> Process:
        found = self.processes(name, host)
        assert len(found) == 1, f"expected one {name} on {host}: {found}"
        return found[0]

    def await_gone(self, name: str, *hosts: str) -> None:
        wait_until(lambda: not any(self.processes(name, host) for host in hosts), f"{name} to end on {hosts}")

    def process_of(self, command: Command) -> Process:
        """The process that a simple command became, such as srun itself."""
        (process,) = (process for process in self.processes() if process.parent == command.popen.pid)
        return process

    def sockets(self, name: str, host: str, state: str = "listening") -> list[Socket]:
        """The TCP sockets in one state that a host's processes of that name hold, apart from those on loopback."""
        rows = [line.split() for line in self.root(f"ss -Htnp state {state}", host).splitlines()]
        return [Socket.parse(row[2], row[3]) for row in rows if f'("{name}",' in row[-1] and "127.0.0.1:" not in row[2]]

    def agents_libpmix(self) -> str:
        return self.root(f"ldd {self.AGENT_PATH} | awk '/libpmix/ {{print $3}}'").strip()

    def plugin_directories(self) -> list[str]:
        """PluginDir, which ends with Slurm's own."""
        return self.root("sed -n 's/^PluginDir=//p' $SLURM_CONF").strip().split(":")

    def stock_plugin(self) -> Optional[str]:
        """The --mpi type that always means Slurm's own PMIx plugin, if that is installed."""
        listing = self.run("srun --mpi=list")
        found = re.search(r"pmix_v\d", listing.stdout + listing.stderr)
        return found[0] if found else None

    def job_id(self) -> int:
        """The id of the only running job."""
        return int(self.root("squeue --noheader --states=running --format=%A"))

    def leftovers(self) -> list[str]:
        """Whatever an idle cluster should not have."""
        found = [f"process {name} ({pid})" for pid, name in names_in(self.path("/proc"), but=self._residents)]
        for host in self.hosts:
            for directory, pattern in (("/tmp", "*"), ("/dev/shm", "*"), (self.SPOOL, "*pmix*")):
                found += [f"{host}:{directory}/{file.name}" for file in self.matching(f"{directory}/{pattern}", host)
                          if not file.name.startswith("pmix_custom.topology.")]
        if "-g" in self.config.flags:
            found += [f"cgroup {job.name}" for controller in ("memory", "devices")
                      for job in self.matching(f"/sys/fs/cgroup/{controller}/n*/*/uid_*/job_*")]
        return found or self._slurm_leftovers()

    def _let_jobs_complete(self) -> None:
        """Until an earlier job has, Slurm gives the next one other nodes. On a damaged node it never does."""
        for _ in attempts(5):
            completing = self.run("squeue --noheader --states=completing", user="root").stdout
            self.commands.pop()
            if not completing:
                return

    def _slurm_leftovers(self) -> list[str]:
        found = self.root("squeue --noheader --format='job %i is %T'; sinfo --noheader --format='%N is %T'")
        self.commands.pop()
        return [line for line in found.splitlines() if not line.endswith(" is idle")]

    def await_idle(self, timeout: float = HANG_GUARD / 2) -> None:
        """Checks that jobs, processes and files all go away."""
        for _ in attempts(timeout):
            if not (found := self.leftovers()):
                return
        raise AssertionError(f"left behind: {found}")

    def _stacks(self) -> str:
        """What every step waits for, and where its ranks are."""
        looking = self.start(f"for job in $(squeue -h -o %A); do timeout 20 {self.PREFIX}/bin/pmix-custom status "
                             "--stacks $job; done", user="root")
        with suppress(AssertionError):
            wait_until(lambda: not looking.running, "the stacks")
        return f"[stacks]\n{looking.stdout[:4000]}"

    def report(self) -> str:
        """What helps to understand a failed test."""
        logs = [f"[{host}.log]\n{self.log(host)[-3000:]}" for host in self.hosts[:4]]
        return "\n".join([*map(repr, self.commands[-6:]), *logs])
