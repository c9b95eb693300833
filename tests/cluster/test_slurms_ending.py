"""When Slurm ends a step we blame nobody and send no signal, so a checkpoint gets all of KillWait."""

import shlex
import signal

import pytest

from harness import AGENT, SRUN, start_paused, wait_until

pytestmark = pytest.mark.waits

KILL_WAIT = "KillWait=8"
ENDING = "ending this node's tasks"
# On SIGTERM rank 0 saves, for longer than any wait of ours but KillWait. The others exit at once.
SAVE = f"init fence catch={signal.SIGTERM:d} say=ready await_signal={signal.SIGTERM:d} 0:sleep=4000 0:say=saved"


def check_saved(step, ranks=4):
    step.says()
    assert "0: saved" in step.lines, step
    assert step.stdout.count("caught") == ranks, "each rank gets Slurm's SIGTERM, and no other"


@pytest.mark.parametrize("task", [
    f"pmix_script {SAVE} exit=0",
    f"pmix_script {SAVE} 1:exit=3 2:raise=11 3:abort=4 exit=0",
    f"sh -c 'trap : TERM; pmix_script {SAVE} exit=0; exit $?'",
], ids=["exit without finalize", "crash and abort", "under a wrapper"])
def test_scancel(clusters, task):
    cluster = clusters(nodes=2, slurm_conf=KILL_WAIT)
    step = cluster.start_srun(f"-N2 -n4 {task}")
    step.await_output("ready", 4)
    cluster.run(f"scancel {cluster.job_id()}").ok()
    check_saved(step)


def test_scancel_of_a_batch_job(clusters):
    cluster = clusters(nodes=2, slurm_conf=KILL_WAIT)
    cluster.run(f"sbatch -N2 -n4 -o out --wrap={shlex.quote(f'{SRUN} pmix_script {SAVE} exit=0')}").ok()
    output = cluster.path(f"{cluster.SHARED}/out")
    wait_until(lambda: output.exists() and output.read_text().count("ready") == 4, "the ranks")
    cluster.run(f"scancel {cluster.job_id()}").ok()
    cluster.await_idle()
    assert "0: saved" in output.read_text() and "pmix_custom" not in output.read_text()


@pytest.mark.parametrize("target", ["{job}", "{job}.0"], ids=["job", "step"])
def test_cancelled_ranks_that_catch_nothing(cluster_on_each_kernel, target):
    cluster = cluster_on_each_kernel
    step = start_paused(cluster, "-N4", 8)
    cluster.run("scancel " + target.format(job=cluster.job_id())).ok()
    step.says()
    assert step.returncode != 0


def test_scancel_while_slurmctld_is_slow(clusters):
    cluster = clusters(private=True, nodes=2, slurm_conf=KILL_WAIT)
    # A rank saves on each node, because slurmstepd kills a stopped agent once the node's tasks have all ended.
    step = cluster.start_srun(f"-N2 --ntasks-per-node=2 pmix_script init fence 0,2:catch={signal.SIGTERM:d} say=ready "
                              f"await_signal={signal.SIGTERM:d} sleep=3500 say=saved exit=0")
    step.await_output("ready", 4)
    # srun hears of the deaths only after slurmctld has stopped, so it can't ask why.
    agents = cluster.processes(AGENT)
    for agent in agents:
        agent.signal(signal.SIGSTOP)
    cluster.run(f"scancel {cluster.job_id()}").ok()
    step.await_output("caught", 2)
    wait_until(lambda: len(cluster.processes("pmix_script")) == 2, "the other ranks to die")
    slurmctld = cluster.process("slurmctld", "head")
    slurmctld.signal(signal.SIGSTOP)
    for agent in agents:
        agent.signal(signal.SIGCONT)
    step.await_output("saved", 2)
    slurmctld.signal(signal.SIGCONT)
    check_saved(step, ranks=2)


@pytest.mark.slow
def test_step_that_is_cancelled_behind_wrappers_blames_nobody(clusters):
    cluster = clusters(nodes=4)
    for _ in range(50):
        step = cluster.start_srun("-N4 -n16 sh -c 'pmix_script init fence say=ready repeat=999999 fence end; true'")
        step.await_output("ready", 16)
        cluster.run(f"scancel {cluster.job_id()}.0").ok()
        step.says()
        cluster.await_idle()


def preempt(clusters, script):
    slurm_conf = (f"{KILL_WAIT}\nPreemptType=preempt/partition_prio\nPreemptMode=CANCEL\nSlurmctldParameters="
                  "preempt_send_user_signal")
    cluster = clusters(private=True, nodes=2, slurm_conf=slurm_conf)
    cluster.root("scontrol update PartitionName=all GraceTime=60 && "
                 "scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9 MaxTime=INFINITE")
    step = cluster.start_srun(f"-N2 -n4 --exclusive pmix_script {script}")
    step.await_output("ready", 4)
    cluster.run("sbatch --partition=urgent -N2 --exclusive -o /dev/null --wrap=true", user="otheruser").ok()
    return step


def test_preemption_with_a_grace_time(clusters):
    check_saved(preempt(clusters, f"{SAVE} 1:raise=9 exit=0"))


def test_abort_in_a_grace_time(clusters):
    step = preempt(clusters, f"init fence 1:catch={signal.SIGTERM:d} say=ready await_signal={signal.SIGTERM:d} abort=7")
    step.fails_with("rank 1 on n1 aborted")
    assert step.returncode == 7


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["job", "step"])
def test_time_limit(clusters, limit):
    cluster = clusters(nodes=2, slurm_conf=KILL_WAIT, mpi_conf="PMIxDebug=1\n")
    srun = f"{SRUN} --time=1 -N2 -n4 pmix_script {SAVE} 1:exit=3 exit=0"
    if limit == "job":
        # slurmd signals again as it ends the job, so only the agents' own word tells its signals from ours.
        step = cluster.run(srun, timeout=150, env={"SLURM_PMIX_SILENCE_TIMEOUT": 300})
        step.says()
        assert "0: saved" in step.lines and not any(ENDING in cluster.log(host) for host in cluster.hosts)
    else:
        check_saved(cluster.salloc("-N2 -n4", srun, timeout=150))
