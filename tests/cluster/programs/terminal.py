#!/usr/bin/python3
"""terminal.py COMMAND STEP...: runs a shell command on a pseudo-terminal, and plays its user.

A step `<PATTERN` waits for output, and `>TEXT` types. At the end it prints the exit code, and whether the terminal
has its first modes again.
"""

import os
import pty
import re
import subprocess
import sys
import termios

master, slave = pty.openpty()
modes = termios.tcgetattr(master)
child = subprocess.Popen(["setsid", "--ctty", "--wait", "bash", "-c", sys.argv[1]], stdin=slave, stdout=slave,
                         stderr=slave, env={**os.environ, "TERM": "dumb"})
os.close(slave)


def read():
    try:
        text = os.read(master, 4096).decode(errors="replace").replace("\r", "")
    except OSError:  # Nobody has the terminal open any more.
        return ""
    print(text, end="", flush=True)
    return text or " "


unread = ""
for step in sys.argv[2:]:
    if step.startswith(">"):
        os.write(master, step[1:].encode())
        continue
    while not (match := re.search(step[1:], unread, re.MULTILINE)):
        unread += read() or sys.exit(f"the terminal closed before {step}")
    unread = unread[match.end():]
while read():
    pass
print(f"\nexit code {child.wait()}, terminal {'restored' if termios.tcgetattr(master) == modes else 'left raw'}")
