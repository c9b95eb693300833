"""Ranks in containers: what they have to see, and whom they may run as."""

import re

import pytest

from harness import EXCHANGE, SRUN, Cluster, block, check_done, check_hello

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


@pytest.mark.parametrize("env", [{}, {"PMIX_MCA_psec": "none"}, {"PMIX_MCA_psec": "native"}], ids=str)
def test_rank_that_sees_itself_as_root(cluster, env):
    check_done(cluster.srun(f"-N2 {container(cluster, '--map-root-user')} {SCRIPT}", env=env), 2)


def test_open_mpi_that_sees_itself_as_root(cluster):
    check_hello(cluster.srun("-N2 unshare -Ur mpi_hello"), block(2))


def test_security_module_that_a_task_prolog_sets(cluster):
    prolog = cluster.write("prolog", "#!/bin/sh\necho export PMIX_MCA_psec=none\n")
    check_done(cluster.srun(f"-N2 --task-prolog={prolog} unshare -Ur {SCRIPT}"), 2)


# As pyxis does, it gives every task of a node the PMI variables of the first.
FIRST_TASKS_VARIABLES = """#!/bin/bash
file=variables.$SLURMD_NODENAME
((SLURM_LOCALID > 0)) || { env | grep ^PMI_ >$file.new && mv $file.new $file; }
until [[ -e $file ]]; do sleep 0.02; done
exec env $(<$file) unshare -Ur "$@"
"""


@pytest.mark.parametrize("program", ["pmi2_script", "mpich_script"])
def test_pmi_clients_with_the_first_tasks_variables(cluster, program):
    pyxis = cluster.write("pyxis", FIRST_TASKS_VARIABLES)
    step = cluster.srun(f"-N2 --ntasks-per-node=2 --label {pyxis} {program} init size finalize",
                        env={"UCX_TLS": "tcp,self"})
    assert step.ok().lines == [f"{rank}: {rank // 2 * 2}: rank {rank} of 4" for rank in range(4)]


@pytest.mark.parametrize("ranks", [1, 2])
def test_pmi_client_in_a_network_namespace(cluster, ranks):
    step = cluster.srun(f"-N1 -n{ranks} unshare -Urn pmi2_script init fence size finalize")
    assert step.ok().lines == [f"{rank}: rank {rank} of {ranks}" for rank in range(ranks)]


def test_network_namespace_late_in_a_wrapper(cluster):
    wrapper = cluster.write("wrapper", "#!/bin/sh\nenv -u A -u B -u C unshare -Urn pmi2_rank\nexit $?\n")
    assert cluster.srun(f"-n1 {wrapper}").ok().lines == ["rank 0 of 1"]


def test_client_that_libpmix_refuses_leaves_the_agent_working(cluster):
    check_done(cluster.srun(f"-N2 sh -c 'PMIX_RANK=77 pmix_script init 2>/dev/null; exec {SCRIPT}'"), 2)


def test_spawn_from_a_container_says_why_it_cannot_work(cluster):
    step = cluster.salloc("-N2 -n4", f"{SRUN} -N1 -n1 {container(cluster)} pmix_script init spawn=only_there")
    step.says("The parent is in a container", "rank 0 on n1 exited with code 1")


def test_rank_with_a_subordinate_uid_is_told_why_it_is_refused(cluster):
    step = cluster.start_srun(f"-n1 as_subordinate.py {SCRIPT}")
    step.await_output("^unmapped")
    (rank,) = (process for process in cluster.processes() if process.inner_pid == int(step.stdout.split()[1]))
    # What newgidmap and newuidmap would do for a user with a range in /etc/subuid.
    for name in ("gid_map", "uid_map"):
        cluster.root(f"echo 0 100000 1 >/proc/{rank.inner_pid}/{name}")
    step.fails_with("uid", "100000", str(Cluster.UID))
    assert "done" not in step.stdout
