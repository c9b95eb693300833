#!/usr/bin/python3
"""mpi4py_ulfm.py RANK: that rank dies. The others shrink the world, and print who is left."""

import json
import os
import signal
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
world.Barrier()
if world.rank == int(sys.argv[1]):
    os.kill(os.getpid(), signal.SIGKILL)
try:
    while True:
        world.Barrier()
except MPI.Exception as error:
    # Open MPI 6 says ERR_OTHER if its own connection breaks before it hears of the death, under mpirun too.
    assert error.Get_error_class() in (MPI.ERR_PROC_FAILED, MPI.ERR_REVOKED, MPI.ERR_OTHER), error
    world.Revoke()
os.write(1, json.dumps({"rank": world.rank, "survivors": world.Shrink().allgather(world.rank)}).encode() + b"\n")
