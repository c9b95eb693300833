#!/usr/bin/python3
"""Starts four workers as torchrun does. They compute for ever, but the third of rank 1 sleeps."""

import os
import subprocess
import sys
import time


def train():
    while True:
        pass


def load_data():
    time.sleep(3600)


if len(sys.argv) == 1:
    workers = [subprocess.Popen([sys.executable, __file__, str(number)]) for number in range(4)]
    while all(worker.poll() is None for worker in workers):
        time.sleep(3600)
else:
    print("ready", flush=True)
    if (os.environ["SLURM_PROCID"], sys.argv[1]) == ("1", "2"):
        print("sleeper", os.getpid(), flush=True)
        load_data()
    train()
