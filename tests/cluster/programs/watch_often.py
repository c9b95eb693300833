#!/usr/bin/python3
"""watch_often.py TIMES SAMPLER RELEASE PID: watches the process so often, and prints each first report."""

import socket
import subprocess
import sys

times, sampler, release, pid = sys.argv[1:]
for _ in range(int(times)):
    ours, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, its:
        subprocess.run([sampler, release, str(2**28), "--watch", f"0:{pid}"], stdout=its, check=True)
        print(ours.recv(4096))
