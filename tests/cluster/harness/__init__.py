"""Drives contrib/cluster from pytest. conftest.py has the fixtures; test_mpi.py shows their use."""

import pytest

pytest.register_assert_rewrite("harness.checks")

from .checks import EXCHANGE, block, check_done, check_hello, check_usable, mounted, start_paused  # noqa: E402
from .cluster import COMPANION, MPI_TYPE, REAL_SRUN, SRUN, Cluster, Config  # noqa: E402
from .command import Command  # noqa: E402
from .processes import AGENT, KEEPER, Process  # noqa: E402
from .waiting import HANG_GUARD, wait_until  # noqa: E402

__all__ = [
    "AGENT", "COMPANION", "EXCHANGE", "HANG_GUARD", "KEEPER", "MPI_TYPE", "REAL_SRUN", "SRUN", "Cluster", "Command",
    "Config", "Process", "block", "check_done", "check_hello", "check_usable", "mounted", "start_paused", "wait_until",
]
