"""PMIxStore: when libpmix's shared store is used, and that it survives its clients."""

import signal

import pytest

from harness import AGENT, EXCHANGE, SRUN, block, check_done, check_hello, check_usable, start_paused, wait_until
from harness.needs import LIBPMIX_MAJOR

LAYOUT = "-N2 --ntasks-per-node=4"
SHARED = {"SLURM_PMIX_STORE": "shared"}

SHARED_STORE = {4: "ds21", 5: "shmem2", 6: "shmem2"}.get(LIBPMIX_MAJOR, "shmem3")

needs_locks = pytest.mark.skipif(LIBPMIX_MAJOR > 4, reason="only libpmix 4's shared store has locks")


@pytest.mark.parametrize("ranks, env, shared", [
    (1, {}, LIBPMIX_MAJOR == 4),
    (16, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 15}, LIBPMIX_MAJOR == 4),
    (16, {"SLURM_PMIX_STORE": "hash"}, False),
    (16, {"SLURM_PMIX_STORE": "ahead"}, False),
    (1, {"SLURM_PMIX_STORE": "shared", "SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}, True),
])
def test_choice(cluster, ranks, env, shared):
    (offered,) = set(cluster.srun(f"-N1 -n{ranks} --overcommit printenv PMIX_GDS_MODULE", env=env).ok().lines)
    assert offered == (f"{SHARED_STORE},hash" if shared else "hash")


@pytest.mark.parametrize("meet, get", [("collect", "expect"), ("fence", "fetch")])
def test_value_of_5_mib_arrives_and_leaves_its_neighbours_current(cluster, meet, get):
    script = f"put=small/10 0,5:put=large/{5 << 20} {meet} {get}=large/{5 << 20}/0,5 {get}=small/10 fence"
    if LIBPMIX_MAJOR == 4:
        script += " put=small/20 collect expect=small/20 fence"
    check_done(cluster.srun(f"{LAYOUT} pmix_script init {script} finalize say=done"), 8)


@needs_locks
def test_every_program_of_a_task_sees_a_key_that_is_put_anew(cluster):
    anew = "pmix_script init put=k/10 collect expect=k/10 fence put=k/20 collect expect=k/20 fence finalize"
    check_done(cluster.srun(f"{LAYOUT} sh -c '{anew} && {anew} && {anew} say=done'"), 8)


def test_fence_that_begins_while_a_neighbours_last_program_is_running_brings_its_data(cluster):
    """When rank 1's first program ends, libpmix hands rank 0's open fence over, without rank 1 and without data."""
    check_done(cluster.srun("-N2 -n4 sh -c 'pmix_script init put=a/5 collect 1:sleep=500 finalize; "
                            "pmix_script init put=a/6 collect expect=a/6 fence finalize say=done'"), 4)


@needs_locks
def test_ranks_that_see_the_spool_unequally_get_a_line_whose_remedy_works(cluster):
    hide = f"[ $SLURM_PROCID = 0 ] || mount -t tmpfs none {cluster.SPOOL}"
    arguments = f"-N1 -n2 unshare -Urm sh -c '{hide}; exec pmix_script init {EXCHANGE}'"
    step = cluster.start_srun(arguments)
    step.await_output("ranks 0-1 on n1.*SLURM_PMIX_STORE=hash")
    cluster.run("scancel --signal=KILL --user=mpiuser")
    step.wait()
    check_done(cluster.srun(arguments, env={"SLURM_PMIX_STORE": "hash"}), 2)


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize("order", [("commit", "get"), ("get", "commit")], ids=" then ".join)
def test_get_that_crosses_a_neighbours_commit_has_the_value(cluster, nodes, order):
    """The getter has missed the value in the store, and the server has both requests before it reads either."""
    step = start_paused(cluster, f"-N{nodes} --ntasks-per-node=2", 2 * nodes,
                        then="0:await=commit 0:put=k/10 1:await=get 1:fetch=k/10/0 fence finalize say=done")
    agent = cluster.process(AGENT, "n1")

    def unread_requests():
        return sum(int(line.split()[0]) > 0 for line in cluster.root("ss -Htn state established src 127.0.0.1",
                                                                     "n1").splitlines())

    agent.signal(signal.SIGSTOP)
    wait_until(lambda: all(thread["State"].startswith("T") for thread in agent.threads()), "the agent to stop")
    cluster.release()
    for count, request in enumerate(order, 1):
        cluster.release(request)
        wait_until(lambda count=count: unread_requests() == count, f"the {request} to arrive")
    agent.signal(signal.SIGCONT)
    assert step.ok().stdout.count(": done") == 2 * nodes, step


def test_one_program_after_another(cluster):
    check_hello(cluster.srun(f"{LAYOUT} sh -c 'mpi_hello >/dev/null && mpi_hello'", env=SHARED), block(2, 4))


def dying_with_the_lock(cluster, then):
    preload = cluster.install_library("die_with_lock")
    script = f"pmix_script init put=key/300 collect 1:create=die 1:expect=key/300 await=die sleep=300 {then}"
    return f"{SRUN} {LAYOUT} sh -c '[ $SLURM_PROCID = 1 ] && export LD_PRELOAD={preload}; exec {script}'"


@needs_locks
def test_rank_that_is_killed_with_the_lock_ends_the_step(cluster):
    cluster.run(dying_with_the_lock(cluster, EXCHANGE), env=SHARED).fails_with("rank 1 on n1")
    check_usable(cluster)


@needs_locks
def test_survivors_of_a_rank_that_is_killed_with_the_lock(cluster):
    others = "0,2-7"
    step = cluster.run(dying_with_the_lock(cluster, f"put=next/300 collect={others} expect=next/300/{others} "
                                                    f"fence={others} finalize say=done"),
                       env=SHARED | {"SLURM_PMIX_FAULT_TOLERANCE": "yes"})
    assert step.lines == [f"{rank}: done" for rank in range(8) if rank != 1], step
