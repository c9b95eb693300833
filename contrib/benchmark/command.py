"""The command line: builds, starts a cluster for each shape, and reports."""
import argparse
import dataclasses
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from . import servers
from .plan import MEASURES, SERVER_MEASURES, BenchmarkError, Findings, Plan, is_of_servers
from .report import Results, Shape, table

CONTRIB = Path(__file__).resolve().parent.parent
DESCRIPTION = """\
Runs Slurm's own PMIx plugin ("stock") and pmix_custom ("ours") in turn on one private cluster, after one
warm-up, and prints ratios of medians. Needs root, or sudo, for the cluster and to install missing packages.
Slurm's TreeWidth is kept within the node count: above it, stock's fence without data sends nothing and is no barrier.
`contrib/bench --p2p ...` measures the transports' latency and bandwidth instead."""


def shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NODESxRANKS_PER_NODE, such as 16x4")
    return int(match[1]), int(match[2])


def measures(text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in MEASURES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(MEASURES)}")
    return text.split(",")


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="contrib/bench", description=DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="measures:\n" + "\n".join(f"  {name:21}{measure.meaning}" for name, measure in MEASURES.items()))
    option = parser.add_argument
    option("--shape", type=shape, action="append", metavar="NODESxRANKS",
           help="repeatable (default: 32x1, 16x4 and 4x64)")
    option("--runs", type=int, default=15, help="samples of each measure and contender (default: 15)")
    option("--measures", type=measures, metavar="NAME,...", help="default: all but those of --servers")
    option("--servers", action="store_true",
           help="the cpu_* measures instead, on two full nodes of a large machine's topology; needs root")
    option("--transport", choices=["tcp", "ucx", "ofi", "relay"], help="SLURM_PMIX_TRANSPORT for ours")
    option("--env", type=variable, action="append", default=[], metavar="NAME=VALUE", help="for ours; repeatable")
    option("--stock", default="pmix", metavar="TYPE", help="the --mpi type to compare with (default: pmix)")
    option("--ours", default="pmix_custom", metavar="TYPE", help="`--ours pmix` shows the noise (default: pmix_custom)")
    option("--tree-width", type=int, metavar="N", help="TreeWidth in slurm.conf (default: 16, or the nodes if fewer)")
    option("--stage", type=Path, help="use this staged build (see contrib/cluster -h) instead of building")
    option("--json", type=Path, metavar="FILE", help="also write every sample to FILE")
    option("--from-json", type=Path, action="append", metavar="FILE", help="report on FILE instead; repeatable")
    option("--plot", type=Path, metavar="FILE.svg", help="also draw the ratios")
    options = parser.parse_args(arguments)
    if options.runs < 2:
        parser.error(f"--runs is {options.runs}; a spread needs at least 2")
    if any(is_of_servers(name) != options.servers for name in options.measures or []):
        parser.error("--servers takes the cpu_* measures, and only those")
    if options.servers and os.geteuid() != 0:
        parser.error("--servers makes cgroups, so run it as root")
    for path in options.json, options.plot:
        if path and not os.access(path.resolve().parent, os.W_OK):
            parser.error(f"cannot write in the directory of {path}")
    return options


def output_of(*command: str | Path, text_in: str = "") -> str:
    done = subprocess.run(command, input=text_in, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"{command[0]} failed")
    return done.stdout.strip()


def describe_machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return ", ".join([
        f"{len(os.sched_getaffinity(0))} CPUs ({processor[1] if processor else platform.machine()})",
        f"Linux {platform.release()}",
        platform.freedesktop_os_release()["PRETTY_NAME"],
        output_of("env", f"PATH={os.environ['PATH']}:/usr/sbin", "slurmd", "-V"),
        "libpmix " + output_of("pkg-config", "--modversion", "pmix"),
    ])


def work_of(options: argparse.Namespace) -> list[tuple[tuple[int, int], list[str]]]:
    """Each shape, with its measures."""
    wanted = options.measures or [name for name in MEASURES if is_of_servers(name) == options.servers]
    if options.shape or not options.servers:
        return [(each, wanted) for each in options.shape or [(32, 1), (16, 4), (4, 64)]]
    work = [(each, [name for name in names if name in wanted]) for each, names in SERVER_MEASURES.items()]
    return [(each, names) for each, names in work if names]


def sample_on_cluster(plan: Plan, programs: Path, stage: Path | None, tree_width: int, extra: list[str]) -> Findings:
    sudo = [] if os.geteuid() == 0 else ["sudo", "--preserve-env"]
    findings: Findings = json.loads(output_of(
        *sudo, CONTRIB / "cluster", "-n", str(plan.nodes), "-c", str(plan.ranks_per_node), "-b", programs,
        "-s", f"TreeWidth={tree_width}", *(["-i", str(stage)] if stage else []), *extra,
        "--", "env", "-C", CONTRIB, sys.executable, "-B", "-m", "benchmark.experiments",
        text_in=json.dumps(dataclasses.asdict(plan))))
    return findings


def measure(options: argparse.Namespace, command: str) -> Results:
    must_build = not options.stage and "pmix_custom" in (options.stock, options.ours)
    builds = Path(output_of(CONTRIB / "build", *([] if must_build else ["--programs-only"])))
    stage = builds / "release/stage" if must_build else options.stage
    environment = dict(options.env) | ({"SLURM_PMIX_TRANSPORT": options.transport} if options.transport else {})

    results = Results(command=command, machine=describe_machine(), shapes=[])
    for (nodes, per_node), names in work_of(options):
        tree_width = options.tree_width or min(16, nodes)
        with servers.large_nodes() if options.servers else nullcontext(servers.Setup("", [])) as setup:
            plan = Plan(nodes, per_node, options.runs, names, options.stock, options.ours, environment, setup.cgroup)
            found = sample_on_cluster(plan, builds / "programs", stage, tree_width, setup.cluster_options)
        results["shapes"].append(Shape(nodes=nodes, ranks_per_node=per_node, tree_width=tree_width,
                                       samples=found["samples"], repeated=found["repeated"],
                                       bare_cpu=found["bare_cpu"]))
        if options.json:  # after each shape, so that a later failure doesn't lose it
            options.json.write_text(json.dumps(results) + "\n")
    return results


def load(path: Path) -> Results:
    try:
        stored = json.loads(path.read_text())
        return Results(command=stored["command"], machine=stored["machine"], shapes=stored["shapes"])
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} was not written by --json: {error!r}") from error


def main(arguments: list[str]) -> int:
    try:
        if "--p2p" in arguments:
            os.execv(CONTRIB / "bench-p2p", ["bench-p2p", *(word for word in arguments if word != "--p2p")])
        options = parse(arguments)
        if options.plot:
            output_of(CONTRIB / "install-packages", "plot")
        command = shlex.join(["contrib/bench", *arguments])
        all_results = list(map(load, options.from_json)) if options.from_json else [measure(options, command)]
        for results in all_results:
            print(f"{results['command']}\n{results['machine']}", *map(table, results["shapes"]), "", sep="\n\n", end="")
        if options.plot:
            from .plot import draw  # only this needs matplotlib
            draw(all_results, options.plot)
        return 0
    except (BenchmarkError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
