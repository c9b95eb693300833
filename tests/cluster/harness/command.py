"""A command inside the cluster: its output as it arrives, and its outcome."""

import json
import re
import signal
import subprocess
import threading
import time
from operator import itemgetter
from typing import IO, Any, Callable, NamedTuple

from .waiting import HANG_GUARD, wait_until

MESSAGE_PREFIX = "pmix_custom: "

# What srun says if the job or step before has not quite gone, or after a test has stopped it. It is dropped.
ROUTINE_NOTE = re.compile(rb"srun: (job \d+ (queued and waiting for|has been allocated) resources|got SIGCONT"
                          rb"|Job \d+ step creation (temporarily|still) disabled|Step created for)")


class Line(NamedTuple):
    text: str
    time: float  # of arrival, by time.monotonic()


class Command:
    def __init__(self, label: str, argv: list[str], env: dict[str, str], explain_hang: Callable[[], str] = str) -> None:
        self.label = label
        self._explain_hang = explain_hang
        self.out: list[Line] = []
        self.err: list[Line] = []
        self.started = time.monotonic()
        self.ended = float("inf")
        self.popen = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                      stderr=subprocess.PIPE, start_new_session=True)
        self._threads = [
            threading.Thread(target=self._collect, args=(self.popen.stdout, self.out), daemon=True),
            threading.Thread(target=self._collect, args=(self.popen.stderr, self.err), daemon=True),
            threading.Thread(target=self._reap, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @staticmethod
    def _collect(stream: IO[bytes], lines: list[Line]) -> None:
        with stream:
            for line in stream:
                if not ROUTINE_NOTE.match(line):
                    lines.append(Line(line.decode(errors="replace").rstrip("\n"), time.monotonic()))

    def _reap(self) -> None:
        self.popen.wait()
        self.ended = time.monotonic()

    def __repr__(self) -> str:
        state = "still running" if self.running else f"exit code {self.returncode}"
        return f"$ {self.label}\n[{state}]\n[stdout]\n{self.stdout[-3000:]}[stderr]\n{self.stderr[-3000:]}"

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    @property
    def returncode(self) -> int:
        return self.popen.returncode

    @property
    def stdout(self) -> str:
        return "".join(f"{line.text}\n" for line in self.out)

    @property
    def stderr(self) -> str:
        return "".join(f"{line.text}\n" for line in self.err)

    @property
    def lines(self) -> list[str]:
        """The lines of stdout, sorted, since ranks print in no order."""
        return sorted(line.text for line in self.out)

    @property
    def messages(self) -> list[Line]:
        """What the plugin has told the user."""
        return [line for line in self.err if MESSAGE_PREFIX in line.text]

    def records(self) -> list[Any]:
        """The JSON objects that the ranks printed, one a line, in the order of their "rank"."""
        return sorted((json.loads(line.text) for line in self.out), key=itemgetter("rank"))

    def await_output(self, pattern: str, count: int = 1, timeout: float = HANG_GUARD) -> float:
        """Waits until `count` lines of stdout or stderr match, and returns when the last of them came."""
        def arrivals() -> list[float]:
            running = self.running
            times = sorted(line.time for line in self.out + self.err if re.search(pattern, line.text))
            assert running or len(times) >= count, f"ended without {count} x {pattern!r}\n{self}"
            return times[count - 1:]

        return wait_until(arrivals, f"{count} x {pattern!r} from `{self.label}`", timeout)[0]

    def resume(self) -> None:
        """Continues a stopped command. nsenter stops along with its child, and passes this on."""
        self.popen.send_signal(signal.SIGCONT)

    def wait(self, timeout: float = HANG_GUARD) -> "Command":
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        assert not self.running, f"hung for {timeout:g} s\n{self}{self._explain_hang()}"
        return self

    def ok(self) -> "Command":
        """Checks that the command ends with success, and with nothing on stderr."""
        self.wait()
        assert self.returncode == 0 and not self.err, f"expected a quiet success\n{self}"
        return self

    def says(self, *expected: str) -> None:
        """Checks that the command ends, having printed one message for each of `expected`, which is a part of it."""
        self.wait()
        assert len(self.messages) == len(expected), f"expected {len(expected)} messages\n{self}"
        assert all(part in line.text for part, line in zip(expected, self.messages)), f"expected {expected}\n{self}"

    def fails_with(self, *fragments: str) -> str:
        """Checks that the command fails with exactly one message, which has each fragment as whole words."""
        self.wait()
        assert self.returncode != 0, f"expected a failure\n{self}"
        assert len(self.messages) == 1, f"expected exactly one message\n{self}"
        message = self.messages[0].text
        for fragment in fragments:
            assert re.search(rf"(?<!\w){re.escape(fragment)}(?!\w)", message), f"expected {fragment!r}\n{self}"
        return message
