"""Where the ranks run, and threads that wait for a CPU while another is idle."""

import json
import os
import re

import pytest

from harness import SRUN, wait_until

pytestmark = pytest.mark.any_system

CPUS = sorted(os.sched_getaffinity(0))
PINNED = f"taskset -c {CPUS[0]}"
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs a second CPU to leave idle")


def status(cluster, options=""):
    return cluster.run(f"pmix-custom status {options} {cluster.job_id()}").ok().stdout


def start(cluster, command, ranks):
    step = cluster.start_srun(f"--exclusive -N1 -n{ranks} {command}")
    step.await_output("ready", ranks)
    return step


def test_like_ranks_are_folded(cluster):
    step = start(cluster, f"{PINNED} pmix_script init 3:grow=300 say=ready await=go finalize", 4)
    # They wake to look for the file, and one that then waits for a CPU has a row of its own.
    text = wait_until(lambda: "  running " not in (text := status(cluster)) and text, "all ranks to be asleep")
    assert re.search(rf"ranks 0-2 on n1 +\d threads +[\d-]+ MiB +on CPU {CPUS[0]}\n", text), text
    assert re.search(rf"rank 3 on n1 +\d threads +3\d\d MiB +on CPU {CPUS[0]}\n", text), text
    assert "share" not in text  # They sleep.
    cluster.release()
    step.ok()


def check_line_about_sharing(cluster):
    step = start(cluster, f"{PINNED} pmix_script init say=ready spin", 2)
    line = rf"ranks 0-1 on n1 share CPU {CPUS[0]}, while CPUs? [\d,-]+ (is|are) idle\. Try srun --cpu-bind=cores"
    wait_until(lambda: re.search(line, status(cluster)), "the line about sharing")
    crowded = wait_until(lambda: json.loads(status(cluster, "--json"))["steps"][0]["crowded"], "the same in JSON")
    assert crowded[0]["threads"] == 2
    cluster.root(f"scancel {cluster.job_id()}")
    step.wait()


@needs_two_cpus
def test_ranks_that_share_a_cpu(clusters):
    """Other tests keep this machine busy, so the node gets a /proc/stat in which the second CPU is idle."""
    cluster = clusters(nodes=1, private=True)
    stat = cluster.write("stat")
    cluster.root(f"mount --bind {stat} /proc/stat", "n1")
    cluster.start(f"until [ -e stop ]; do echo cpu{CPUS[1]} 0 0 0 $((${{EPOCHREALTIME/./}} / 10000)) 0 1<>{stat}; "
                  "sleep 0.01; done", user="root")
    check_line_about_sharing(cluster)
    cluster.release("stop")


@needs_two_cpus
@pytest.mark.slow
@pytest.mark.crowded
def test_ranks_that_share_a_cpu_of_a_quiet_machine(cluster):
    check_line_about_sharing(cluster)


def test_debug_summary_has_the_peak_of_memory(cluster):
    step = cluster.srun("-N2 --ntasks-per-node=2 pmix_script init 2:grow=100 fence finalize",
                        env={"SLURM_PMIX_DEBUG": 1})
    assert re.search(r"the peak of memory was 1[01]\d MiB a rank, in rank 2 on n2", step.stderr), step
    assert "no rank connected" not in step.stderr


def test_debug_summary_says_that_no_rank_connected(cluster):
    step = cluster.run(f"SLURM_PMIX_DEBUG=1 {SRUN} -N2 env -i /bin/true")
    assert step.returncode == 0 and "no rank connected" in step.messages[-1].text, step
