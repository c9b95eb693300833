"""Groups, and the MPI Sessions that are built on them."""

from collections import defaultdict

from harness import SRUN, check_done
from harness.needs import LIBPMIX_MAJOR, needs_open_mpi_5, unless_clients_are_older

needs_groups = unless_clients_are_older("the groups of libpmix 6 do not work")


def context_ids(step):
    """By group: each member's idea of its context id."""
    groups = defaultdict(dict)
    for rank, name, context_id in (line.split() for line in step.ok().lines):
        groups[name][int(rank.rstrip(":"))] = int(context_id)
    return groups


def check_agreed_and_unique(groups):
    ids = [set(members.values()) for members in groups.values()]
    assert [len(agreed) for agreed in ids] == [1] * len(groups)
    assert len(set.union(*ids)) == len(groups)


@needs_groups
def test_overlapping_groups_get_agreed_and_unique_context_ids(cluster):
    members = {"all": range(8), "low": range(4), "odd": range(1, 8, 2), "local": (6, 7), "twin": range(8)}
    lists = {name: ",".join(map(str, ranks)) for name, ranks in members.items()}
    construct = " ".join(f"{ranks}:group={name}/{ranks}" for name, ranks in lists.items())
    destruct = " ".join(f"{ranks}:ungroup={name}" for name, ranks in lists.items())
    groups = context_ids(cluster.srun(
        f"-N4 --ntasks-per-node=2 pmix_script init repeat=3 jitter=5 {construct} {destruct} end fence finalize"))
    assert {name: sorted(ids) for name, ids in groups.items()} == {
        f"{name}.{turn}": list(ranks) for name, ranks in members.items() for turn in range(3)}
    check_agreed_and_unique(groups)


@needs_groups
def test_context_ids_differ_between_steps_of_a_job(cluster):
    steps = [f"{SRUN} pmix_script init group={name}/0-1 ungroup={name} finalize" for name in ("a", "b")]
    groups = context_ids(cluster.salloc("-N2", "; ".join(steps)))
    assert len(groups) == 2
    check_agreed_and_unique(groups)


@needs_groups
def test_member_that_never_comes_is_named(cluster):
    step = cluster.srun("-N4 pmix_script init 2:hang group=all/0-3", env={"SLURM_PMIX_TIMEOUT": 3})
    step.fails_with("rank 2", "n3", "PMIxTimeout")


def test_wait_for_a_member_on_the_same_node_is_seen(cluster):
    step = cluster.srun("-N1 -n3 pmix_script init 2:hang group=all/0-2", env={"SLURM_PMIX_TIMEOUT": 2})
    step.fails_with("rank 2" if LIBPMIX_MAJOR < 6 else "a member that libpmix does not name", "PMIxTimeout")


@needs_groups
def test_finished_groups_are_no_wait(cluster):
    script = "pmix_script init group=kept/0-3 0-1:group=gone/0-1 0-1:ungroup=gone sleep=4000 finalize say=done"
    check_done(cluster.srun(f"-N2 -n4 {script}", env={"SLURM_PMIX_TIMEOUT": 2}), 4)


@needs_open_mpi_5
@needs_groups
def test_sessions(cluster):
    for rank, record in enumerate(records := cluster.srun("-N3 --ntasks-per-node=2 mpi4py_sessions.py").ok().records()):
        assert record["psets"]["mpi://WORLD"] == list(range(6))
        assert record["psets"]["mpi://SELF"] == [rank]
        assert record["parity"] == list(range(rank % 2, 6, 2))
    assert len(records) == 6


def test_each_rank_knows_its_process_set(cluster):
    # With a plain client: Open MPI 5.0.7 can neither list a host's process sets nor make a valid group from one.
    programs = cluster.write("programs.conf", "0,3 pmix_job\n1-2 pmix_job\n")
    records = cluster.srun(f"-N2 --ntasks-per-node=2 --multi-prog {programs}").ok().records()
    assert [record["pset"] for record in records] == [f"slurm://app/{app}" for app in (0, 1, 1, 0)]
