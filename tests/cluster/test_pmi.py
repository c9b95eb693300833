"""MPICH, which speaks PMI-1, and programs linked with Slurm's libpmi2 run with no extra flag, and fail as others do."""

import re
import subprocess

import pytest

from harness import SRUN, block, check_done, check_hello, check_usable
from harness.needs import needs_mpich_to_run_alone

# Each client's program, and its word for a barrier that needs the launcher or all other ranks.
CLIENTS = {"mpich": ("mpich_script", "barrier"), "libpmi2": ("pmi2_script", "fence")}


def mpich_version():
    banner = subprocess.run(["mpichversion", "--version"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", banner).groups()))


def check_mpich_hello(cluster, step, hosts):
    """Some builds of MPICH have no shared memory. Then each rank is alone on its node, under mpiexec too."""
    alone = len(set(hosts)) < len(hosts) and all(len(record["node"]) == 1 for record in step.ok().records())
    if alone:
        check_hello(cluster.run("mpiexec.mpich -launcher fork -n 2 mpich_hello"), ["head"] * 2, shared_memory=False)
    return check_hello(step, hosts, shared_memory=not alone)


def talk(*commands):
    """A task that says each line to its PMI port, and prints the answer."""
    turns = "".join(f'echo "{command}" >&9; read -r -u 9 answer; echo "$answer"; ' for command in commands)
    return f"bash -c '{DIAL}; {turns}'"


DIAL = "exec 9<>/dev/tcp/${PMI_PORT/://}"
INIT = "cmd=init pmi_version=1 pmi_subversion=1"


def test_mpich_on_one_node(cluster):
    check_mpich_hello(cluster, cluster.srun("-N1 -n3 mpich_hello"), block(1, 3))


@pytest.mark.parametrize("options, hosts", [
    ("-N4", "n1 n2 n3 n4"),
    ("-N3 -n5 -m block --exclusive", "n1 n1 n2 n2 n3"),
    ("-N2 -n5 -m cyclic --exclusive", "n1 n2 n1 n2 n1"),
    ("-n4 -m arbitrary -w n3,n1,n1,n3", "n3 n1 n1 n3"),
], ids=["one each", "uneven", "cyclic", "arbitrary"])
def test_mpich_across_nodes(cluster, options, hosts):
    check_mpich_hello(cluster, cluster.srun(f"{options} mpich_hello"), hosts.split())


def test_mpich_in_a_heterogeneous_step(cluster):
    step = cluster.srun("-w n3 -n2 mpich_hello : -w n1 -n1 mpich_hello")
    records = check_mpich_hello(cluster, step, ["n3", "n3", "n1"])
    assert [(record["appnum"], record["universe"]) for record in records] == [(0, 3), (0, 3), (1, 3)]


def test_environment(cluster):
    show = "sh -c 'echo $PMI_RANK $PMI_SIZE $PMI_SPAWNED $MPIR_CVAR_PMI_VERSION $PMI_ID $PMI_FD'"
    assert cluster.srun(f"-N2 {show}").ok().lines == ["0 2 0 1 0", "1 2 0 1 1"]
    assert cluster.srun(f"-N1 {show}", env={"MPIR_CVAR_PMI_VERSION": 2, "PMI_SPAWNED": 1}).ok().lines == ["0 1 0 2"]


@pytest.mark.any_system
@needs_mpich_to_run_alone
def test_pmi_can_be_turned_off(clusters):
    cluster = clusters(mpi_conf="PMIxPMI=no\n")
    assert cluster.srun("-N1 -n2 mpich_script hello").ok().lines == ["rank 0 of 1"] * 2
    step = cluster.srun("-N1 -n2 mpich_script hello", env={"SLURM_PMIX_PMI": "yes"})
    assert step.ok().lines == ["rank 0 of 2", "rank 1 of 2"]


def test_descriptor_instead_of_a_port(cluster):
    step = cluster.srun("-N2 sh -c 'test -z $PMI_PORT && test -S /proc/self/fd/$PMI_FD && exec pmi2_rank'",
                        env={"SLURM_PMIX_PMI": "fd"})
    assert step.ok().lines == ["rank 0 of 2", "rank 1 of 2"]


@pytest.mark.any_system
def test_descendants_with_closed_descriptors_one_after_another(cluster):
    twice = "import subprocess; [subprocess.run(['mpich_script', 'hello'], check=True) for _ in range(2)]"
    step = cluster.srun(f'-N2 -n4 python3 -c "{twice}"')
    assert step.ok().lines == sorted(2 * [f"rank {rank} of 4" for rank in range(4)])


@pytest.mark.any_system
def test_the_port_refuses_other_users_and_ignores_what_never_inits(cluster):
    step = cluster.start_srun("-w n2 -N1 sh -c 'echo $PMI_PORT; exec pmi2_script await=go init fence finalize'")
    step.await_output(":")
    env = {"PMI_PORT": step.stdout.strip()}
    assert cluster.run(talk(INIT, "cmd=finalize"), host="n2", env=env).stdout.startswith("cmd=response_to_init rc=0")
    assert "cmd=" not in cluster.run(talk(INIT), host="n2", user="otheruser", env=env).stdout
    assert "cmd=" not in cluster.run(talk("good morning"), host="n2", env=env).stdout
    cluster.release()
    step.ok()
    assert "refused a client" in cluster.log("n2") and "good morning" in cluster.log("n2")


@pytest.mark.any_system
def test_values_reach_every_rank_in_every_round(cluster):
    rounds = "repeat=20 put=small/1 put=large/1024 put=empty/0 fence expect=small/1 expect=large/1024 expect=empty/0"
    check_done(cluster.srun(f"-N4 -n7 pmi2_script init {rounds} fence end finalize say=done"), 7)


def test_facts_of_the_job(cluster):
    step = cluster.srun("-N2 -n3 -m block pmi2_script init facts 2:job=PMI_process_mapping 2:job=universeSize "
                        "2:job=other 2:get=absent finalize")
    assert step.ok().lines == [
        "0: rank 0 of 3, app 0, spawned 0", "1: rank 1 of 3, app 0, spawned 0",
        "2: PMI_process_mapping=(vector,(0,1,2),(1,1,1))", "2: absent failed", "2: other unset",
        "2: rank 2 of 3, app 0, spawned 0", "2: universeSize=3"]


@pytest.mark.any_system
def test_node_attributes_stay_on_their_node(cluster):
    # Rank 1 ends at once, which is no reason for rank 2 to give up.
    step = cluster.srun("-N2 --ntasks-per-node=3 pmi2_script init 1:finalize 1:exit=0 0:sleep=1200 0:node_put=key/shm0 "
                        "2:node_wait=key 2:node_get=localRanks 3:sleep=1400 3:node_get=key finalize")
    assert step.ok().lines == ["2: key=shm0", "2: localRanks=0,1,2", "3: key unset"]


@pytest.mark.any_system
@pytest.mark.parametrize("options, order", [
    ("-N1 -n1", [0]),
    ("-N3 -n5 -m block --exclusive", [0, 1, 2, 3, 4]),
    ("-N2 -n4 -m cyclic --exclusive", [0, 2, 1, 3]),
], ids=["alone", "block", "cyclic"])
def test_ring(cluster, options, order):
    size = len(order)
    once = [f"{rank}: place {i} of {size}, between {order[i - 1]} and {order[(i + 1) % size]}"
            for i, rank in enumerate(order)]
    assert cluster.srun(f"{options} pmi2_script init ring fence ring finalize").ok().lines == sorted(2 * once)


def test_names_from_mpich(cluster):
    step = cluster.srun("-N2 mpich_names").ok()
    assert [line.text for line in step.out] == ["nothing", "tag#0$port#4242$", "nothing"]


def test_names_from_libpmi2(cluster):
    step = cluster.srun("-N2 pmi2_script init '0:publish=sea/a; b' fence 1:lookup=sea 1:publish=sea/other fence "
                        "0:unpublish=sea fence 1:lookup=sea 1:unpublish=sea finalize").ok()
    assert step.lines == ["0: sea=published", "0: sea=unpublished", *["1: sea failed"] * 3, "1: sea=a; b"]


def test_spawn_from_mpich(cluster):
    if mpich_version() < (4, 3):
        pytest.skip("before 4.3, MPICH can't spawn over UCX, under any launcher")
    env = {"UCX_LOG_LEVEL": "error"}  # UCX warns of a request that MPICH leaks.
    # On the parents' node: across nodes, MPICH 5.0 trips an assertion of UCX 1.23, under its own mpiexec too.
    step = cluster.salloc("-N3 --exclusive", f"{SRUN} -w n3 -N1 -n2 mpich_spawn n3", env=env)
    assert step.ok().lines == [f"child {rank} on n3: two words; $HOME, 42" for rank in range(2)]


def test_spawn_from_mpich_across_nodes(cluster):
    if mpich_version() < (4, 3) or "ofi" not in cluster.run("mpichversion --device").stdout:
        pytest.skip("needs MPICH 4.3 or later on libfabric, such as conda-forge's")
    env = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
    step = cluster.salloc("-N3 --exclusive", f"{SRUN} -w n1,n2 -N2 -n2 mpich_spawn n3", env=env)
    assert step.ok().lines == [f"child {rank} on n3: two words; $HOME, 42" for rank in range(2)]


def test_each_spawn_from_libpmi2_has_its_own_keys(cluster):
    step = cluster.salloc("-N2 --exclusive", f"{SRUN} -N1 -n1 pmi2_script init repeat=2 spawn=2/get=gift end "
                          "spawn=1/facts finalize")
    assert step.ok().lines == ["0: gift=round 0", "0: gift=round 1", "0: rank 0 of 1, app 0, spawned 1",
                               "1: gift=round 0", "1: gift=round 1"]


@pytest.mark.any_system
def test_spawn_of_a_missing_program_is_refused(cluster):
    spawn = "mcmd=spawn\nnprocs=1\nexecname=/no/such/program\ntotspawns=1\nspawnssofar=1\nendcmd"
    step = cluster.salloc("-N1 --exclusive", f"{SRUN} -n1 {talk(INIT, spawn, 'cmd=finalize')}")
    assert step.returncode == 0 and step.out[1].text.startswith("cmd=spawn_result rc=-1 msg="), step


def test_mpi_abort(cluster):
    step = cluster.srun("-N4 mpich_script init barrier 2:say=aborting 2:abort=42 hang")
    step.fails_with("rank 2 on n3", "aborted", "42")
    assert step.returncode == 42
    assert "aborting" in step.stdout
    check_usable(cluster)


@pytest.mark.any_system
def test_abort_from_a_client_that_exits_at_once(cluster):
    step = cluster.srun("-N4 pmi2_script init fence '2:abort=mesh; is tangled' fence")
    step.fails_with("rank 2 on n3", "aborted", "mesh; is tangled")
    assert step.returncode == 1


@pytest.mark.any_system
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("script", [
    "2:say=fault 2:exit=0 init {0}",
    "init {0} 2:say=fault 2:raise=9 hang",
    "init {0} 2:say=fault 2:exit=4 hang",
], ids=["exit before init", "killed", "exit 4 without finalize"])
def test_missing_rank(cluster, client, script):
    program, barrier = CLIENTS[client]
    step = cluster.srun(f"-N2 --ntasks-per-node=2 {program} {script.format(barrier)} say=survived")
    step.fails_with("rank 2 on n2")
    assert "survived" not in step.stdout
    assert "fault" in step.stdout


@pytest.mark.any_system
@pytest.mark.parametrize("options, script, culprit", [
    ("-N4", "2:exit=0 init fence", "rank 2 on n3"),
    ("-N2 --ntasks-per-node=2", "init 2:finalize 2:exit=0 ring", "rank 2 on n2"),
    ("-N1 -n2", "init 0:finalize 0:exit=0 node_wait=key", "rank 0 on n1"),
], ids=["a node's only rank", "ring", "node attribute"])
def test_wait_for_a_rank_that_has_gone(cluster, options, script, culprit):
    cluster.srun(f"{options} pmi2_script {script}").fails_with(culprit)


@pytest.mark.any_system
@pytest.mark.parametrize("access", ["yes", "fd"])
def test_client_dies_under_a_wrapper_that_lives_on(cluster, access):
    step = cluster.srun("-N4 sh -c 'pmi2_script init fence 2:say=fault 2:raise=9 fence; pmi2_script hang'",
                        env={"SLURM_PMIX_PMI": access})
    step.fails_with("rank 2 on n3")
    assert "fault" in step.stdout


@pytest.mark.any_system
def test_client_closes_its_socket_and_lives_on(cluster):
    task = f'{DIAL}; echo {INIT} >&9; read -u 9; exec 9>&-; pmi2_script hang'
    step = cluster.srun(f"-N1 bash -c '{task}' : -N1 pmi2_script init fence")
    step.fails_with("the program of rank 0 on n1 ended", "PMI barrier")


@pytest.mark.any_system
@pytest.mark.parametrize("script", ["3:hang init fence", "init 3:hang ring", "init 2:node_wait=key hang"],
                         ids=["barrier", "ring", "node attribute"])
def test_timeout_names_the_late_rank(cluster, script):
    step = cluster.srun(f"-N2 --ntasks-per-node=2 pmi2_script {script}", env={"SLURM_PMIX_TIMEOUT": 1})
    assert "n1" not in step.fails_with("rank 3", "n2", "PMIxTimeout")


@pytest.mark.any_system
def test_fault_tolerant_barrier_goes_on_without_the_dead(cluster):
    step = cluster.srun("-N2 --ntasks-per-node=2 pmi2_script init fence 2:raise=11 fence finalize say=done",
                        env={"SLURM_PMIX_FAULT_TOLERANCE": "yes"})
    assert step.lines == ["0: done", "1: done", "3: done"], step


@pytest.mark.any_system
@pytest.mark.parametrize("fill", ["2:fill=1100", "fill=400"], ids=["one node", "in sum"])
def test_store_above_the_limit(clusters, fill):
    step = clusters(mpi_conf="PMIxMaxFenceBytes=1M\n").srun(f"-N4 pmi2_script init {fill} fence say=passed")
    step.fails_with("PMIxMaxFenceBytes")
    assert "passed" not in step.stdout


@pytest.mark.any_system
@pytest.mark.parametrize("commands, flaw", [
    ([INIT, "good morning"], "good morning"),
    ([INIT, "cmd=finalize", "cmd=barrier_in"], "after finalize"),
    ([INIT, "cmd=put key=a"], "has no value"),
    ([INIT, "cmd=put key=a value=$(printf %200000s)"], "longer than"),
], ids=["garbage", "no init", "missing field", "endless line"])
def test_malformed_command(cluster, commands, flaw):
    cluster.srun(f"-w n2 -N1 {talk(*commands)}").fails_with("rank 0 on n2", "PMI", flaw)


@pytest.mark.any_system
def test_refusals_and_a_second_client_in_one_task(cluster):
    step = cluster.srun("-N1 " + talk("cmd=init pmi_version=3", INIT, "cmd=put key=a value=$(printf %1025s)",
                                      "cmd=put key=a value=b", "cmd=finalize", "cmd=finalize",
                                      INIT, "cmd=get key=a", "cmd=finalize"))
    greeting = "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"
    assert [line.text for line in step.ok().out] == [
        "cmd=response_to_init rc=-1 pmi_version=2 pmi_subversion=0 msg=no_such_version", greeting,
        "cmd=put_result rc=-1 msg=the_value_is_longer_than_1024_bytes", "cmd=put_result rc=0",
        "cmd=finalize_ack rc=0", "cmd=finalize_ack rc=0",
        greeting, "cmd=get_result rc=0 value=b", "cmd=finalize_ack rc=0"]
