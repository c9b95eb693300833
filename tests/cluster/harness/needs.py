"""Marks for tests that not every machine can run."""

import os
import re
import subprocess

import pytest


def _open_mpi_major() -> int:
    version = subprocess.run(["mpicc.openmpi", "--showme:version"], capture_output=True, text=True, check=True)
    return int(re.findall(r"Open MPI (\d+)", version.stdout + version.stderr)[0])


OPEN_MPI_MAJOR = _open_mpi_major()
LIBPMIX_MAJOR = int(subprocess.check_output(["pkg-config", "--modversion", "pmix"]).split(b".")[0])

needs_open_mpi_5 = pytest.mark.skipif(OPEN_MPI_MAJOR < 5, reason="needs Open MPI 5: contrib/test --debian 13")
needs_cgroups = pytest.mark.skipif(not os.path.exists("/sys/fs/cgroup/freezer/cgroup.procs"), reason="needs cgroup v1")
