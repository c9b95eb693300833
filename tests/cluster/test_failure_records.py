"""The line of JSON that a failed step leaves in the slurmd log."""

import json
import re
import signal
from pathlib import Path

import pytest

from harness import AGENT, start_paused

pytestmark = pytest.mark.any_system

MANUAL = Path(__file__).resolve().parents[2] / "doc/troubleshooting.md"
RECORD = re.compile(r"^(?:\[[^]]*\] )+pmix_custom_failure (.*)", re.MULTILINE)


def records(cluster):
    """By host, once every agent has gone."""
    cluster.await_idle()
    found = {host: RECORD.findall(cluster.log(host)) for host in cluster.hosts}
    return {host: [json.loads(line) for line in lines] for host, lines in found.items() if lines}


@pytest.mark.parametrize("script, fields", [
    ("5:raise=11", {"cause": "signal", "signal": 11, "code": None}),
    ("5:exit=3", {"cause": "exit", "signal": None, "code": 3}),
    ("5:abort=7", {"cause": "abort", "signal": None, "code": 7}),
])
def test_node_that_is_named_logs_it_once(cluster, script, fields):
    step = cluster.srun(f"-N4 --ntasks-per-node=2 pmix_script init 0:system=printenv+SLURM_JOB_ID fence {script} fence")
    step.fails_with(f"step {step.out[0].text}.0: rank 5 on n3")
    assert records(cluster) == {"n3": [{"version": 1, "job": int(step.out[0].text), "step": 0, "uid": cluster.UID,
                                        "node": "n3", "fault": "program", "ranks": [[5, 5]], **fields}]}


def test_healthy_step_leaves_none(cluster):
    cluster.srun("-N4 pmix_script init fence finalize").ok()
    assert records(cluster) == {}


def test_lost_agent_is_logged_by_another_node(cluster):
    step = start_paused(cluster, "-N3", 3)
    cluster.process(AGENT, "n2").signal(signal.SIGKILL)
    cluster.release()
    step.fails_with("lost the agent")
    ((record,),) = records(cluster).values()
    assert (record["node"], record["cause"], record["fault"]) == ("n2", "agent", "node")


def test_user_cannot_forge_one(cluster):
    forged = 'x\npmix_custom_failure {"version":1,"job":1,"uid":0}'
    cluster.srun("-N1 pmix_script init exit=1", env={"SLURM_PMIX_TIMEOUT": forged, "SLURM_JOB_UID": 0})
    assert '"uid":0' in cluster.log("n1")
    assert [record["uid"] for record in records(cluster)["n1"]] == [cluster.UID]


def test_manuals_recipe_finds_the_node(cluster):
    for user, rank in (("mpiuser", 1), ("otheruser", 1), ("mpiuser", 0), ("mpiuser", 0), ("mpiuser", 0)):
        cluster.srun(f"-N2 -w n1,n2 pmix_script init fence {rank}:raise=7 fence", user=user).fails_with("signal 7")
    cluster.await_idle()
    for host in ("n1", "n2"):
        cluster.write(f"slurmd-{host}.log", cluster.log(host))
    (recipe,) = (line for line in MANUAL.read_text().splitlines() if "pmix_custom_failure" in line and "| sort" in line)
    assert [line.text.split() for line in cluster.run(recipe).ok().out] == [["2", '"n2"'], ["1", '"n1"']]
