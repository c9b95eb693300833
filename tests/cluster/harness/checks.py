"""Checks that tests of several topics make."""

from contextlib import contextmanager
from typing import Any, Iterator

from .cluster import Cluster, Environment
from .command import Command

# A job for pmix_script that moves data by both routes, direct modex and fence. Each rank then prints "RANK: done".
EXCHANGE = "put=lazy/300 fence fetch=lazy/300 put=eager/300 collect expect=eager/300 fence finalize say=done"


def start_paused(cluster: Cluster, options: str, ranks: int, then: str = EXCHANGE, env: Environment = None) -> Command:
    """Returns a step whose ranks have all passed one fence, and that goes on with `then` after cluster.release()."""
    step = cluster.start_srun(f"{options} -n{ranks} pmix_script init fence say=ready await=go {then}", env=env)
    step.await_output(": ready$", ranks)
    return step


def check_usable(cluster: Cluster) -> None:
    """Checks that earlier steps have left nothing, and that the next one works on every node."""
    cluster.await_idle()
    check_done(cluster.srun(f"-N{len(cluster.hosts)} pmix_script init {EXCHANGE}"), len(cluster.hosts))


def check_done(step: Command, ranks: int) -> None:
    """Checks that a script succeeded, and that each rank reached its `say=done`."""
    done = [line for line in step.ok().lines if line.endswith(": done")]
    assert done == sorted(f"{rank}: done" for rank in range(ranks)), step


def check_hello(step: Command, hosts: list[str], shared_memory: bool = True) -> list[Any]:
    """Checks that mpi_hello formed one world with rank i on hosts[i], and returns its records."""
    size = len(hosts)
    records = step.ok().records()
    expected = [{"rank": rank, "size": size, "sum": sum(range(size)), "left": (rank - 1) % size, "host": host,
                 "node": [peer for peer in range(size) if hosts[peer] == host] if shared_memory else [rank]}
                for rank, host in enumerate(hosts)]
    assert [{key: record[key] for key in expected[0]} for record in records] == expected
    return records


def block(nodes: int, ranks_per_node: int = 1) -> list[str]:
    """Each rank's host under an even block distribution."""
    return [f"n{node}" for node in range(1, nodes + 1) for _ in range(ranks_per_node)]


@contextmanager
def mounted(cluster: Cluster, host: str, arguments: str) -> Iterator[None]:
    """Damages one host for a while. The last of mount's arguments is the target."""
    cluster.root(f"mount {arguments}", host)
    yield
    cluster.root(f"umount --lazy {arguments.split()[-1]}", host)
