"""The line of JSON that a failed step leaves in the slurmd log."""

import json
import re
import signal

import pytest

from harness import AGENT, Cluster, manual, mounted, start_paused

pytestmark = pytest.mark.any_system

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


@pytest.mark.parametrize("damage", [
    f"--bind /dev/null {Cluster.AGENT_PATH}", f"-t tmpfs tmpfs {Cluster.PREFIX}/libexec", "-t tmpfs -o ro tmpfs /tmp",
], ids=["no agent", "no keeper", "agent that refuses"])
@pytest.mark.parametrize("options, rank", [("-w n3 -n2", 0), ("-N4 --ntasks-per-node=2", 4)])
def test_node_that_cannot_start_logs_it_itself(cluster, damage, options, rank):
    with mounted(cluster, "n3", damage):
        message = cluster.srun(f"{options} pmix_script init fence").fails_with("can't start on n3")
        found = records(cluster)
    assert found == {"n3": [{"version": 1, "job": int(re.search(r"step (\d+)\.0", message)[1]), "step": 0,
                             "uid": cluster.UID, "node": "n3", "cause": "start", "fault": "unknown",
                             "ranks": [[rank, rank]], "signal": None, "code": None}]}


def test_manuals_commands_drain_the_node_that_fails_many_users(clusters):
    cluster = clusters(private=True, nodes=2)
    for user in ("mpiuser", "otheruser", "root"):
        cluster.srun("-w n1 -n2 pmix_script init fence 0:abort=3 hang", user=user).fails_with("aborted")
        cluster.srun("-w n1 true", env={"SLURM_PMIX_TMPDIR": "/absent"}).fails_with("can't start on n1")
        with mounted(cluster, "n2", f"--bind /dev/null {cluster.AGENT_PATH}"):
            cluster.srun("-w n2 true", user=user).fails_with("can't start on n2")
    assert {host: len(found) for host, found in records(cluster).items()} == {"n1": 6, "n2": 3}
    for host in cluster.hosts:
        cluster.write(f"slurmd-{host}.log", cluster.log(host))
    cluster.root(*manual.commands("runbook.md", "Drain a node from its records"))
    assert cluster.root("sinfo --noheader --list-reasons --format='%N: %E'") == "n2: steps of 3 users failed\n"
