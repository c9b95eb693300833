#!/usr/bin/python3
"""Rank 2 waits for a message that nobody sends, and the others wait for rank 2."""

from mpi4py import MPI


def exchange_halo(world):
    if world.rank == 2:
        world.Recv(bytearray(1), source=1)
    world.Barrier()


print("ready\n", end="", flush=True)
exchange_halo(MPI.COMM_WORLD)
