"""Builds the programs in ../programs when a test first names them.

A C program's prefix picks its library. `mpich_x` without a source of its own is mpi_x.c built with MPICH.
One in C++ or Fortran is built with Open MPI. A comment `flags: ...` in a source adds to the compiler's.
A Python program keeps its suffix. Headers, and Python modules that start with `_`, are shared code.
"""

import atexit
import fcntl
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Optional

SOURCES = Path(__file__).resolve().parent.parent / "programs"

# The tests run on the Slurm whose srun is first in PATH, which need not be the system's.
SLURM_PREFIX = Path(shutil.which("srun") or "/usr/bin/srun").resolve().parents[1]

FLAGS = "-D_GNU_SOURCE -O1 -g -Wall -Wextra -pthread"

# Prefix: the compiler, and what else to link.
TOOLCHAINS = {
    "mpi": ("mpicc.openmpi", ""),
    "mpich": ("mpicc.mpich", shlex.quote(str(SOURCES / "ucx_no_close.c"))),
    "shmem": ("oshcc", ""),
    "pmix": ("cc", "$(pkg-config --cflags --libs pmix)"),
    "pmi2": ("cc", "-lpmi2"),
}

# pytest's workers inherit the variable, so each program is built once for all of them.
if "PMIX_CUSTOM_BINARIES" not in os.environ:
    os.environ["PMIX_CUSTOM_BINARIES"] = tempfile.mkdtemp(prefix="pmix_custom-programs.")
    atexit.register(shutil.rmtree, os.environ["PMIX_CUSTOM_BINARIES"])
BINARIES = Path(os.environ["PMIX_CUSTOM_BINARIES"])

COMPILERS = {".cpp": "mpicxx.openmpi -DOMPI_SKIP_MPICXX", ".f90": f"mpif90.openmpi -J{BINARIES}"}


def _source(name: str) -> Optional[Path]:
    stems = (name, re.sub("^mpich_", "mpi_", name))
    candidates = (SOURCES / f"{stem}{suffix}" for stem in stems for suffix in (".c", *COMPILERS))
    return next((source for source in candidates if source.exists()), None)


def _make_once(name: str, command: str) -> Path:
    output = BINARIES / name
    with open(BINARIES / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run(f"{command} -o {shlex.quote(str(output))}", shell=True, check=True)
    return output


def _compile(name: str, source: Path) -> Path:
    compiler, libraries = TOOLCHAINS.get(name.partition("_")[0], ("cc", ""))
    flags = " ".join([FLAGS, *re.findall(r"^(?://|!) flags: (.*)", source.read_text(), re.MULTILINE)])
    return _make_once(name, f"{COMPILERS.get(source.suffix, compiler)} {flags} {shlex.quote(str(source))} {libraries}")


def build(name: str) -> Path:
    """For a C program that runs outside the cluster."""
    return _compile(name, SOURCES / f"{name}.c")


def build_library(name: str) -> Path:
    """Builds ../programs/preload/NAME.c."""
    arguments = [f"-I{SLURM_PREFIX}/include", "-shared", "-fPIC", str(SOURCES / "preload" / f"{name}.c")]
    return _make_once(f"{name}.so", f"cc {FLAGS} {shlex.join(arguments)}")


def _install(file: Path, directory: Path) -> None:
    if not (directory / file.name).exists():
        Path(shutil.copy(file, directory)).chmod(0o755)


def build_named_in(text: str) -> list[Path]:
    """The files of each program whose name is a word of `text`."""
    files = []
    for word in set(re.findall(r"\b[a-z]\w{1,60}\b(?:\.py)?", text)):
        if source := _source(word):
            files.append(_compile(word, source))
        elif word.endswith(".py") and (SOURCES / word).exists():
            files += [SOURCES / word, *SOURCES.glob("_*.py")]
    return files


def install_named_in(text: str, directory: Path) -> None:
    for file in build_named_in(text):
        _install(file, directory)
