#!/usr/bin/python3
"""mpi4py_connect.py ROLE: joins two groups of ranks, and prints whom each rank heard from across the link.

ROLE is "server" or "client" for two steps, or "halves" or "join" for the two halves of one step.
"""

import json
import socket
import sys
import time

from mpi4py import MPI

SERVICE = "test service"
world = MPI.COMM_WORLD


def serve(comm):
    port = None
    if comm.rank == 0:
        port = MPI.Open_port()
        MPI.Publish_name(SERVICE, port)
    link = comm.Accept(port)
    if comm.rank == 0:
        MPI.Unpublish_name(SERVICE, port)
        MPI.Close_port(port)
    return link


def look_up():
    while True:
        try:
            return MPI.Lookup_name(SERVICE)
        except MPI.Exception:
            time.sleep(0.05)


def connect(comm):
    return comm.Connect(look_up() if comm.rank == 0 else None)


def join():
    if world.rank == 0:
        listener = socket.create_server(("", 0))
        world.send((socket.gethostname(), listener.getsockname()[1]), dest=1)
        stream, _ = listener.accept()
    else:
        stream = socket.create_connection(world.recv(source=0))
    return MPI.Comm.Join(stream.fileno())


def halves():
    upper = world.rank >= world.size // 2
    return (connect if upper else serve)(world.Split(upper))


role = sys.argv[1]
link = {"server": lambda: serve(world), "client": lambda: connect(world), "halves": halves, "join": join}[role]()
heard = link.allgather([role, world.rank, socket.gethostname()])
link.Disconnect()
sys.stdout.write(json.dumps({"rank": world.rank, "heard": heard}) + "\n")
