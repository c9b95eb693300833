"""Ranks in containers: what they have to see, and whom they may run as."""

import re

import pytest

from harness import EXCHANGE, Cluster, block, check_done, check_hello

SCRIPT = f"pmix_script init {EXCHANGE}"

# A root with the system's programs and libraries, and of the node's state only the step's two directories.
CONTAINER = f"""#!/bin/bash -e
step=$SLURM_JOB_ID.$SLURM_STEP_ID
mount -t tmpfs tmpfs /mnt
cd /mnt
mkdir -p tmp etc
cp -P /etc/{{passwd,group,hosts,ld.so.cache}} etc
cp -RP /etc/alternatives etc
for path in /usr /bin /lib /lib64 /dev /proc /sys /run/cluster/programs \\
    {Cluster.SPOOL}/pmix.$step /tmp/spmix_appdir_{Cluster.UID}_$step; do
    [[ -e $path ]] || continue
    mkdir -p ".$path"
    mount --rbind "$path" ".$path"
done
exec /usr/sbin/chroot . "$@"
"""


@pytest.fixture
def cluster(clusters):
    cluster = clusters(nodes=2)
    if cluster.run("unshare --map-root-user true").returncode != 0:
        pytest.skip("this kernel gives ordinary users no user namespace")
    return cluster


def container(cluster, mapping="--map-current-user"):
    return f"unshare {mapping} --keep-caps --mount {cluster.write('container', CONTAINER)}"


def test_container_sees_only_the_two_directories(cluster):
    listing = cluster.srun(f"-n1 {container(cluster)} find /tmp /run -maxdepth 3 -not -path '/tmp/*/*' "
                           "-not -path '/run/cluster/programs*'").ok().lines
    assert [re.sub(r"\d+\.0$", "STEP", path) for path in listing] == [
        "/run", "/run/cluster", Cluster.SPOOL, f"{Cluster.SPOOL}/pmix.STEP", "/tmp",
        f"/tmp/spmix_appdir_{Cluster.UID}_STEP"]


@pytest.mark.parametrize("store", ["hash", "shared"])
def test_pmix_client_in_a_container(cluster, store):
    check_done(cluster.srun(f"-N2 -n4 {container(cluster)} {SCRIPT}", env={"SLURM_PMIX_STORE": store}), 4)


def test_container_that_cannot_see_the_shared_store(cluster):
    hide = f"unshare --map-current-user --keep-caps --mount sh -c 'mount -t tmpfs tmpfs {Cluster.SPOOL} && {SCRIPT}'"
    check_done(cluster.srun(f"-N2 -n32 --overcommit {hide}"), 32)


def test_open_mpi_in_a_container(cluster):
    # One rank a node: ranks in different user namespaces can't read each other's memory.
    check_hello(cluster.srun(f"-N2 {container(cluster)} mpi_hello"), block(2))


def test_rank_that_sees_itself_as_root(cluster):
    arguments = f"-N2 {container(cluster, '--map-root-user')} {SCRIPT}"
    cluster.srun(arguments).fails_with("PMIX_MCA_psec=none")
    check_done(cluster.srun(arguments, env={"PMIX_MCA_psec": "none"}), 2)


def test_rank_with_a_subordinate_uid_is_told_why_it_is_refused(cluster):
    step = cluster.start_srun(f"-n1 as_subordinate.py {SCRIPT}")
    step.await_output("^unmapped")
    (rank,) = (process for process in cluster.processes() if process.inner_pid == int(step.stdout.split()[1]))
    # What newgidmap and newuidmap would do for a user with a range in /etc/subuid.
    for name in ("gid_map", "uid_map"):
        cluster.root(f"echo 0 100000 1 >/proc/{rank.inner_pid}/{name}")
    step.fails_with("uid", "100000", str(Cluster.UID))
    assert "done" not in step.stdout
