#!/usr/bin/python3
"""Squares numbers in an MPIPoolExecutor that sizes itself by the universe."""

import json

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(number):
    return number * number, MPI.COMM_WORLD.size


if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        squares, workers = zip(*pool.map(square, range(10)))
    print(json.dumps({"rank": 0, "squares": squares, "workers": workers[0]}))
