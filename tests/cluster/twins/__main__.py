"""Compares a range of seeds, on several clusters at once."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Iterator, Optional

from harness import Cluster, programs

from .comparison import CLUSTER, against_release, against_stock, smallest
from .scenario import CLIENTS, Scenario


def compare_seeds(seeds: Iterator[int], release_stage: Optional[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    with ExitStack() as running:
        def start(stage: str) -> Cluster:
            cluster = Cluster(CLUSTER, stage)
            running.callback(cluster.stop)
            return cluster

        ours = start(os.environ["PMIX_CUSTOM_STAGE"])
        compare = partial(against_stock, ours)
        if release_stage:
            compare = partial(against_release, start(release_stage), ours)
        for seed in seeds:
            scenario = Scenario.draw(seed)
            verdict = compare(scenario)
            counts[verdict.kind] += 1
            if verdict.is_difference:
                print(f"seed {seed} differs:\n{smallest(scenario, verdict, compare)}", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="contrib/twins")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--clusters", type=int, default=2 * (os.cpu_count() or 1))
    parser.add_argument("--release-stage")
    options = parser.parse_args()

    programs.build_named_in(" ".join(client.program for client in CLIENTS.values()))
    seeds = iter(range(options.first, options.first + options.count))
    with ThreadPoolExecutor(options.clusters) as pool:
        shares = [pool.submit(compare_seeds, seeds, options.release_stage) for _ in range(options.clusters)]
        counts = sum((share.result() for share in shares), Counter[str]())
    for kind, count in counts.most_common():
        print(f"{count:6} {kind}")
    different, skipped = counts["different"], counts["the oracle does not finish"]
    print(f"{counts.total() - different - skipped} passed, {different} failed, {skipped} skipped")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
