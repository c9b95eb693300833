"""Gets that a short cut around libpmix would answer wrongly. programs/pmix_values.h explains the scripts.

A value is printed as TYPE:STAMP, and its stamp is 100 times its version plus its owner's rank.
"""

import pytest

from gets.comparison import answers_in
from harness.needs import LIBPMIX_MAJOR

needs_shared_store = pytest.mark.skipif(LIBPMIX_MAJOR != 4, reason="from libpmix 5 on, a client keeps what it has read")


def answers(cluster, layout, *scripts, env=None):
    """What rank 0 gets, when each task runs these programs in a row."""
    programs = " && ".join(f"pmix_script init {script} meet finalize meet" for script in scripts)
    step = cluster.srun(f"{layout} sh -c '{programs}'", env=env).ok()
    return [answer.text for answer in answers_in(step.stdout.splitlines())[0]]


def version(number, ranks):
    return [f"int:{100 * number + rank}" for rank in ranks]


def two_exchanges(first_key, first_owners, second_key, second_owners):
    return [f"store={first_key}/int:{number} commit collect 0:get={first_key}/{first_owners} meet "
            f"store={second_key}/int:{number + 1} commit collect 0:get={second_key}/{second_owners}"
            for number in (2, 4)]


@needs_shared_store
def test_a_second_program_gets_its_own_values(cluster):
    assert answers(cluster, "-N2 -n4", *two_exchanges("a", "1-3", "b", "1-3")) == [
        value for number in (2, 3, 4, 5) for value in version(number, [1, 2, 3])]


def test_a_second_program_gets_its_own_values_of_known_keys(cluster):
    assert answers(cluster, "-N1 -n8", *two_exchanges("BOOTSTRAP-1", "1-3", "BOOTSTRAP-2", "6")) == [
        *version(2, [1, 2, 3]), "int:306", *version(4, [1, 2, 3]), "int:506"]


def test_a_commit_without_a_fence_reaches_the_node(cluster):
    script = "store=k/int:2 commit collect store=k/int:3 commit meet 0:get=k/1-7"
    assert answers(cluster, "-N1 -n8", script) == version(3, range(1, 8))


def test_a_known_key_does_not_hide_another_that_was_put_anew(cluster):
    script = ("store=my/int:2 commit collect 0:get=my/1-6 meet store=pml.x/int:3 commit collect 0:get=pml.x/4 meet "
              "store=my/int:4 commit collect 0:get=pml.x/6 0:get=my/6")
    assert answers(cluster, "-N1 -n8", script) == [*version(2, range(1, 7)), "int:304", "int:306", "int:406"]


@needs_shared_store
@pytest.mark.parametrize("env", [{}, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}], ids=["small", "large"])
def test_a_key_that_is_put_anew_is_read_anew(cluster, env):
    script = "store=k/int:2 commit collect 0:get=k/1-3 meet store=k/int:3 commit collect 0:get=k/1-3"
    assert answers(cluster, "-N2 -n4", script, env=env) == version(2, [1, 2, 3]) + version(3, [1, 2, 3])


@pytest.mark.parametrize("key", ["k", "btl.k"])
def test_an_immediate_get_with_further_directives_finds_what_a_fence_brought(cluster, key):
    script = (f"store={key}/int:2 commit collect 0:get={key}/3/immediate,scope-remote "
              f"0:get={key}/4/immediate,norefresh 0:get={key}/5/immediate,unknown")
    assert answers(cluster, "-N2 -n6", script) == version(2, [3, 4, 5])


@needs_shared_store
@pytest.mark.parametrize("key", ["k", "btl.k"])
def test_a_client_has_what_a_fence_brought(cluster, key):
    script = f"store={key}/int:2 commit collect 0:get={key}/1,3/optional 0:get=null/2,4 0:get={key}/0/scope-global"
    assert answers(cluster, "-N2 -n6", script) == [
        "int:201", "int:203", f"{{ {key}=int:202 }}", f"{{ {key}=int:204 }}", "int:200"]


def test_a_key_that_nobody_has_put_is_not_waited_for(cluster):
    # The script gives up on a get after 8 s.
    script = "store=k/int:2 commit collect 0:get=nobody/1 meet fence 0:get=nobody/1"
    assert answers(cluster, "-N2 -n2", script) == ["not found"] * 2


def test_a_get_with_a_timeout_waits_for_a_later_commit(cluster):
    # The first key ends as the second does.
    script = "store=early_key/int:2 commit collect 1:sleep=300 1:store=key/int:3 commit 0:get=key/1/timeout7"
    assert answers(cluster, "-N2 -n2", script) == ["int:301"]


@needs_shared_store
def test_a_key_may_change_its_size_in_every_round(cluster):
    sizes = [10, 20, 10, 5 << 20, 30, 30]
    script = " ".join(f"store=k/bytes{size}:{number} store=other/int:{number} commit collect 0:get=k/1,3 "
                      "0:get=other/1,3 meet" for number, size in enumerate(sizes, 2))
    assert answers(cluster, "-N2 -n4", script) == [
        f"{kind}:{100 * number + rank}" for number, size in enumerate(sizes, 2)
        for kind in (f"bytes{size}", "int") for rank in (1, 3)]


@needs_shared_store
def test_a_later_program_asks_other_nodes_anew(cluster):
    scripts = [f"store=k/int:{number} commit {meet} 0:get=k/1-3"
               for number, meet in enumerate(["fence", "meet", "fence", "collect"], 2)]
    assert answers(cluster, "-N2 --ntasks-per-node=2", *scripts) == [
        value for number in range(2, 6) for value in version(number, [1, 2, 3])]


def test_short_entries_do_not_run_into_a_neighbours(cluster):
    # One of these is as long as the marker that ends a rank's entries in libpmix 4's shared store.
    rounds = [f"1:store=long-key-{length}/int:2 commit 1:store={'k' * length}/byte:2 commit meet "
              f"0:store=last/int:{length} commit meet" for length in range(2, 9)]
    assert answers(cluster, "-N1 -n2", " ".join(rounds) + " 1:store=last/int:9 commit meet 0:get=last/1") == ["int:901"]


def test_a_value_of_5_mib_arrives(cluster):
    script = f"1,16:store=k/bytes{5 << 20}:2 commit collect 0:get=k/1,16"
    assert answers(cluster, "-N2 -n32 --overcommit", script) == [f"bytes{5 << 20}:{stamp}" for stamp in (201, 216)]
