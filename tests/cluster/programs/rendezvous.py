#!/usr/bin/python3 -S
"""Meets as PyTorch's env:// does: rank 0 listens on the given port, and the others call it."""

import os
import socket
import time

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if rank == 0:
    listener = socket.create_server(("", address[1]))
    callers = sorted(int(listener.accept()[0].recv(16)) for _ in range(size - 1))
    print("heard", *callers, "at", *address)
else:
    while (link := socket.socket()).connect_ex(address) != 0:
        time.sleep(0.05)
    link.send(str(rank).encode())
