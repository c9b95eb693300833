#!/usr/bin/python3
"""stranger.py ADDRESS PORT SECRET APPROACH...: approaches one of a step's listeners, and prints how each try ended.

SECRET is the step's, in hex. With it, each approach is wrong in just one way. doc/dev/protocol.md has the formats.
"""

import hmac
import os
import resource
import socket
import struct
import sys
from typing import Callable, Optional

CHUNK_HEADER = struct.Struct(">BBHIII")  # magic, urgent, type, tag, frame bytes, chunk bytes
MAGIC = 0xC5
HELLO, ANSWER = 2, 3
NODE = 3
PATIENCE = 30

address, port, secret = sys.argv[1], int(sys.argv[2]), bytes.fromhex(sys.argv[3])


def frame(kind: int, payload: bytes) -> bytes:
    return CHUNK_HEADER.pack(MAGIC, 0, kind, 0, len(payload), len(payload)) + payload


def receive(link: socket.socket) -> Optional[tuple[int, bytes]]:
    """The next frame's type and payload, or None once the listener has hung up."""
    try:
        header = link.recv(CHUNK_HEADER.size, socket.MSG_WAITALL)
        if not header:
            return None
        _, _, kind, _, _, size = CHUNK_HEADER.unpack(header)
        return kind, link.recv(size, socket.MSG_WAITALL)
    except ConnectionResetError:
        return None


def connect() -> socket.socket:
    return socket.create_connection((address, port), timeout=PATIENCE)


def greeted() -> tuple[socket.socket, bytes]:
    link = connect()
    greeting = receive(link)
    assert greeting
    return link, greeting[1]


def hello(greeting: bytes, *, key: bytes = secret, version_offset: int = 0, step_offset: int = 0) -> bytes:
    version, job, step = struct.unpack_from(">HII", greeting)
    name_and_nonce = struct.pack(">I", NODE) + os.urandom(16)
    proof = hmac.digest(key, struct.pack(">H", HELLO) + greeting + name_and_nonce + b"\0", "sha512")[:32]
    return frame(HELLO, struct.pack(">HII", version + version_offset, job, step + step_offset) + name_and_nonce + proof)


APPROACHES: dict[str, Callable[[bytes], bytes]] = {
    "correct": hello,
    "wrong-secret": lambda greeting: hello(greeting, key=bytes(32)),
    "replay": lambda _: hello(greeted()[1]),
    "other-step": lambda greeting: hello(greeting, step_offset=1),
    "other-version": lambda greeting: hello(greeting, version_offset=1),
    "reflection": lambda greeting: frame(HELLO, greeting + bytes(32)),
    "no-handshake": lambda _: frame(18, bytes(64)),
    "garbage": lambda _: b"GET / HTTP/1.1\r\nHost: n1\r\n\r\n",
    "oversized": lambda _: CHUNK_HEADER.pack(MAGIC, 0, HELLO, 0, 0xFFFFFFFF, 1024),
}


def approach(name: str) -> str:
    link, greeting = greeted()
    with link:
        link.sendall(APPROACHES[name](greeting))
        reply = receive(link)
    return "refused" if reply is None else "answered" if reply[0] == ANSWER else f"got frame {reply[0]}"


def idle(count: int) -> str:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    links = [connect() for _ in range(count)]
    print("idling", flush=True)
    for link in links:
        while receive(link):
            continue
    return "refused"


for name in sys.argv[4:]:
    print(name, idle(1000) if name == "idle" else approach(name), flush=True)
