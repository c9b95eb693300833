"""Draws, plays and judges one pair. Needs nothing but the standard library, so that it also runs in a guest."""

import json
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

RANKS = 4
LIMIT_MIB = 120
GROW = f"grow={2 * LIMIT_MIB}"

EARLIER = ("nothing", "child killed", "child killed", "other step killed", "child crashed", "signal caught",
           "rank finished")
# What the culprit does, what our line must say if it can know, and the record's cause.
OF_ONE_RANK = {
    "crash": ("raise=11", "signal 11", "signal"),
    "exit": ("exit=3", "exited with code 3", "exit"),
    "kill": ("raise=9", "signal 9", "signal"),
    "abort": ("abort=7", "aborted the step with code 7", "abort"),
    "outgrow": (GROW, f"killed at the step's memory limit of {LIMIT_MIB} MiB", "memory"),
    "leaves first": ("exit=0", "exited with code 0", "exit"),
}
OF_THE_STEP = {
    "cancel": "scancel $SLURM_JOB_ID.0",
    "user's signal": "scancel --signal=USR1 $SLURM_JOB_ID.0",
    "signal to srun": "kill -TERM $!",
}
WRAPPERS = ("", "", "timeout 600", *(f"sh -c '\"$@\"; {then}' -" for then in ("exit $?", "true", "sleep 60")))
KERNELS = ("this", "this", "5.14", "4.18", "4.18 with the companion")


@dataclass(frozen=True)
class Pair:
    earlier: str
    later: str
    delay: float
    wrapper: str
    kernel: str
    program: str
    others_wait: bool
    culprit: int
    other: int

    @staticmethod
    def draw(seed: int) -> "Pair":
        dice = random.Random(seed)
        earlier, later = dice.choice(EARLIER), dice.choice([*OF_ONE_RANK, *OF_THE_STEP])
        if earlier == "rank finished" and later == "leaves first":
            earlier = "nothing"
        is_mpi = earlier != "rank finished" and dice.random() < 0.15
        return Pair(earlier, later, dice.choice((1, 1, 2)), dice.choice(WRAPPERS), dice.choice(KERNELS),
                    "mpi_script" if is_mpi else "pmix_script", dice.random() < 0.8, *dice.sample(range(RANKS), 2))

    def _actions(self) -> str:
        left = [rank for rank in range(RANKS) if self.earlier != "rank finished" or rank != self.other]
        meet = "barrier" if self.program == "mpi_script" else "fence=" + ",".join(map(str, left))
        incident = {
            "child killed": f"{self.culprit}:system=pmix_script+{GROW}",
            "child crashed": f"{self.culprit}:system=pmix_script+raise=11",
            "signal caught": "catch=12",
            "rank finished": f"fence {self.other}:finalize {self.other}:exit=0",
        }.get(self.earlier, "")
        cause = f"{self.culprit}:{OF_ONE_RANK[self.later][0] if self.later in OF_ONE_RANK else 'hang'}"
        if self.later == "leaves first":
            cause += f" {self.other}:await=react {self.other}:exit=1 hang"
        return f"init {incident} {meet} {self.culprit}:create=ready await=go {cause} {meet * self.others_wait} hang"

    def script(self, nodes: int) -> str:
        """For bash, in an allocation of RANKS tasks. A wrapper would not survive a signal that its program catches."""
        incident = {
            "other step killed": f"srun --mpi=none --overlap -N{nodes} -n{nodes} --mem=20M pmix_script grow=40",
            "signal caught": "" if self.wrapper else "scancel --signal=USR2 $SLURM_JOB_ID.0",
        }.get(self.earlier, "")
        task = f"{self.wrapper} {self.program} {self._actions()}"
        return f"""
            srun --mpi=pmix_custom --overlap --mem={LIMIT_MIB}M {task} 2>errors &
            pmix_script await=ready
            {incident}
            pmix_script create=incident await=go
            {OF_THE_STEP.get(self.later, "")}
            wait"""

    def play(self, nodes: int, directory: Path, start: Callable[[str], Callable[[], object]],
             logs: Callable[[], str]) -> Optional[str]:
        """Returns what is wrong, if anything.

        `start` runs a command in `directory`, which is empty, and returns a function that waits until its job has
        gone. `logs` gives what the slurmd logs have gained.
        """
        def await_truth(test: Callable[[], bool]) -> None:
            deadline = time.monotonic() + 120
            while not test():
                assert time.monotonic() < deadline, f"{self} hangs:\n{(directory / 'errors').read_text()}"
                time.sleep(0.05)

        (directory / "pair.sh").write_text(self.script(nodes))
        # The trial's one node has fewer CPUs than ranks.
        tasks = f"--ntasks-per-node={RANKS // nodes}" if nodes > 1 else f"-n{RANKS}"
        wait = start(f"salloc -Q -N{nodes} {tasks} --overcommit --mem=400M bash pair.sh")
        await_truth((directory / "incident").exists)
        if self.earlier == "child killed":
            await_truth(lambda: "has killed a process of the step for memory" in logs())
        time.sleep(self.delay * (self.earlier != "nothing"))
        (directory / "go").touch()
        if self.later == "leaves first":
            await_truth(lambda: f"rank {self.culprit} has gone without finalizing" in logs())
            (directory / "react").touch()
        wait()
        errors = (directory / "errors").read_text()
        records = [json.loads(text) for text in re.findall(r"pmix_custom_failure (.*)", logs())]
        fault = self.fault_in(re.findall(r"pmix_custom: (step .*)", errors), records)
        return fault and f"{fault}: {self}\n{self.script(nodes)}\n{errors}{records}"

    def fault_in(self, lines: list[str], records: list[dict[str, object]]) -> Optional[str]:
        if self.later != "outgrow" and "memory" in f"{lines}{records}":
            return "memory is blamed"
        if any(record["fault"] == "node" for record in records):
            return "a node is blamed"
        if self.later in OF_THE_STEP:
            if not all("as when Slurm or srun signals the step" in line for line in lines):
                return "the step's signal is not called that"
            return "the step's signal has left a record" if records else None
        return self._fault_about_rank(lines, records)

    def _fault_about_rank(self, lines: list[str], records: list[dict[str, object]]) -> Optional[str]:
        _, words, cause = OF_ONE_RANK[self.later]
        if not lines:
            return "nothing is said"
        # If the test is slow to let the other rank fail, the leaver gets a warning of its own first.
        if any(re.findall(r"ranks? ([\d-]+)", line)[:1] != [str(self.culprit)]
               for line in (lines[:1] if self.later == "leaves first" else lines)):
            return "another rank is named first"
        may_not_know = self.kernel != "this" and (self.wrapper or "companion" not in self.kernel)
        is_unknown = may_not_know and re.search(rf"rank {self.culprit} on \w+ ended without finalizing", lines[0])
        if words not in lines[0] and (not is_unknown or self.later in ("abort", "outgrow")):
            return "the cause is not named"
        if len(records) != 1 or not (is_unknown or records[0]["cause"] == cause):
            return "the record has another cause"
        if self.later != "leaves first" and records[0]["ranks"] != [[self.culprit] * 2]:
            return "the record has another rank"
        return None
