"""Fences and direct modex deliver the right bytes to the right ranks. pmix_script checks every byte."""

import time

import pytest

from harness import check_done

MIB = 1 << 20


def run(cluster, script, env=None):
    """Runs the script on four nodes with two ranks each: 0-1 on n1, 2-3 on n2, and so on."""
    check_done(cluster.srun(f"-N4 --ntasks-per-node=2 pmix_script init {script} finalize say=done", env=env), 8)


@pytest.mark.parametrize("fence", ["fence", "collect", "ifence wait", "icollect wait"])
def test_fence_holds_everyone_until_the_last_rank_comes(cluster, fence):
    step = cluster.start_srun(f"-N4 -n8 pmix_script init say=ready 5:await=go {fence} say=done finalize")
    step.await_output("ready", 8)
    time.sleep(0.3)
    assert "done" not in step.stdout
    cluster.release()
    check_done(step, 8)


@pytest.mark.parametrize("fence", ["collect", "icollect wait", "collect=0-7"])
@pytest.mark.parametrize("size", [1, 70000])
def test_fence_delivers_data(cluster, fence, size):
    run(cluster, f"put=key/{size} {fence} expect=key/{size} fence")


def test_fence_with_data_when_nobody_has_any(cluster):
    run(cluster, "collect collect")


@pytest.mark.parametrize("owners", ["0-1", "7"])
def test_only_one_node_brings_data(cluster, owners):
    run(cluster, f"{owners}:put=key/{MIB} collect expect=key/{MIB}/{owners} fence")


@pytest.mark.parametrize("members", ["2-3", "1,2,5", "4-7", "0,7"])
def test_subset(cluster, members):
    run(cluster, f"put=key/500 {members}:collect={members} {members}:expect=key/500/{members} fence")


def test_subset_does_not_need_nodes_that_have_finished(cluster):
    step = cluster.start_srun("-N4 pmix_script init fence 2-3:await=go 2-3:put=key/500 2-3:collect=2-3 "
                              "2-3:expect=key/500/2-3 2-3:fence=2-3 finalize say=done")
    step.await_output("done", 2)
    cluster.await_gone("slurmstepd", "n1", "n2")
    cluster.release()
    check_done(step, 4)


def test_subsets_at_once_entered_in_opposite_orders(cluster):
    subsets = ["0-3", "2-5", "0,2,4,6", "1,3,6-7"]

    def enter(ranks, order):
        members = {subset: [rank for rank in ranks if is_member(rank, subset)] for subset in order}
        return " ".join(f"{rank}:icollect={subset}" for subset in order for rank in members[subset])

    checks = " ".join(f"{subset}:expect=key/500/{subset}" for subset in subsets)
    run(cluster, f"repeat=5 put=key/500 jitter=10 {enter([0, 1, 4, 5], subsets)} {enter([2, 3, 6, 7], subsets[::-1])} "
                 f"wait {checks} end fence")


def is_member(rank, ranks):
    spans = (span.split("-") for span in ranks.split(","))
    return any(int(span[0]) <= rank <= int(span[-1]) for span in spans)


@pytest.mark.any_system
def test_back_to_back_at_uneven_speeds(cluster):
    run(cluster, "repeat=60 jitter=4 put=key/200 collect expect=key/200 jitter=2 fence end")


@pytest.mark.slow
def test_64_mib_in_all(cluster):
    run(cluster, f"repeat=4 put=key/{2 * MIB} end collect repeat=4 0,2,4,6:expect=key/{2 * MIB} end fence")


@pytest.mark.any_system
@pytest.mark.parametrize("width", [2, 3, 64])
def test_tree_widths(clusters, width):
    script = f"put=small/100 collect expect=small/100 put=large/{MIB // 4} collect expect=large/{MIB // 4} fence"
    step = clusters(nodes=11).srun(f"-N11 pmix_script init {script} finalize say=done",
                                   env={"SLURM_PMIX_TREE_WIDTH": width})
    check_done(step, 11)


@pytest.mark.parametrize("size", [1, 2 * MIB])
def test_direct_modex(cluster, size):
    run(cluster, f"put=key/{size} fence fetch=key/{size} fence")


def test_direct_modex_waits_for_an_owner_that_starts_late(cluster):
    step = cluster.start_srun("-N4 pmix_script 3:await=go init put=key/500 say=asking fetch=key/500/3 fence "
                              "finalize say=done")
    step.await_output("asking", 3)
    cluster.release()
    check_done(step, 4)


@pytest.mark.parametrize("target", ["4", "4000000", "undefined", "0/no.such.namespace"])
def test_get_from_nobody_is_not_found(cluster, target):
    step = cluster.srun(f"-N4 pmix_script init put=key/10 fence probe=absent/{target} fence finalize").ok()
    assert step.lines == [f"{rank}: not found" for rank in range(4)]


def test_get_of_a_key_that_never_comes_ends_before_the_steps_limit(cluster):
    step = cluster.srun("-N2 pmix_script init put=key/10 fence 0:probe=absent/1 0:create=asked await=asked finalize",
                        env={"SLURM_PMIX_TIMEOUT": 3})
    assert step.ok().lines == ["0: not found"]
