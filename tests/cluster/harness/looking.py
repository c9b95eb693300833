"""Reading `pmix-custom status`."""

import json
from typing import Any, Callable, Optional

from .cluster import Cluster
from .programs import SOURCES
from .waiting import wait_until


def status(cluster: Cluster, what: object, **where: Any) -> Any:
    return json.loads(cluster.run(f"pmix-custom status --json {what}", **where).ok().stdout)["steps"]


def await_status(cluster: Cluster, condition: Callable[[Any], object]) -> Any:
    """Returns the only step's status, once it meets the condition."""
    job = cluster.job_id()
    return wait_until(lambda: [step for step in status(cluster, job) if condition(step)], "a status")[0]


def missing(step: Any) -> list[Any]:
    """The ranges of ranks that each open wait lacks."""
    return [wait["missing"] for wait in step["waits"]]


def look(cluster: Cluster, user: str = "mpiuser", job: Optional[int] = None) -> Any:
    """The JSON, with stacks, of the only step of a job, which by default is the only one that runs."""
    return status(cluster, f"--stacks {job or cluster.job_id()}", user=user)[0]


def line_of(program: str, remark: str) -> str:
    """The place, as a stack shows it, of the first line of a program that has `remark`."""
    lines = (SOURCES / program).read_text().splitlines()
    return f"{program}:{next(number for number, line in enumerate(lines, 1) if remark in line)}"


def functions(group: Any) -> list[str]:
    return [frame["function"] for frame in group["frames"]]
