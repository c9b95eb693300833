"""Makes a cluster's nodes look like large ones, and counts the CPU time of their servers apart from the ranks'.

On a real node each rank has a core, and all of them queue for one server. So the servers and the ranks get a CPU cgroup
each. The servers then never wait behind the ranks, and the kernel counts their time to the last exit.
"""
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from .plan import BenchmarkError

CGROUPS = Path("/sys/fs/cgroup")
MACHINE = "package:2 numa:4 l3:2 l2:8 l1d:1 core:1 pu:2"  # 128 cores
PROGRAMS = "/run/cluster/programs"
AS_RANK = "as-rank"


class Setup(NamedTuple):
    cgroup: str
    cluster_options: list[str]


def hierarchies() -> list[Path]:
    """The one that counts comes last."""
    if (CGROUPS / "cgroup.controllers").exists():
        return [CGROUPS]
    return list(dict.fromkeys((CGROUPS / name).resolve() for name in ("cpu", "cpuacct")))


def remove(cgroup: Path) -> None:
    deadline = time.monotonic() + 10
    while (cgroup / "cgroup.procs").read_text() and time.monotonic() < deadline:
        time.sleep(0.05)
    cgroup.rmdir()


def write_script(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(["#!/bin/sh -e", *lines, 'exec "$@"', ""]))
    path.chmod(0o755)


@contextmanager
def large_nodes() -> Iterator[Setup]:
    with ExitStack() as made:
        files = Path(made.enter_context(tempfile.TemporaryDirectory()))
        files.chmod(0o755)
        as_server, as_rank = [], []
        for number, hierarchy in enumerate(hierarchies()):
            parent = Path(tempfile.mkdtemp(prefix="pmix_custom.", dir=hierarchy))
            made.callback(remove, parent)
            parent.chmod(0o755)
            if hierarchy == CGROUPS:
                (parent / "cgroup.subtree_control").write_text("+cpu")
            for name in "servers", "ranks":
                (parent / name).mkdir()
                made.callback(remove, parent / name)
            # So that a rank can move itself.
            for members in parent / "cgroup.procs", parent / "ranks/cgroup.procs":
                members.chmod(0o666)
            as_server += [f"echo $$ >{parent}/servers/cgroup.procs", f"mkdir -p /run/cgroup{number}",
                          f"mount --bind {parent} /run/cgroup{number}"]
            as_rank.append(f"echo $$ >/run/cgroup{number}/ranks/cgroup.procs")
        # hwloc would cut the topology down to this machine's cpuset.
        as_server.append(f"mount -t tmpfs none {CGROUPS}")
        large = f"export HWLOC_XMLFILE={PROGRAMS}/machine.xml"
        write_script(files / "as-server", [*as_server, large])
        write_script(files / AS_RANK, [*as_rank, large])
        if subprocess.run(["lstopo-no-graphics", "--input", MACHINE, files / "machine.xml"], check=False).returncode:
            raise BenchmarkError("lstopo could not describe a large machine")
        yield Setup(str(parent / "servers"), ["-b", str(files), "-w", "as-server"])


def replace_cached_topologies(nodes: int) -> None:
    """Our agent takes no variables from slurmd. It has kept this machine's topology, after a line that dates it."""
    cache = "/run/cluster/spool/pmix_custom.topology.cache"
    for node in range(1, nodes + 1):
        subprocess.run(["on", f"n{node}", "sh", "-ec", f"sed -i 1q {cache}; cat {PROGRAMS}/machine.xml >>{cache}"],
                       check=True)


def cpu_ms(cgroup: str) -> float:
    if (usage := Path(cgroup, "cpuacct.usage")).exists():
        return int(usage.read_text()) / 1e6
    return int(Path(cgroup, "cpu.stat").read_text().split("usage_usec")[1].split()[0]) / 1e3
