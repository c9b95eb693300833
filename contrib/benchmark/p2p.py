"""Point-to-point latency and bandwidth of each transport, as ratios to a yardstick in the same run."""
import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .command import CONTRIB, describe_machine, output_of
from .plan import BenchmarkError
from .report import Comparison, median_and_quartiles

DESCRIPTION = """\
Sends 8-byte and 1 MiB messages between two processes over each transport, in turn with a yardstick: a bare socket for
tcp, ucx_perftest for ucx and fi_pingpong for ofi. All use TCP on the loopback of a private network namespace, and
two CPUs, which should be otherwise idle. Needs root, or sudo, for the namespace and to install missing packages."""

TRANSPORTS = {"tcp": "bare socket", "ucx": "ucx_perftest", "ofi": "fi_pingpong"}
MIB = 1 << 20
TIME_LIMIT_SECONDS = 60
CONTROL_PORT = "13337"
BUILD = """
. "$0/lib/common.sh"; . "$0/lib/build.sh"
"$0/install-packages" build fabrics cluster test
configure_build release CXXFLAGS="${CXXFLAGS:--O2}"
logged "$build/p2p.log" make -C "$build" -j"$jobs" contrib/p2p/p2p transport_ucx.la transport_ofi.la
echo "$build"
"""


@dataclass(frozen=True)
class Trial:
    size: int
    count: int
    ping_pong: bool
    polls: bool = True

    def label(self) -> str:
        if self.size < MIB:
            return f"latency, {'polling' if self.polls else 'asleep'}, µs"
        return f"bandwidth, {'ping-pong' if self.ping_pong else 'stream'}, MB/s"

    def figure(self, microseconds: float) -> float:
        return microseconds if self.size < MIB else self.size / microseconds


def trials(transport: str) -> list[Trial]:
    """fi_pingpong can neither stream nor sleep."""
    latency = Trial(8, 20_000, ping_pong=True)
    if transport == "ofi":
        return [latency, Trial(MIB, 300, ping_pong=True)]
    return [latency, Trial(8, 5_000, ping_pong=True, polls=False), Trial(MIB, 1_000, ping_pong=False)]


def cpus() -> list[str]:
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        raise BenchmarkError("two CPUs are needed")
    return [str(allowed[0]), str(allowed[-1])]


def ours(build: Path, transport: str, trial: Trial) -> float:
    """Like the yardsticks, returns microseconds per message."""
    return float(output_of("timeout", str(TIME_LIMIT_SECONDS), build / "contrib/p2p/p2p", transport, build / ".libs",
                           "ping-pong" if trial.ping_pong else "stream", "poll" if trial.polls else "sleep",
                           str(trial.size), str(trial.count), *cpus()))


def last_line_of_client(command: list[str], server_options: list[str], client_options: list[str]) -> str:
    server, client = (["timeout", str(TIME_LIMIT_SECONDS), "taskset", "-c", cpu, *command] for cpu in cpus())
    with subprocess.Popen(server + server_options, stdout=subprocess.DEVNULL) as process:
        try:
            while not output_of("ss", "-Hltn", f"sport = :{CONTROL_PORT}"):
                if process.poll() is not None:
                    raise BenchmarkError(f"{command[0]} did not start")
                time.sleep(0.01)
            return output_of(*client, *client_options, "127.0.0.1").splitlines()[-1]
        finally:
            process.terminate()


def ucx_perftest(trial: Trial) -> float:
    options = ["-t", "ucp_am_lat" if trial.ping_pong else "ucp_am_bw", "-s", str(trial.size), "-n", str(trial.count),
               "-w", str(trial.count // 10), "-E", "poll" if trial.polls else "sleep", "-f", "-v"]
    # Iterations, then the median, recent and overall latencies.
    return float(last_line_of_client(["ucx_perftest", "-p", CONTROL_PORT], [], options).split(",")[3])


def fi_pingpong(trial: Trial) -> float:
    command = ["fi_pingpong", "-p", "tcp", "-e", "rdm", "-S", str(trial.size), "-I", str(trial.count)]
    # The last columns are usec/xfer and Mxfers/sec.
    return float(last_line_of_client(command, ["-B", CONTROL_PORT], ["-P", CONTROL_PORT]).split()[-2])


def compare(build: Path, transport: str, trial: Trial, runs: int) -> list[str]:
    yardsticks: dict[str, Callable[[Trial], float]] = {
        "tcp": partial(ours, build, "socket"), "ucx": ucx_perftest, "ofi": fi_pingpong}
    both = Comparison(trial.label(), "", [], [])
    for _ in range(runs):
        both.theirs.append(trial.figure(yardsticks[transport](trial)))
        both.ours.append(trial.figure(ours(build, transport, trial)))
    low, high = both.interval()
    return [transport, both.label, TRANSPORTS[transport], median_and_quartiles(both.theirs),
            median_and_quartiles(both.ours), f"{both.ratio():.2f} ({low:.2f} to {high:.2f})"]


def measure(build: Path, transports: list[str], runs: int) -> None:
    output_of("ip", "link", "set", "lo", "up")
    os.environ.update(UCX_TLS="tcp", UCX_NET_DEVICES="lo", FI_PROVIDER="tcp")
    rows = [["transport", "measure", "yardstick", "its median (quartiles)", "ours", "ratio (95% interval)"]]
    rows += [compare(build, transport, trial, runs) for transport in transports for trial in trials(transport)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    ucx, fabric = output_of("pkg-config", "--modversion", "ucx", "libfabric").split()
    print(f"{describe_machine()}, UCX {ucx}, libfabric {fabric}; {runs} runs\n")
    for row in rows:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="contrib/bench --p2p", description=DESCRIPTION)
    parser.add_argument("--transport", choices=TRANSPORTS, action="append", help="repeatable (default: all)")
    parser.add_argument("--runs", type=int, default=11, help="samples of each measure and contender (default: 11)")
    parser.add_argument("--build", type=Path, help="use this build directory, after `make check`, instead of building")
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.runs < 2:
        parser.error(f"--runs is {options.runs}; a spread needs at least 2")
    try:
        if options.in_namespace:
            measure(options.build, options.transport or list(TRANSPORTS), options.runs)
            return 0
        build = options.build or output_of("bash", "-euc", BUILD, CONTRIB)
        sudo = [] if os.geteuid() == 0 else ["sudo", "--preserve-env"]
        return subprocess.call([*sudo, "unshare", "--net", CONTRIB / "bench-p2p", *arguments, "--in-namespace",
                                "--build", Path(build).resolve()])
    except (BenchmarkError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
