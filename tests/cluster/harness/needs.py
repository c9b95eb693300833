"""Marks for tests that not every machine can run."""

import ctypes
import os
import platform
import re
import struct
import subprocess
from pathlib import Path

import pytest


def _open_mpi_major() -> int:
    version = subprocess.run(["mpicc.openmpi", "--showme:version"], capture_output=True, text=True, check=True)
    return int(re.findall(r"Open MPI (\d+)", version.stdout + version.stderr)[0])


def _agents_libpmix_major() -> int:
    """The clients use the system's, and the agent may have been built with another."""
    agent = Path(os.environ.get("PMIX_CUSTOM_STAGE", ""), "run/pmix_custom/libexec/pmix_custom/pmix-custom-agent")
    libraries = subprocess.run(["ldd", agent], capture_output=True, text=True, check=False).stdout
    if found := re.search(r"libpmix\S* => (\S+)", libraries):
        return int(re.findall(rb"OpenPMIx (\d+)\.", Path(found[1]).read_bytes())[0])
    return SYSTEM_LIBPMIX_MAJOR


def _mpich_release() -> tuple[int, ...]:
    version = subprocess.check_output(["mpichversion", "--version"], text=True)
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _has_breakpoints() -> bool:
    """Whether the kernel sets one for an instruction, in user mode."""
    call, length = {"x86_64": (298, 8), "aarch64": (241, 4)}.get(platform.machine(), (-1, 0))
    wanted = struct.pack("IIQQQQQIIQQ", 5, 72, 0, 0, 0, 0, 0x60, 0, 4, 0x10000, length)
    event = ctypes.CDLL(None).syscall(call, ctypes.create_string_buffer(wanted), 0, -1, -1, 0)
    if event >= 0:
        os.close(event)
    return bool(event >= 0) and _PARANOIA <= 2


_PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
MPICH_RELEASE = _mpich_release()
OPEN_MPI_MAJOR = _open_mpi_major()
SYSTEM_LIBPMIX_MAJOR = int(subprocess.check_output(["pkg-config", "--modversion", "pmix"]).split(b".")[0])
LIBPMIX_MAJOR = _agents_libpmix_major()

needs_open_mpi_5 = pytest.mark.skipif(OPEN_MPI_MAJOR < 5, reason="needs Open MPI 5: contrib/test --debian 13")
needs_cgroups = pytest.mark.skipif(not os.path.exists("/sys/fs/cgroup/freezer/cgroup.procs"), reason="needs cgroup v1")
needs_perf_events = pytest.mark.skipif(_PARANOIA > 2,
                                       reason="needs kernel.perf_event_paranoid=2, to sample ranks that spin")
needs_breakpoints = pytest.mark.skipif(not _has_breakpoints(), reason="needs perf's hardware breakpoints, for users")
needs_mpich_to_run_alone = pytest.mark.skipif(
    MPICH_RELEASE >= (5, 0), reason="MPICH 5 aborts where it finds PMIx and no PMI, so only --mpi=none runs it alone")


def unless_clients_are_older(reason: str) -> pytest.MarkDecorator:
    """The tests' clients have the system's libpmix, unless PMIX_CUSTOM_VARIABLES gives them an LD_LIBRARY_PATH."""
    are_the_systems = "LD_LIBRARY_PATH" not in os.environ.get("PMIX_CUSTOM_VARIABLES", "")
    return pytest.mark.skipif(are_the_systems and SYSTEM_LIBPMIX_MAJOR < 6 <= LIBPMIX_MAJOR,
                              reason=f"with clients of libpmix {SYSTEM_LIBPMIX_MAJOR}, {reason}")
