"""The processes of a cluster, as seen from outside it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Container, Iterator

# The kernel keeps 15 characters of a name.
AGENT = "pmix-custom-age"
KEEPER = "pmix-custom-kee"


@dataclass(frozen=True)
class Process:
    pid: int  # outside the cluster
    inner_pid: int
    parent: int
    name: str
    uts_namespace: str

    @property
    def proc(self) -> Path:
        return Path(f"/proc/{self.pid}")

    def status(self) -> dict[str, str]:
        return _fields(self.proc / "status")

    def threads(self) -> list[dict[str, str]]:
        """The status of each, the main one first."""
        return [_fields(self.proc / "task" / thread / "status") for thread in os.listdir(self.proc / "task")]

    def environ(self) -> dict[str, str]:
        entries = (self.proc / "environ").read_text(errors="replace").split("\0")
        return {name: value for name, _, value in (entry.partition("=") for entry in entries if entry)}

    def memory_kib(self) -> int:
        """Resident memory that no file backs."""
        return int(self.status()["RssAnon"].split()[0])

    def signal(self, number: int) -> None:
        os.kill(self.pid, number)


def _fields(path: Path) -> dict[str, str]:
    lines = path.read_text(errors="replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def processes_in(pid_namespace: str) -> Iterator[Process]:
    """Every living process whose /proc/PID/ns/pid reads `pid_namespace`."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.readlink(f"/proc/{pid}/ns/pid") == pid_namespace:
                status = _fields(Path(f"/proc/{pid}/status"))
                yield Process(int(pid), int(status["NSpid"].split()[-1]), int(status["PPid"]), status["Name"],
                              os.readlink(f"/proc/{pid}/ns/uts"))
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            continue  # It has ended, or is not ours.


def names_in(proc: Path, but: Container[int]) -> Iterator[tuple[int, str]]:
    """The pid and name of each living process in a cluster's own /proc, which is far shorter than the machine's."""
    for pid in map(int, filter(str.isdigit, os.listdir(proc))):
        if pid not in but:
            with suppress(FileNotFoundError, ProcessLookupError):
                status = _fields(proc / f"{pid}/status")
                if status["State"][0] not in "ZX":
                    yield pid, status["Name"]
