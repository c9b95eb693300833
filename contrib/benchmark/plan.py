"""What can be measured, and what one run of the benchmark is to do."""
from dataclasses import dataclass
from typing import Literal, TypedDict

Role = Literal["stock", "ours", "mpirun", "pmi2", "hydra"]
Experiment = Literal["launch", "wireup", "wireup_64k", "hello", "mpich_hello", "alltoall", "memory",
                     "cpu_mpi_init", "cpu_mpich_init", "cpu_known_key", "cpu_numbered_keys", "cpu_all_peers",
                     "cpu_all_peers_large", "cpu_rounds"]

# Ours is compared with stock, except in these.
RIVALS: dict[Experiment, list[Role]] = {
    "hello": ["stock", "mpirun"],
    "mpich_hello": ["pmi2", "hydra"],
    "cpu_mpich_init": ["pmi2"],
}

# Measure, then contender, then one value for each run.
Samples = dict[str, dict[Role, list[float]]]


class Findings(TypedDict):
    samples: Samples
    repeated: dict[Role, int]  # steps of a rival that failed or hung, and were run again
    bare_cpu: list[float]  # of the steps with --mpi=none, whose median has been taken off each CPU time


class BenchmarkError(Exception):
    """Ends the benchmark with a message and no traceback."""


@dataclass(frozen=True)
class Measure:
    experiment: Experiment
    unit: str
    meaning: str


MEASURES = {
    "launch": Measure("launch", "ms", "`srun true`, less the same with --mpi=none"),
    "init": Measure("wireup", "ms", "PMIx_Init"),
    "first_fence": Measure("wireup", "ms", "the first fence, without data"),
    "dmodex": Measure("wireup", "ms", "a get from another node, with no collecting fence before it"),
    "first_collect": Measure("wireup", "ms", "the first collecting fence, 256 B per rank"),
    "all_peers": Measure("wireup", "ms", "every rank gets every other's value from that fence"),
    "barrier": Measure("wireup", "ms", "a later fence without data"),
    "collect": Measure("wireup", "ms", "a later collecting fence"),
    "collect_64k": Measure("wireup_64k", "ms", "a later collecting fence, 64 KiB per rank"),
    "hello": Measure("hello", "ms", "an Open MPI hello from launch to exit, also under mpirun"),
    "mpich_hello": Measure("mpich_hello", "ms", "the same with MPICH, against --mpi=pmi2 and its own mpiexec"),
    "alltoall": Measure("alltoall", "ms", "an Open MPI job that sends from every rank to every other, launch to exit"),
    "memory": Measure("memory", "KiB", "PSS per node of slurmstepd and its helpers, less the same with --mpi=none"),
    "rank_memory": Measure("memory", "KiB", "PSS per node of the ranks"),
    "cpu_mpi_init": Measure("cpu_mpi_init", "ms", "the servers' and srun's CPU time for an Open MPI hello"),
    "cpu_mpich_init": Measure("cpu_mpich_init", "ms", "the same for an MPICH hello, against --mpi=pmi2"),
    "cpu_known_key": Measure("cpu_known_key", "ms", "the same when every rank gets a key of NVSHMEM's of every other"),
    "cpu_numbered_keys": Measure("cpu_numbered_keys", "ms", "the same with MPICH's keys, which have the rank in them"),
    "cpu_all_peers": Measure("cpu_all_peers", "ms", "the same with an unknown key"),
    "cpu_all_peers_large": Measure("cpu_all_peers_large", "ms", "the same, with ours in its mode for large steps"),
    "cpu_rounds": Measure("cpu_rounds", "ms", "the same for 25 rounds of a new key of NVSHMEM's, a fence and all gets"),
}

# What --servers measures, by nodes and ranks per node. Each is per node, less `srun --mpi=none true`.
SERVER_MEASURES = {
    (2, 64): ["cpu_mpi_init"],
    (2, 128): ["cpu_known_key", "cpu_numbered_keys", "cpu_all_peers", "cpu_all_peers_large"],
    (2, 32): ["cpu_rounds", "cpu_mpich_init"],
}


def is_of_servers(measure: str) -> bool:
    return measure.startswith("cpu_")


@dataclass(frozen=True)
class Plan:
    """The work on one cluster."""

    nodes: int
    ranks_per_node: int
    runs: int
    measures: list[str]
    stock: str
    ours: str
    our_environment: dict[str, str]
    servers_cgroup: str = ""  # where the CPU time of slurmd and its helpers is counted; see servers.py

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node

    @property
    def step_limit_seconds(self) -> float:
        """A step that takes longer has hung."""
        return (120 if self.servers_cgroup else 15) + self.ranks / 4
