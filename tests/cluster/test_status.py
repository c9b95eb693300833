"""pmix-custom status: what a running step is doing, from any host, for its owner and root."""

import json
import re
import signal

import pytest

from harness import AGENT, SRUN, check_done, start_paused, wait_until
from harness.looking import await_status, missing, status

pytestmark = pytest.mark.any_system


def states(step):
    ranks = sorted((rank["rank"], rank["state"]) for node in step["nodes"] for rank in node["ranks"])
    return [state for _, state in ranks]


def check_fails(command, *fragments):
    assert command.returncode == 1 and command.stdout == "", command
    (line,) = command.stderr.splitlines()
    assert line.startswith("pmix-custom: ") and all(fragment in line for fragment in fragments), command


def test_stuck_fence(cluster):
    step = cluster.start_srun("-N3 --ntasks-per-node=2 pmix_script 5:await=go init say=ready 2:await=go fence "
                              "finalize say=done")
    step.await_output("ready", 5)
    found = await_status(cluster, lambda found: missing(found) == [[[2, 2], [5, 5]]])
    job = cluster.job_id()
    assert (found["job"], found["step"], found["size"]) == (job, 0, 6)
    assert states(found) == ["connected"] * 5 + ["launched"]
    assert [(wait["activity"], wait["ranks"]) for wait in found["waits"]] == [("fence", [[0, 5]])]
    for node in found["nodes"]:
        assert (node["state"], node["transport"]) == ("running", "tcp")
        pids = {process.inner_pid for process in cluster.processes("pmix_script", node["name"])}
        assert {rank["pid"] for rank in node["ranks"]} == pids
    await_status(cluster, lambda later: later["waits"][0]["waited_ms"] > found["waits"][0]["waited_ms"])

    text = cluster.run(f"pmix-custom status {job}.0").ok().stdout
    assert text.startswith(f"Step {job}.0: 6 ranks on 3 nodes\n")
    assert re.search(r"^  not connected +rank 5 on n3$", text, re.MULTILINE)
    assert re.search(r"^  fence on ranks 0-5, open for [\d.]+ s; missing: ranks 2, 5 on n2, n3$", text, re.MULTILINE)
    cluster.release()
    check_done(step, 6)


def test_links(cluster):
    step = cluster.start_srun("-N2 pmix_script init put=key/50000 collect say=ready await=go finalize")
    step.await_output("ready", 2)
    found = await_status(cluster, lambda found: not found["waits"])
    (up,), (down,) = (node["links"] for node in found["nodes"])
    assert [(link["peer"], link["state"], link["queued_bytes"]) for link in (up, down)] == [
        ("n2", "connected", 0), ("n1", "connected", 0)]
    assert up["received_bytes"] == down["sent_bytes"] >= 50000
    assert re.search(r"n2 +n1 +connected +tcp +0 +\d{5}", cluster.run(f"pmix-custom status {found['job']}").ok().stdout)
    cluster.release()
    step.ok()


def test_long_list_of_links_is_cut(clusters):
    cluster = clusters(private=True, nodes=6)
    step = cluster.start_srun("-N6 pmix_script init put=key/10 fence fetch=key/10 fence say=ready await=go finalize")
    step.await_output("ready", 6)
    command = f"pmix-custom status {cluster.job_id()}"
    some, every = (cluster.run(text).ok().stdout for text in (command, f"{command} --all"))
    assert (some.count(" tcp "), every.count(" tcp ")) == (20, 30)
    assert "and 10 more" in some


def test_finalized_ranks_and_finished_nodes(cluster):
    step = cluster.start_srun("-N3 pmix_script init fence 1-2:finalize say=ready 0-1:await=go 0:finalize")
    step.await_output("ready", 3)
    found = await_status(cluster, lambda found: found["nodes"][2]["state"] == "finished")
    assert states(found) == ["connected", "finalized", "ended"]
    cluster.release()
    step.ok()


def test_node_that_does_not_answer(cluster):
    step = start_paused(cluster, "-N2", 2)
    agent = cluster.process(AGENT, "n2")
    agent.signal(signal.SIGSTOP)
    assert re.search(r"no answer +rank 1 on n2", cluster.run(f"pmix-custom status {cluster.job_id()}").ok().stdout)
    agent.signal(signal.SIGCONT)
    cluster.release()
    check_done(step, 2)


def test_stopped_srun(cluster):
    step = start_paused(cluster, "-N2", 2)
    cluster.process_of(step).signal(signal.SIGSTOP)
    check_fails(cluster.run(f"pmix-custom status {cluster.job_id()}.0"), "stopped")
    step.resume()
    cluster.release()
    check_done(step, 2)


def test_only_the_owner_and_root_may_ask(cluster):
    step = start_paused(cluster, "-N2", 2)
    job = cluster.job_id()
    assert states(status(cluster, job, user="root")[0]) == ["connected"] * 2
    for what, host in ((job, "head"), (f"{job}.0", "head"), (job, "n1")):
        check_fails(cluster.run(f"pmix-custom status {what}", user="otheruser", host=host), "owner", "root")
    cluster.release()
    check_done(step, 2)


@pytest.mark.parametrize("flags", ["", "-N node[1-2]"], ids=["host names", "other node names"])
def test_steps_of_a_batch_job_from_the_login_node(clusters, flags):
    cluster = clusters(nodes=2, flags=flags)
    paused = "pmix_script init say=ready await=go finalize"
    cluster.write("job", f"#!/bin/sh\n{SRUN} --overlap -n2 {paused} &\n{SRUN} --overlap -n3 {paused} &\n"
                         "srun --mpi=none --overlap -N1 -n1 sh -c 'echo ready; until [ -e go ]; do sleep 0.1; done' &\n"
                         "wait\n")
    job = int(cluster.run("touch out; sbatch --parsable -N2 -n4 --output=out --open-mode=append job").ok().stdout)
    wait_until(lambda: cluster.path(f"{cluster.SHARED}/out").read_text().count("ready") == 6, "the steps")

    steps = status(cluster, job, env={"SLURM_JOB_ID": 999, "SLURM_CPUS_PER_TASK": 99, "SRUN_CPUS_PER_TASK": 99})
    assert sorted(map(states, steps)) == [["connected"] * 2, ["connected"] * 3]
    assert [step["size"] for step in status(cluster, f"{job}.{steps[1]['step']}")] == [steps[1]["size"]]
    (plain,) = {0, 1, 2} - {step["step"] for step in steps}
    check_fails(cluster.run(f"pmix-custom status {job}.{plain}"), "not running with --mpi=pmix_custom")
    assert [len(step["stacks"]) > 0 for step in status(cluster, f"--stacks {job}", user="root")] == [True, True]
    assert len(status(cluster, job, user="root", host="n1")) == 2
    cluster.release()


def test_srun_on_a_host_outside_the_job(cluster):
    step = start_paused(cluster, "-N2", 2)
    check_fails(cluster.run(f"pmix-custom status {cluster.job_id()}", host="n4"), "on head", "there")
    cluster.release()
    check_done(step, 2)


def test_without_an_argument_it_shows_the_only_job(cluster):
    cluster.start_srun("-N2 pmix_script say=ready hang").await_output("ready", 2)
    text = cluster.run("pmix-custom status").ok().stdout
    assert re.search(r"^Step \d+\.0: .*\nRanks\n  started +ranks 0-1 ", text, re.M)
    cluster.start_srun("-n1 pmix_script say=ready hang").await_output("ready")
    assert "Step " not in cluster.run("pmix-custom status").ok().stdout
    undecided = cluster.run("pmix-custom status --stacks")
    assert undecided.returncode == 2 and "several jobs" in undecided.stderr
    cluster.run("scancel --me").ok()


def test_without_an_argument_it_lists_the_callers_steps(cluster):
    step = start_paused(cluster, "-N2 --job-name='a b'", 2)
    listed = {user: json.loads(cluster.run("pmix-custom status --json", user=user).ok().stdout)["running"]
              for user in ("mpiuser", "root", "otheruser")}
    for user in ("mpiuser", "root"):
        assert [[each[key] for key in ("id", "user", "tasks", "nodes", "name")] for each in listed[user]] == [
            [f"{cluster.job_id()}.0", "mpiuser", 2, "n[1-2]", "a b"]]
    assert listed["otheruser"] == []
    assert re.search(rf"^  {cluster.job_id()}\.0 +mpiuser +2 ", cluster.run("pmix-custom status").ok().stdout, re.M)
    cluster.release()
    check_done(step, 2)


def test_id_of_an_array_task(cluster):
    cluster.write("job", f"#!/bin/sh\n{SRUN} -n$SLURM_ARRAY_TASK_ID pmix_script init create=$SLURM_ARRAY_TASK_ID "
                         "await=go finalize\n")
    job = int(cluster.run("sbatch --parsable --array=1-2 -N1 -n2 --output=/dev/null job").ok().stdout)
    for task in (1, 2):
        wait_until(cluster.path(f"{cluster.SHARED}/{task}").exists, "the step")
        assert [step["size"] for step in status(cluster, f"{job}_{task}.0")] == [task]
    cluster.release()


def test_ids_of_a_heterogeneous_job(cluster):
    paused = "pmix_script init say=ready await=go finalize"
    step = cluster.start_srun(f"-N1 -n1 {paused} : -N1 -n2 {paused}")
    step.await_output("ready", 3)
    for name in cluster.run("squeue --noheader --format=%i; squeue --steps --noheader --format=%i").ok().lines:
        assert [step["size"] for step in status(cluster, name)] == [3], name
    cluster.release()
    step.ok()


def test_spawned_step_names_its_parent(cluster):
    step = cluster.start_salloc("-N1 -n2", f"{SRUN} -n1 python3 -c 'from mpi4py import MPI; "
                                f"MPI.COMM_SELF.Spawn(\"mpi_script\", \"init say=ready await=go finalize\".split())'")
    step.await_output("ready")
    job = cluster.job_id()
    assert [each["parent"] for each in status(cluster, job)] == [None, {"step": 0, "rank": 0}]
    assert f"spawned by rank 0 of step {job}.0\n" in cluster.run(f"pmix-custom status {job}").ok().stdout
    cluster.release()
    step.ok()


def test_nothing_to_show(cluster):
    check_fails(cluster.run("pmix-custom status 99999"), "job 99999 is not running")
    check_fails(cluster.salloc("-N1", "pmix-custom status $SLURM_JOB_ID"), "has no step")
    command = cluster.run("pmix-custom status --json 99999.1")
    assert json.loads(command.stdout) == {"steps": [], "errors": ["job 99999 is not running"]}
    assert command.returncode == 1
