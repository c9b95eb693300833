"""Reading `pmix-custom status --stacks`."""

import json
from typing import Any, Optional

from .cluster import Cluster


def look(cluster: Cluster, user: str = "mpiuser", job: Optional[int] = None) -> Any:
    """The JSON of the only step of a job, which by default is the only one that runs."""
    command = cluster.run(f"pmix-custom status --json --stacks {job or cluster.job_id()}", user=user)
    return json.loads(command.ok().stdout)["steps"][0]


def functions(group: Any) -> list[str]:
    return [frame["function"] for frame in group["frames"]]
