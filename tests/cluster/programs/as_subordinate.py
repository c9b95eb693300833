#!/usr/bin/python3
"""as_subordinate.py COMMAND...: runs COMMAND as root of a new user namespace, once someone has written its maps."""

import ctypes
import os
import sys
import time
from pathlib import Path

CLONE_NEWUSER = 0x10000000

if ctypes.CDLL(None).unshare(CLONE_NEWUSER) != 0:
    sys.exit("as_subordinate.py: unshare failed")
print("unmapped", os.getpid(), flush=True)
while not Path("/proc/self/uid_map").read_text():
    time.sleep(0.02)
os.setresgid(0, 0, 0)
os.setresuid(0, 0, 0)
os.execvp(sys.argv[1], sys.argv[1:])
