"""Plays seeds on the one-node Slurm of this machine, for contrib/cgroup-v2-trial. Runs as root."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Optional

from .pair import Pair


def play_here(pair: Pair, user: str, log: Path) -> Optional[str]:
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, user)
        logged = log.stat().st_size

        def start(command: str) -> Callable[[], None]:
            job = subprocess.Popen(["setpriv", "--reuid", user, "--regid", user, "--init-groups", *command.split()],
                                   cwd=directory, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

            def wait() -> None:
                job.wait(timeout=180)
                while subprocess.check_output(["squeue", "--noheader"], timeout=60):
                    time.sleep(0.2)

            return wait

        return pair.play(1, Path(directory), start, lambda: log.read_bytes()[logged:].decode(errors="replace"))


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("user")
    parser.add_argument("log", type=Path)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    # The machine has the one kernel that it has, which is older than Linux 6.15, and the companion.
    pairs = [Pair(**{**vars(Pair.draw(seed)), "kernel": "with the companion", "program": "pmix_script"})
             for seed in range(options.count)]
    faults = [fault for pair in pairs if (fault := play_here(pair, options.user, options.log))]
    print(*faults, f"  {len(faults)} of {len(pairs)} pairs have a wrong line", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
