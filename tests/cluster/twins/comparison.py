"""Runs a scenario under an oracle and under us, and judges the difference."""

import re
import shlex
from typing import Callable, NamedTuple, Optional

from harness import HANG_GUARD, Cluster, Config

from .scenario import CLIENTS, CPUS, NODES, Scenario

CLUSTER = Config(nodes=NODES, cpus=CPUS, slurm_conf="KillWait=2\nTreeWidth=2")
ORACLES_PATIENCE = 10
SCRIPT_ERROR = 99  # as in programs/script.h

# Those of doc/runbook.md.
RECIPES = {
    "pmix": "SLURM_PMIX_PMI=no",
    "pmi2": "SLURM_PMIX_PMI=fd",
}


class Outcome(NamedTuple):
    command: str
    code: Optional[int]  # None if it hung
    results: list[str]
    messages: list[str]

    def __str__(self) -> str:
        ending = "hangs" if self.code is None else f"exits with {self.code}"
        return "\n    ".join([f"  $ {self.command}", f"{ending}: {self.results[:6]}", *self.messages])


class Verdict(NamedTuple):
    kind: str
    evidence: tuple[Outcome, ...] = ()

    @property
    def is_difference(self) -> bool:
        return bool(self.evidence)


def run(cluster: Cluster, scenario: Scenario, mpi_type: str, variables: str = "",
        patience: float = HANG_GUARD) -> Outcome:
    command = scenario.command(mpi_type).replace("srun ", f"{variables} srun ".lstrip(), 1)
    cluster.reset()
    # MPI libraries can't read the memory of a rank in another user namespace.
    variables_of_site = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma",
                         "UCX_TLS": "tcp,self", "UCX_LOG_LEVEL": "error"}
    ran = cluster.run(f"timeout --kill-after=5 {patience:g} bash -c {shlex.quote(command)}", env=variables_of_site,
                      timeout=patience + 30)
    hung = ran.ended - ran.started >= patience
    if ran.returncode != 0:
        cluster.root("scancel --signal=KILL --user=mpiuser || true")
    results = [line for line in ran.lines if re.match(r"\d+(: |$)|rank ", line)]
    return Outcome(command, None if hung else ran.returncode, results, [line.text for line in ran.messages])


def judge(scenario: Scenario, oracle: Outcome, ours: Outcome, line_excuses: bool) -> Verdict:
    if scenario.ending == "abort":  # It races with the other ranks' output, and stock's code is that of its own signal.
        same = bool(ours.code) and bool(oracle.code) or ours[1:3] == oracle[1:3]
    elif scenario.inner_launcher and scenario.ending != "finalize":  # It kills its other rank, sooner or later.
        same = ours.code is not None if scenario.has_fault else ours.code == oracle.code
    else:
        same = ours[1:3] == oracle[1:3]
    if same:
        return Verdict("the same")
    if scenario.has_fault and ours.code and ours.messages:
        return Verdict("a step that we end")
    if line_excuses and any("SLURM_PMIX_" in message for message in ours.messages):
        return Verdict("different, with our line")
    return Verdict("different", (oracle, ours))


def finishes(scenario: Scenario, oracle: Outcome) -> bool:
    """Whether it has done what the script says. It may have hung, or failed a call that we serve."""
    meant = {"finalize": [0], "exit code": [0, 3], "no finalize": [0], "failure": [0, 4], "crash": [0, 139]}
    return oracle.code not in (None, SCRIPT_ERROR) and oracle.code in meant.get(scenario.ending, [oracle.code])


def against_stock(cluster: Cluster, scenario: Scenario) -> Verdict:
    oracle = run(cluster, scenario, scenario.site, patience=ORACLES_PATIENCE)
    if not finishes(scenario, oracle):
        return Verdict("the oracle does not finish")
    verdict = judge(scenario, oracle, run(cluster, scenario, "pmix_custom", RECIPES[scenario.site]), False)
    # The default serves each client as its own stock plugin does.
    if verdict.is_difference or scenario.site != CLIENTS[scenario.client].stock:
        return verdict
    return judge(scenario, oracle, run(cluster, scenario, "pmix_custom"), True)


def against_release(release: Cluster, cluster: Cluster, scenario: Scenario) -> Verdict:
    oracle = run(release, scenario, "pmix_custom", patience=ORACLES_PATIENCE)
    if not finishes(scenario, oracle):
        return Verdict("the oracle does not finish")
    ours = run(cluster, scenario, "pmix_custom")
    verdict = judge(scenario, oracle, ours, False)
    if not verdict.is_difference:
        return verdict
    stock = run(cluster, scenario, CLIENTS[scenario.client].stock, patience=ORACLES_PATIENCE)
    if ours.code is not None and ours[1:3] == stock[1:3]:
        return Verdict("corrected to stock's result")
    # What ran under a release must still run, so our line excuses only the end of a wrong result.
    was_wrong = finishes(scenario, stock) and oracle[1:3] != stock[1:3]
    has_line = not judge(scenario, oracle, ours, True).is_difference
    return Verdict("a wrong result, now with our line") if was_wrong and has_line else verdict


def smallest(scenario: Scenario, verdict: Verdict, compare: Callable[[Scenario], Verdict]) -> str:
    """Describes the simplest scenario that still differs."""
    for simpler in scenario.simpler():
        if (found := compare(simpler)).is_difference:
            return smallest(simpler, found, compare)
    return "\n".join(map(str, verdict.evidence))
