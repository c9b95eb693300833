#!/usr/bin/python3
"""Mounts a FUSE file system at argv[1], in which any file can be opened and no write ever returns. Needs root."""

import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, OPEN, WRITE, INIT, INTERRUPT = 1, 2, 3, 14, 16, 26, 36
ROOT, FILE = 1, 2


def attributes(node):
    return struct.pack("6Q10I", node, *[0] * 8, 0o40777 if node == ROOT else 0o100666, 1, *[0] * 5)


device = os.open("/dev/fuse", os.O_RDWR)
os.mkdir(sys.argv[1])
options = f"fd={device},rootmode=40777,user_id=0,group_id=0,allow_other"
assert ctypes.CDLL(None).mount(b"dead", sys.argv[1].encode(), b"fuse", 0, options.encode()) == 0
print("mounted", flush=True)
while True:
    _, operation, request, node = struct.unpack_from("IIQQ", os.read(device, 1 << 20))
    if operation in (WRITE, INTERRUPT, FORGET):
        continue
    reply = {INIT: struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 65536),
             LOOKUP: struct.pack("4Q2I", FILE, 0, 999, 999, 0, 0) + attributes(FILE),
             GETATTR: struct.pack("Q2I", 999, 0, 0) + attributes(node), OPEN: bytes(16)}.get(operation, b"")
    os.write(device, struct.pack("IiQ", 16 + len(reply), 0 if reply else -errno.ENOSYS, request) + reply)
