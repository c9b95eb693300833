"""Draws a job from a seed, spells it as a command, and offers simpler ones."""

import random
import shlex
from dataclasses import dataclass, replace
from typing import Iterator, NamedTuple

NODES, CPUS = 3, 20
# libpmix fails a fence within one node if a neighbour's last program closes its socket meanwhile, under any plugin.
IN_A_ROW = " && sleep 0.3 && "


class Client(NamedTuple):
    program: str
    stock: str  # the --mpi type that serves it
    calls: dict[str, str]  # @ stands for the call's number, and $ for the last rank
    weight: int


MPI_CALLS = {"barrier": "barrier", "reorder": "ring", "late rank": "$:sleep=100 barrier", "fork": "0:system=true"}
CLIENTS = {
    "Open MPI": Client("mpi_script", "pmix", MPI_CALLS, 3),
    "MPICH": Client("mpich_script", "pmi2", MPI_CALLS, 3),
    "libpmix": Client("pmix_script", "pmix", {
        "barrier": "fence",
        "exchange": "put=a@/100 collect fetch=a@/100",
        "large exchange": "put=b@/70000 collect fetch=b@/70000",
        "on demand": "put=c@/100 fence fetch=c@/100",
        "key put anew": "put=d@/10 collect fetch=d@/10 fence put=d@/20 collect fetch=d@/20",
        "key put anew in mid-sweep": "put=f@/10 collect fetch=f@/10/0-5 fence put=f@/20 collect fetch=f@/20/6-99",
        "subset": "0,$:put=e@/50 0,$:collect=0,$ 0,$:fetch=e@/50/0,$",
        "late rank": "$:sleep=100 fence",
    }, 7),
    "libpmi2": Client("pmi2_script", "pmi2", {
        "barrier": "fence",
        "exchange": "put=a@/0 put=b@/1 fence expect=a@/0",
        "node attribute": "node_put=n@/v node_wait=n@",
        "late rank": "$:sleep=100 fence",
    }, 4),
    "libpmi2 asked for its rank": Client("pmi2_rank", "pmi2", {}, 1),
    "none": Client("sh -c 'echo $SLURM_PROCID'", "pmix", {}, 1),
}

# Each takes a command, and gives another. One that ends in a line break is a script, which becomes a file.
WRAPPERS = {
    "script": lambda inner: f"{inner}\nexit $?\n",
    "script with exec": lambda inner: f"exec {inner}\n",
    "sh -c": lambda inner: f"sh -c {shlex.quote(f'{inner}; exit $?')}",
    "background": lambda inner: f"sh -c {shlex.quote(f'{inner} & wait $!')}",
    "timeout": lambda inner: f"timeout 100 {inner}",
    "subprocess": lambda inner: f"python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' {inner}",
    "PMI variables unset": lambda inner: f"env -u PMI_FD -u PMI_RANK -u PMI_SIZE {inner}",
    "no variables": lambda inner: f'sh -c \'exec env -i PATH="$PATH" "$@"\' - {inner}',
    "root in a user namespace": lambda inner: f"unshare -Ur {inner}",
    "spool hidden": lambda inner: f"unshare -Urm sh -c 'mount -t tmpfs none /run/cluster/spool; exec \"$@\"' - {inner}",
    "network namespace": lambda inner: f"unshare -Urn {inner}",
}
INNER_LAUNCHERS = {
    "Open MPI": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --host localhost:2 -n 2",
    "MPICH": "mpiexec.mpich -launcher fork -hosts localhost -n 2",
}

# The actions after the calls. All but the first two are faults, for which we may end a step that stock does not.
ENDINGS = {
    "finalize": "finalize say=done",
    "exit code": "finalize say=done $:exit=3",
    "no finalize": "say=done exit=0",
    "failure": "$:exit=4 finalize",
    "crash": "$:raise=11 finalize",
    "abort": "$:abort=5 hang",
}


@dataclass(frozen=True)
class Scenario:
    client: str
    site: str  # the MpiDefault that it comes from
    layout: str
    nodes: int
    per_node: int
    wrappers: tuple[str, ...]
    inner_launcher: bool
    calls: tuple[str, ...]
    programs: int  # in a row
    ending: str

    @staticmethod
    def draw(seed: int) -> "Scenario":
        dice = random.Random(seed)
        (name,) = dice.choices(list(CLIENTS), [client.weight for client in CLIENTS.values()])
        client = CLIENTS[name]
        is_mpi = name in INNER_LAUNCHERS
        inner_launcher = is_mpi and dice.random() < 0.15
        crowded = not inner_launcher and dice.random() < (0.04 if is_mpi else 0.2)
        return Scenario(
            client=name,
            site=dice.choice(["pmix", client.stock, client.stock]),
            layout=dice.choice(["even", "even", "uneven", "cyclic", "heterogeneous"]),
            nodes=dice.randint(1, 2 if is_mpi else NODES),
            per_node=dice.randint(5, CPUS) if crowded else 1 if inner_launcher else dice.randint(1, 2 if is_mpi else 4),
            wrappers=tuple(dice.sample(list(WRAPPERS), dice.choice([0, 1, 1, 2]))),
            inner_launcher=inner_launcher,
            calls=tuple(dice.choices(list(client.calls), k=dice.randint(0, 4))) if client.calls else (),
            programs=dice.choice([1, 1, 1, 1, 1, 2]),
            ending=dice.choices(list(ENDINGS), [32, 5, 1, 1, 1, 1])[0] if client.calls else "finalize")

    @property
    def has_fault(self) -> bool:
        return self.ending not in ("finalize", "exit code")

    def _components(self) -> list[tuple[str, int]]:
        """srun's options and the count of ranks, for each."""
        fewer = self.nodes * self.per_node - (self.per_node - 1) * (self.nodes > 1)
        if self.layout == "heterogeneous" and self.nodes > 1:
            return [(f"-N{self.nodes - 1} --ntasks-per-node={self.per_node}", fewer - 1), ("-N1 -n1", 1)]
        if self.layout in ("uneven", "cyclic"):
            distribution = "cyclic --exclusive" if self.layout == "cyclic" else "block"
            return [(f"-N{self.nodes} -n{fewer} -m {distribution}", fewer)]
        return [(f"-N{self.nodes} --ntasks-per-node={self.per_node}", self.nodes * self.per_node)]

    def _program(self, number: int) -> str:
        client = CLIENTS[self.client]
        if not client.calls:
            return client.program
        last_rank = 1 if self.inner_launcher else sum(ranks for _, ranks in self._components()) - 1
        calls = [client.calls[call].replace("@", f"{number}{place}") for place, call in enumerate(self.calls)]
        ending = ENDINGS[self.ending if number == self.programs else "finalize"]
        # No rank may go while another still wants its values.
        script = " ".join(["init", "size", *calls, client.calls["barrier"], ending]).replace("$", str(last_rank))
        return f"{INNER_LAUNCHERS[self.client] + ' ' if self.inner_launcher else ''}{client.program} {script}"

    def command(self, mpi_type: str) -> str:
        programs = [self._program(number + 1) for number in range(self.programs)]
        task = programs[0] if self.programs == 1 else f"sh -c {shlex.quote(IN_A_ROW.join(programs))}"
        files = ""
        for number, wrapper in enumerate(self.wrappers):
            task = WRAPPERS[wrapper](task)
            if task.endswith("\n"):
                lines = shlex.join(["#!/bin/sh", *task.splitlines()])
                files += f"printf '%s\\n' {lines} >wrap{number}; chmod +x wrap{number}; "
                task = f"./wrap{number}"
        return f"{files}srun --mpi={mpi_type} " + " : ".join(f"{options} {task}" for options, _ in self._components())

    def simpler(self) -> Iterator["Scenario"]:
        for place in range(len(self.wrappers)):
            yield replace(self, wrappers=self.wrappers[:place] + self.wrappers[place + 1:])
        for place in range(len(self.calls)):
            yield replace(self, calls=self.calls[:place] + self.calls[place + 1:])
        candidates = [
            replace(self, programs=1), replace(self, inner_launcher=False), replace(self, ending="finalize"),
            replace(self, layout="even"), replace(self, nodes=max(self.nodes - 1, 1)),
            replace(self, per_node=(self.per_node + 1) // 2), replace(self, per_node=max(self.per_node - 1, 1))]
        yield from (candidate for candidate in candidates if candidate != self)
