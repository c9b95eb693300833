#!/usr/bin/python3
"""Without MPI_Init, makes communicators from every process set that this rank is in, and prints their members."""

import json
import os

import mpi4py

mpi4py.rc(initialize=False, finalize=False)
from mpi4py import MPI  # noqa: E402

session = MPI.Session.Init()
rank = session.Create_group("mpi://WORLD").rank


def members(group, tag):
    comm = MPI.Intracomm.Create_from_group(group, tag)
    ranks = comm.allgather(rank)
    comm.Free()
    return ranks


psets = sorted(session.Get_nth_pset(n) for n in range(session.Get_num_psets()))
groups = {name: session.Create_group(name) for name in psets}
world = groups["mpi://WORLD"]
record = {
    "rank": rank,
    "psets": {name: members(group, name) for name, group in groups.items() if group.rank != MPI.UNDEFINED},
    "parity": members(world.Incl(range(rank % 2, world.size, 2)), f"parity {rank % 2}"),
}
session.Finalize()
os.write(1, json.dumps(record).encode() + b"\n")
