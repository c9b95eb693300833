#!/usr/bin/python3
"""mpi4py_spawn.py JSON: spawns a list of programs, each {"count": N, "args": [...], "info": {...}, "command": ...}.

Rank 0 prints what the children report, or the error. By default a child is this program, and its first argument says
what else it does: "nest" (spawn too), "crash", "abort", "hang", or "linger" (until the file "go" exists).
"""

import json
import os
import signal
import socket
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def say(record):
    os.write(1, json.dumps({"rank": world.rank, **record}).encode() + b"\n")


def spawn(programs):
    commands = [program.get("command", os.path.abspath(__file__)) for program in programs]
    arguments = [program.get("args", ["report"]) for program in programs]
    counts = [program.get("count", 1) for program in programs]
    infos = [MPI.Info.Create() for _ in programs]
    for info, program in zip(infos, programs):
        info.update(program.get("info", {}))
    if len(programs) == 1:
        children = world.Spawn(commands[0], arguments[0], counts[0], infos[0])
    else:
        children = world.Spawn_multiple(commands, arguments, counts, infos)
    reports = children.allgather(socket.gethostname())
    children.Disconnect()
    return reports


def be_child(parent, errand):
    if errand == "hang":
        say({"hanging": True})
        signal.pause()
    if errand == "crash" and world.rank == world.size - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if errand == "abort":
        world.Abort(42)
    parents = parent.allgather({
        "rank": world.rank, "size": world.size, "appnum": world.Get_attr(MPI.APPNUM), "host": socket.gethostname(),
        "cwd": os.getcwd(), "args": sys.argv[1:], "step": os.environ["SLURM_STEP_ID"],
        "env": {name: value for name, value in os.environ.items() if name.startswith("TEST_")},
        "cpus": os.environ.get("SLURM_CPUS_PER_TASK"), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "children": spawn([{"count": 2}]) if errand == "nest" else [],
    })
    parent.Disconnect()
    if errand == "linger":
        MPI.Finalize()
        while not os.path.exists("go"):
            time.sleep(0.02)
        os.write(1, f"the child of {parents[0]} says this\n".encode())
        os.write(2, b"and complains of that\n")


if MPI.Comm.Get_parent() != MPI.COMM_NULL:
    be_child(MPI.Comm.Get_parent(), sys.argv[1])
else:
    try:
        outcome = {"children": spawn(json.loads(sys.argv[1]))}
    except MPI.Exception as error:
        outcome = {"error": "spawn" if error.Get_error_class() == MPI.ERR_SPAWN else str(error)}
    if world.rank == 0:
        say({"universe": world.Get_attr(MPI.UNIVERSE_SIZE), **outcome})
