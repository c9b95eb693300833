"""Compares a range of seeds, on several clusters at once."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count
from typing import Iterator

from harness import Cluster, programs

from .comparison import CLUSTER, Allocation, Verdict, compare, describe, shortfall, smallest
from .drawing import draw


def compare_seeds(seeds: Iterator[int], differences: Iterator[int], to_shrink: int) -> list[Verdict]:
    verdicts = []
    cluster = Cluster(CLUSTER, os.environ["PMIX_CUSTOM_STAGE"])
    try:
        with closing(Allocation(cluster)) as allocation:
            for seed in seeds:
                verdicts.append(verdict := compare(allocation, draw(seed)))
                if verdict.faults:
                    if next(differences) < to_shrink:
                        verdict = smallest(verdict, partial(compare, allocation))
                    print(describe(seed, verdict), flush=True)
    finally:
        cluster.stop()
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="contrib/twins --gets")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--clusters", type=int, default=2 * (os.cpu_count() or 1))
    parser.add_argument("--shrink", type=int, default=3)
    options = parser.parse_args()

    programs.build_named_in("pmix_script")
    seeds = range(options.first, options.first + options.count)
    share = partial(compare_seeds, iter(seeds), count(), options.shrink)
    with ThreadPoolExecutor(options.clusters) as pool:
        shares = [pool.submit(share) for _ in range(min(options.clusters, options.count))]
        verdicts = [verdict for finished in shares for verdict in finished.result()]
    counts = sum((verdict.counts for verdict in verdicts), Counter[str]())
    for kind, gets in counts.most_common():
        print(f"{gets:6} gets: {kind}")
    if too_little := shortfall(counts, seeds):
        print(too_little)
    failed = sum(bool(verdict.faults) for verdict in verdicts)
    print(f"{len(verdicts) - failed} passed, {failed} failed, 0 skipped")
    return 1 if failed or too_little else 0


if __name__ == "__main__":
    sys.exit(main())
