"""The step's secret, which root can take from srun's memory."""

import base64
import re
import struct

from .processes import Process

TICKET = "SLURM_PMIX_CUSTOM_TICKET"


def ticket_of(srun: Process) -> str:
    with open(srun.proc / "mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw-p \S+ \S+ 0 ", (srun.proc / "maps").read_text(), re.M):
            memory.seek(int(start, 16))
            if found := re.search(TICKET.encode() + rb"=([\w-]{64,})", memory.read(int(end, 16) - int(start, 16))):
                return found[1].decode()
    raise AssertionError("srun holds no ticket")


def secret_in(ticket: str) -> bytes:
    raw = base64.urlsafe_b64decode(ticket + "==")
    _encoding, release_length = struct.unpack_from(">II", raw)
    return raw[struct.calcsize(f">II{release_length}sIIH"):][:32]
