"""Two releases side by side: this build, and a later one that harness/later_release.py makes from it.

PMIX_CUSTOM_OTHER_STAGE names the stage of another release to use in its place, such as the last one.
"""

import json
import os
import random
import shutil
from collections import Counter

import pytest

from harness import (COMPANION, EXCHANGE, SRUN, Cluster, block, check_done, check_hello, check_usable, later_release,
                     start_paused, wait_until)

pytestmark = [pytest.mark.slow, pytest.mark.any_system]

GIVEN_STAGE = os.environ.get("PMIX_CUSTOM_OTHER_STAGE")
OURS, OTHER = "/run/ours", "/run/other"
EIGHT = "-N4 --ntasks-per-node=2"

MIXES = {"old srun": ["n1", "n2", "n3", "n4"], "new srun": ["head"], "mixed nodes": ["n1", "n3"],
         "new srun and mixed nodes": ["head", "n2", "n3"]}


@pytest.fixture(scope="module")
def other_stage():
    return GIVEN_STAGE or later_release.build()


@pytest.fixture
def cluster(clusters, other_stage):
    """Each host has an installation of its own, which begins as ours."""
    cluster = clusters(private=True, files=COMPANION)
    shutil.copytree(f"{other_stage}{Cluster.PREFIX}", cluster.path(OTHER), symlinks=True)
    cluster.root(f"chmod -R a+rX {OTHER} && cp -al {Cluster.PREFIX} {OURS}")
    for host in ["head", *cluster.hosts]:
        cluster.root(f"cp -a {OURS} /run/of-{host} && mount --bind /run/of-{host} {Cluster.PREFIX}", host)
    return cluster


def files_of(cluster, release):
    return cluster.root(f"cd {release} && find bin lib libexec -type f").split()


def install(cluster, release, hosts, files=None):
    """As a package manager does: each new file is renamed over the old. No daemon is restarted."""
    names = " ".join(files or files_of(cluster, release))
    for host in hosts:
        cluster.root(f"cd {Cluster.PREFIX} && for f in {names}; do cp -p {release}/$f $f.new && mv $f.new $f; done",
                     host)


def check_wire_up(cluster):
    for env in ({}, {"SLURM_PMIX_MAX_DESCRIBED_RANKS": 0}, {"SLURM_PMIX_TRANSPORT": "relay"}):
        check_hello(cluster.srun(f"{EIGHT} mpi_hello", env=env), block(4, 2))
    large = "put=large/300000 collect expect=large/300000"
    check_done(cluster.srun(f"{EIGHT} pmix_script init {large} {EXCHANGE}"), 8)
    ring = [f"{rank}: place {rank} of 4, between {(rank - 1) % 4} and {(rank + 1) % 4}" for rank in range(4)]
    assert cluster.srun("-N4 pmi2_script init ring fence finalize").ok().lines == ring
    group = cluster.srun("-N4 pmix_script init group=all/0,1,2,3 ungroup=all fence finalize").ok().lines
    assert list(Counter(line.split()[2] for line in group).values()) == [4]


def check_several_steps(cluster):
    spawn = f"""{SRUN} -N2 -n2 -w n1,n2 mpi4py_spawn.py '[{{"count": 2}}]'"""
    (record,) = cluster.salloc("-N4 --ntasks-per-node=1", spawn).ok().records()
    assert [child["host"] for child in record["children"]] == ["n3", "n4"]

    srun = f"{SRUN} --overlap -N2 -n2"
    cluster.salloc("-N4 --exclusive", f"{srun} -w n1,n2 mpi4py_connect.py server >server & "
                   f"{srun} -w n3,n4 mpi4py_connect.py client >client; wait $!").ok()
    heard = [record["heard"] for record in cluster.run("cat server").ok().records()]
    assert heard == [[["client", 0, "n3"], ["client", 1, "n4"]]] * 2


def check_failure(cluster):
    cluster.srun(f"{EIGHT} pmix_script init fence 5:exit=3 fence").fails_with("rank 5 on n3", "3")
    cluster.await_log("n3", '"node":"n3","cause":"exit","fault":"program","ranks":[[5,5]],"signal":null,"code":3')


def check_stacks(cluster, host="head"):
    def shown():
        (step,) = json.loads(cluster.run(f"pmix-custom status --json --stacks {cluster.job_id()}", host=host)
                             .ok().stdout)["steps"]
        return {rank for group in step["stacks"] if group["frames"]
                for first, last in group["ranks"] for rank in range(first, last + 1)}
    wait_until(lambda: shown() == set(range(4)), "the stacks of all ranks")


@pytest.mark.parametrize("upgraded", MIXES.values(), ids=MIXES)
def test_steps_work_across_releases(cluster, upgraded):
    install(cluster, OTHER, upgraded)
    check_wire_up(cluster)
    check_several_steps(cluster)
    check_failure(cluster)
    step = start_paused(cluster, "-N4", 4)
    check_stacks(cluster)
    cluster.release()
    check_done(step, 4)
    check_usable(cluster)
    if not GIVEN_STAGE and "n1" in upgraded:
        assert "the further request: pmix_custom" in cluster.log("n1")
        assert "the further request: served" in cluster.log("n1")


def test_tool_and_sampler_meet_a_step_that_began_before_the_upgrade(cluster):
    for release in (OTHER, OURS):
        job = cluster.start(f"sbatch --quiet --wait -N4 --output=out --wrap "
                            f"'{SRUN} pmix_script init fence say=ready await=go {EXCHANGE}'")
        wait_until(lambda: cluster.run("grep -c ready out").stdout == "4\n", "the ranks")
        # srun is on n1, so the tool on head asks the one there.
        for hosts in (["head"], cluster.hosts):
            install(cluster, release, hosts)
            check_stacks(cluster)
        cluster.release()
        job.ok()
        assert cluster.root("grep -c done out && rm go out") == "4\n"


@pytest.mark.parametrize("file", ["mpi_pmix_custom.so", "spank_pmix_custom.so", "pmix-custom-keeper",
                                  "pmix-custom-agent", "pmix-custom-exec"])
def test_one_file_of_another_release_than_the_rest(cluster, file):
    (path,) = (path for path in files_of(cluster, OURS) if path.endswith(f"/{file}"))
    for rest, one in ((OURS, OTHER), (OTHER, OURS)):
        install(cluster, rest, cluster.hosts)
        install(cluster, one, cluster.hosts, [path])
        (record,) = cluster.srun("""-N2 -n2 mpi4py_spawn.py '[{"count": 2}]'""").ok().records()
        assert [child["host"] for child in record["children"]] == ["n1", "n2"]
        check_failure(cluster)
        check_usable(cluster)


def test_nodes_are_upgraded_in_groups_and_back_under_a_stream_of_jobs(cluster, record_property):
    long_step = start_paused(cluster, "-N4", 4)
    stream = f"until [ -e stop ]; do {SRUN} -N4 pmix_script init {EXCHANGE} || echo failed; done"
    streams = [cluster.start(stream) for _ in range(2)]

    def await_another_step():
        streams[0].await_output("^0: done$", streams[0].lines.count("0: done") + 1)

    for release in (OTHER, OURS):
        for group in (["n1", "n2"], ["head"], ["n3", "n4"]):
            files = files_of(cluster, release)
            random.Random(group[0]).shuffle(files)
            for file in files:
                install(cluster, release, group, [file])
                await_another_step()
    cluster.release("stop")
    for steps in streams:
        done = Counter(steps.ok().lines)
        assert set(done) == {f"{rank}: done" for rank in range(4)} and len(set(done.values())) == 1
    cluster.release()
    check_done(long_step, 4)
    check_usable(cluster)
    record_property("steps", sum(len(steps.lines) for steps in streams) // 4)
