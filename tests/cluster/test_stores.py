"""PMIxStore: when libpmix's shared store is used, and that it survives its clients."""

import re

import pytest

from harness import EXCHANGE, SRUN, block, check_done, check_hello, check_usable
from harness.needs import LIBPMIX_MAJOR

LAYOUT = "-N2 --ntasks-per-node=4"
SHARED = {"SLURM_PMIX_STORE": "shared"}

needs_locks = pytest.mark.skipif(LIBPMIX_MAJOR > 4, reason="only libpmix 4's shared store has locks")


@pytest.mark.parametrize("ranks, env, shared", [
    (16, {}, LIBPMIX_MAJOR == 4),
    (15, {}, False),
    (16, {"SLURM_PMIX_STORE": "hash"}, False),
    (16, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 15}, False),
    (1, {"SLURM_PMIX_STORE": "shared", "SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}, True),
])
def test_choice(cluster, ranks, env, shared):
    (offered,) = set(cluster.srun(f"-N1 -n{ranks} --overcommit printenv PMIX_GDS_MODULE", env=env).ok().lines)
    assert offered == ("hash" if not shared else "ds21,hash" if LIBPMIX_MAJOR == 4 else "shmem2,hash")


@pytest.mark.parametrize("ranks, offered", [(14, "hash"), (15, "ds21,hash" if LIBPMIX_MAJOR == 4 else "hash")])
def test_fewer_ranks_share_if_that_saves_1024_gets(clusters, ranks, offered):
    step = clusters(nodes=5, cpus=16).srun(f"-N5 --ntasks-per-node={ranks} printenv PMIX_GDS_MODULE")
    assert set(step.ok().lines) == {offered}


@pytest.mark.parametrize("tolerant, rounds", [("no", 2), ("yes", 1)])
@pytest.mark.parametrize("ranks", ["0-3", "0-2"], ids=["all", "subset"])
def test_large_blobs_get_a_round_of_their_own(clusters, ranks, tolerant, rounds):
    cluster = clusters(mpi_conf="PMIxDebug=1\n")
    env = {"SLURM_PMIX_STORE": "hash", "SLURM_PMIX_FAULT_TOLERANCE": tolerant}
    script = (f"put=small/10 1:put=large/2000000 {ranks}:collect={ranks} {ranks}:expect=small/10/{ranks} "
              f"{ranks}:expect=large/2000000/1")
    check_done(cluster.srun(f"-N4 pmix_script init {script} fence finalize say=done", env=env), 4)
    assert len(re.findall(r"fence of .*: [1-9]\d* bytes from here", cluster.log("n1"))) == rounds


def test_value_of_5_mb_on_a_full_node(cluster):
    arguments = "-N1 -n16 -O pmix_script init 0:put=key/5000000 fence 1:fetch=key/5000000/0 fence finalize say=done"
    check_done(cluster.srun(arguments, env={"SLURM_PMIX_STORE": "hash"}), 16)
    if LIBPMIX_MAJOR > 4:
        return check_done(cluster.srun(arguments), 16)
    step = cluster.start_srun(arguments)
    step.await_output("SLURM_PMIX_STORE=hash")
    cluster.run("scancel --signal=KILL --user=mpiuser")
    step.wait()


@pytest.mark.skipif(LIBPMIX_MAJOR > 4, reason="from libpmix 5 on, no client sees a key's new value")
@pytest.mark.parametrize("store", ["shared", "auto"])
def test_second_program_that_puts_a_key_anew_gets_a_line(cluster, store):
    anew = "put=k/10 collect fetch=k/10 fence put=k/20 collect fetch=k/20 fence"
    programs = f"pmix_script init fence finalize; sleep 0.5; pmix_script init {anew} finalize say=done"
    step = cluster.srun(f"-N1 -n16 -O sh -c '{programs}'", env={"SLURM_PMIX_STORE": store})
    assert "put a key anew" in step.messages[0].text and "an srun of its own" in step.messages[0].text, step


def test_one_program_after_another(cluster):
    """libpmix 4 lets only as many clients use the store as the node has ranks, so the second ones go without."""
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
