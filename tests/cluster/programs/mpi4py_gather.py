#!/usr/bin/python3
"""Gathers every rank's host name with mpi4py, and prints them as a line of JSON."""

import json
import socket
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
sys.stdout.write(json.dumps({"rank": world.rank, "hosts": world.allgather(socket.gethostname())}) + "\n")
