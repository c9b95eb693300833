"""The SPANK companion's options, and the trace and summary that they or their variables ask for."""

import json
import re

import pytest

from harness import COMPANION, SRUN, Cluster, check_done
from harness.looking import await_status, missing, status

STEP = "-N2 -n4 pmix_script init fence put=key/1000 collect finalize say=done"


@pytest.fixture
def cluster(clusters):
    return clusters(nodes=3, files=COMPANION)


@pytest.mark.parametrize("command", ["srun", "sbatch", "salloc"])
def test_listed_in_help(cluster, command):
    listed = re.findall(r"^ +(--pmix-\S+)", cluster.run(f"{command} --help").ok().stdout, re.MULTILINE)
    assert listed == ["--pmix-transport=NAME", "--pmix-timeout=SECONDS", "--pmix-export=NAMES", "--pmix-stacks",
                      "--pmix-debug",
                      "--pmix-trace=FILE"]


@pytest.mark.parametrize("export", ["ALL", "NONE"])
def test_options_win_over_variables_and_reach_the_step(cluster, export):
    step = cluster.srun(f"-N2 --export={export} --pmix-transport=relay --pmix-timeout 7 "
                        "/usr/bin/printenv SLURM_PMIX_TRANSPORT SLURM_PMIX_TIMEOUT",
                        env={"SLURM_PMIX_TRANSPORT": "tcp", "SLURM_PMIX_TIMEOUT": "nonsense"})
    assert step.ok().lines == ["7", "7", "relay", "relay"]


def test_options_of_a_job_reach_its_steps(cluster):
    show = f"{SRUN} /usr/bin/printenv SLURM_PMIX_TIMEOUT SLURM_PMIX_STACKS"
    assert cluster.salloc("--pmix-timeout=7 --pmix-stacks", show).ok().lines == ["1", "7"]
    cluster.write("job", f"#!/bin/sh\n#SBATCH --pmix-timeout=8\n{show}\n{show.replace(' ', ' --pmix-timeout=9 ', 1)}\n")
    assert cluster.run("sbatch --wait --quiet --pmix-stacks --output=out job; cat out").ok().stdout == "8\n1\n9\n1\n"


def test_transport(cluster):
    step = cluster.start_srun("-N2 --pmix-transport=relay pmix_script init fence say=ready await=go finalize")
    step.await_output("ready", 2)
    (found,) = status(cluster, cluster.job_id())
    assert [node["transport"] for node in found["nodes"]] == ["relay", "relay"]
    cluster.release()
    step.ok()


def test_timeout(cluster):
    cluster.srun("-N2 --pmix-timeout=1 pmix_script init 1:hang fence").fails_with("rank 1", "PMIxTimeout=1")


@pytest.mark.parametrize("option, fragments", [
    ("--pmix-transport=pigeon", ["--pmix-transport", "pigeon", "relay"]),
    ("--pmix-transport=%n%s", ["--pmix-transport", "%n%s"]),
    ("--pmix-timeout=-1", ["--pmix-timeout", "seconds"]),
    ("--pmix-trace=", ["--pmix-trace", "needs a value"]),
    ("--pmix-trace=/absent/trace.json", ["/absent/trace.json", "No such file or directory"]),
])
def test_bad_value_runs_nothing(cluster, option, fragments):
    step = cluster.srun(f"{option} {STEP}")
    step.fails_with(*fragments)
    assert step.lines == []


def test_other_steps_are_left_alone(cluster):
    assert cluster.salloc("-N2", "srun --mpi=none --pmix-debug hostname").ok().lines == ["n1", "n2"]
    cluster.run("sbatch --wait --quiet -N2 --output=out --wrap 'srun --mpi=none hostname | sort'").ok()
    assert cluster.path(f"{Cluster.SHARED}/out").read_text() == "n1\nn2\n"


@pytest.mark.parametrize("option, env", [("--pmix-trace=trace.json", {}), ("", {"SLURM_PMIX_TRACE": "trace.json"})],
                         ids=["option", "variable"])
def test_trace(cluster, option, env):
    check_done(cluster.srun(f"{option} {STEP}", env=env), 4)
    events = json.loads(cluster.path(f"{Cluster.SHARED}/trace.json").read_text())["traceEvents"]
    nodes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert sorted(nodes.values()) == ["n1", "n2"]

    spans = {name: [event for event in events if event["ph"] == "X" and event["pid"] == pid]
             for pid, name in nodes.items()}
    connects = [span for there in spans.values() for span in there if span["name"].startswith("rank")]
    assert sorted(span["name"] for span in connects) == [f"rank {rank} connect" for rank in range(4)]
    for there in spans.values():
        assert [span["name"] for span in there if span not in connects][:3] == ["agent start", "fence", "fence"]
        assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in there)
        # All nodes share one time axis: no fence ends before the last rank has connected.
        first_fence = next(span for span in there if span["name"] == "fence")
        assert first_fence["ts"] + first_fence["dur"] >= max(span["ts"] + span["dur"] for span in connects)


@pytest.mark.parametrize("option, env", [("--pmix-debug", {}), ("", {"SLURM_PMIX_DEBUG": "1"})],
                         ids=["option", "variable"])
def test_summary_names_the_slowest_node(cluster, option, env):
    step = cluster.start_srun(f"-N3 {option} pmix_script 1:await=go init say=ready fence finalize", env=env)
    step.await_output("ready", 2)
    await_status(cluster, lambda found: missing(found) == [[[1, 1]]])
    cluster.release()
    assert step.wait().returncode == 0, step
    total, slowest, memory = (line.text for line in step.err)
    assert memory.startswith("pmix_custom: the peak of memory was")
    assert re.match(r"pmix_custom: start-up of 3 ranks on 3 nodes took [\d.]+ ms: .*first fence [\d.]+ ms", total)
    assert slowest.startswith("pmix_custom: start-up was slowest on n2,")


@pytest.mark.parametrize("program, name", [("pmix_script", "fence"), ("pmi2_script", "PMI barrier")])
def test_summary_gives_the_time_before_a_fence_to_the_program(cluster, program, name):
    step = cluster.srun(f"-N2 --pmix-debug --pmix-trace=trace.json {program} init sleep=300 fence finalize")
    phases = dict(re.findall(r"[:,] ([A-Za-z' ]+) ([\d.]+) ms", step.err[0].text))
    events = json.loads(cluster.path(f"{Cluster.SHARED}/trace.json").read_text())["traceEvents"]
    longest_ms = max(event["dur"] for event in events if event["name"] == name) / 1000
    assert float(phases[f"first {name}"]) <= longest_ms + 0.1 and float(phases["programs in init"]) >= 200
    assert f"{name} of ranks 0-1" in cluster.log("n1")
