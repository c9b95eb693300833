"""The job's user gains nothing from root, and other users gain nothing from the job."""

import ctypes
import os
import re
import signal

import pytest

from harness import AGENT, EXCHANGE, KEEPER, SRUN, block, check_done, check_hello, start_paused
from harness.ticket import TICKET, secret_in, ticket_of


def test_agent_holds_no_privilege(cluster):
    step = start_paused(cluster, "-N2", 2)
    agent = cluster.process(AGENT, "n2")
    threads = list((agent.proc / "task").iterdir())
    assert len(threads) >= 2  # One is libpmix's.
    for thread in threads:
        status = dict(re.findall(r"(\w+):\s*(.*)", (thread / "status").read_text()))
        assert status["Uid"].split() == status["Gid"].split() == [str(cluster.UID)] * 4
        assert set(status["Groups"].split()) <= {str(cluster.UID)}
        assert [int(status[kind], 16) for kind in ("CapInh", "CapPrm", "CapEff", "CapAmb")] == [0] * 4
        assert status["NoNewPrivs"] == "1"
    assert "libpmix" not in (cluster.process("slurmstepd", "n2").proc / "maps").read_text()
    assert "Permission denied" in cluster.run(f"cat /proc/{agent.inner_pid}/environ", host="n2").stderr
    cluster.release()
    check_done(step, 2)


def test_roots_program_has_no_library_of_the_agents_and_replaces_no_symbol(cluster):
    step = start_paused(cluster, "-N1", 1, env={"SLURM_PMIX_TRANSPORT": "tcp"})
    keeper, agent = (cluster.process(name, "n1") for name in (KEEPER, AGENT))
    assert keeper.status()["Uid"].split() == ["0"] * 4
    libraries = r"libpmix|libuc[mpst]|libfabric"
    assert [bool(re.search(libraries, (process.proc / "maps").read_text())) for process in (keeper, agent)] == [0, 1]
    # C++ names start with _Z, and a versioned symbol is a copy of a library's variable.
    exported = [re.findall(r" T (?!_Z)(\w+)$", cluster.root(f"nm -D {path}"), re.MULTILINE)
                for path in (cluster.KEEPER_PATH, cluster.AGENT_PATH)]
    assert exported[0] == [] and "recv" in exported[1]
    cluster.release()
    check_done(step, 1)


def test_user_cannot_trace_the_agent_before_its_first_instruction(clusters):
    cluster = clusters(private=True, nodes=1)
    wait = f"echo $$ >{cluster.SHARED}/pid; until [ -e {cluster.SHARED}/go ]; do sleep 0.05; done"
    # With -p the shell keeps the ids that it was started with, as the loader does.
    cluster.wrap(cluster.AGENT_PATH, "n1", f"umask 022; {wait};", shell="/bin/sh -p")
    step = cluster.start_srun(f"pmix_script init {EXCHANGE}")
    look = cluster.run("until [ -s pid ]; do sleep 0.05; done; "
                       "grep ^Uid /proc/$(cat pid)/status; cat /proc/$(cat pid)/fd/6", host="n1")
    assert look.stdout.split() == ["Uid:", *[str(cluster.UID)] * 4] and "fd/6: Permission denied" in look.stderr
    cluster.release()
    check_done(step, 1)


@pytest.mark.any_system
@pytest.mark.parametrize("plant", ["chown otheruser $f", "chmod o+w $f", "mv $f $f.x; ln -s $f.x $f"])
def test_topology_that_another_could_have_written_is_not_used(cluster, plant):
    cache = f"{cluster.SPOOL}/pmix_custom.topology.cache"
    cluster.srun("-w n1 true").ok()
    cluster.root(f"f={cache}; sed -i '2,$ s/<object/<junk/' $f; {plant}", "n1")
    check_done(cluster.srun(f"-w n1 pmix_script init {EXCHANGE}"), 1)
    assert cluster.root(f"rm -f {cache}.x; ! grep junk {cache} && stat -c '%U %a' {cache}", "n1") == "root 600\n"


def test_secret_is_in_no_environment_and_no_log(clusters):
    cluster = clusters(slurm_conf="SlurmdDebug=debug2")
    hook = cluster.write("hook", "#!/bin/sh\nenv >>hooks.env\n")
    step = start_paused(cluster, f"-N2 --task-prolog={hook} --task-epilog={hook}", 4)
    ticket = ticket_of(cluster.process_of(step))
    seen = [(process.proc / file).read_text(errors="replace") for process in cluster.processes()
            for file in ("environ", "cmdline") if process.name in ("pmix_script", AGENT)]
    cluster.release()
    check_done(step, 4)
    cluster.await_idle()

    seen += [cluster.run("cat hooks.env").ok().stdout, cluster.log("n1"), cluster.log("n2")]
    everything = "\n".join(seen)
    assert "PMIX_RANK=3" in everything
    assert f"{TICKET}=" not in everything
    assert ticket not in everything
    assert not any(secret_in(ticket)[start:start + 8].hex() in everything.replace("-", "") for start in range(25))


def test_ticket_from_the_user_is_ignored(cluster):
    step = cluster.srun(f"-N2 sh -c '! printenv {TICKET} && pmix_script init {EXCHANGE}'", env={TICKET: "forged"})
    check_done(step, 2)


def rank_environment(cluster, host):
    environment = cluster.process("pmix_script", host).environ()
    # The hash store needs none of the server's files, so only authentication stands in the way.
    return {name: value for name, value in environment.items() if name.startswith("PMIX_")} | {"PMIX_MCA_gds": "hash"}


def test_another_user_cannot_act_as_a_rank(cluster):
    step = cluster.start_srun(f"-N2 pmix_script say=ready await=go init {EXCHANGE}")
    step.await_output("ready", 2)
    claim = f"pmix_impostor {cluster.UID}"
    assert cluster.run(claim, host="n2", user="otheruser", env=rank_environment(cluster, "n2")).lines == ["refused"]
    cluster.release()
    check_done(step, 2)


def test_the_same_claim_from_the_jobs_user_is_admitted(cluster):
    step = cluster.start_srun("-N2 pmix_script say=ready await=go")
    step.await_output("ready", 2)
    claim = f"pmix_impostor {cluster.UID}"
    assert cluster.run(claim, host="n2", env=rank_environment(cluster, "n2")).lines == ["admitted 2"]
    cluster.release()
    step.ok()


def test_another_user_cannot_read_the_steps_files(cluster):
    step = start_paused(cluster, "-N2", 4)
    find = f"find /tmp/* {cluster.SPOOL}/pmix.* \\( -readable -o -writable -o -executable \\) -print -prune"
    assert len(cluster.run(find, host="n1").lines) == 2
    assert cluster.run(find, host="n1", user="otheruser").lines == []
    cluster.release()
    check_done(step, 4)


def test_munge_authentication(clusters):
    cluster = clusters(nodes=2, mpi_conf="PMIxAuth=munge\n")
    if "libmunge" not in cluster.root(f"ldd {cluster.AGENT_PATH}"):
        cluster.srun("-N2 true").fails_with("PMIxAuth=munge", "built with munge")
        pytest.skip("this libpmix is built without munge")
    assert cluster.srun("-N2 printenv PMIX_SECURITY_MODE").ok().lines == ["munge"] * 2
    check_hello(cluster.srun("-N2 mpi_hello"), block(2))


def test_munge_is_not_needed_by_default(cluster):
    hide = "unshare -Urm sh -c 'mount -t tmpfs none /run/munge; exec pmix_script init fence finalize say=done'"
    check_done(cluster.srun(f"-N2 {hide}"), 2)


class Vault:
    """A directory that only root can enter, so whatever inotify reports there was root's doing."""

    IN_ALL_EVENTS = 0xfff

    def __init__(self, cluster):
        self.path = f"{cluster.SHARED}/vault"
        cluster.root(f"mkdir -m 700 {self.path} && echo precious >{self.path}/file")
        libc = ctypes.CDLL(None)
        self.events = open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0)
        assert libc.inotify_add_watch(self.events.fileno(), bytes(cluster.path(self.path)), self.IN_ALL_EVENTS) >= 0

    def touched(self):
        return self.events.read(4096) is not None


@pytest.fixture
def vault(cluster):
    """Checks, once the test's steps are gone, that root kept out."""
    vault = Vault(cluster)
    with vault.events:
        yield vault
        cluster.await_idle()
        assert not vault.touched()
        assert cluster.root(f"cat {vault.path}/file") == "precious\n"
        assert vault.touched()


def test_paths_in_the_environment_are_not_opened_by_root(cluster, vault):
    directories = ("TMPDIR TMP HOME LD_LIBRARY_PATH PMIX_SERVER_TMPDIR PMIX_SYSTEM_TMPDIR PMIX_INSTALL_PREFIX "
                   "PMIX_MCA_mca_base_component_path HWLOC_PLUGINS_PATH HWLOC_FSROOT UCX_MODULE_DIR FI_PROVIDER_PATH")
    files = "LD_PRELOAD HWLOC_XMLFILE PMIX_MCA_mca_base_param_files UCX_LOG_FILE SLURM_CONF"
    exports = [f"{name}={vault.path}" for name in directories.split()]
    exports += [f"{name}={vault.path}/file" for name in files.split()]
    exports += [f"{name}=../../shared/vault/x" for name in ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURMD_NODENAME")]
    step = cluster.srun(f"-N2 --export=ALL,{','.join(exports)} printenv PMIX_RANK")
    assert step.lines == ["0", "1"]


def test_temporary_directory_is_made_as_the_user(cluster, vault):
    cluster.srun("-N2 true", env={"SLURM_PMIX_TMPDIR": vault.path}).fails_with(vault.path, "Permission denied")


def test_link_planted_where_the_temporary_directory_will_be(cluster, vault):
    link = f"/tmp/spmix_appdir_{cluster.UID}_$SLURM_JOB_ID.1"
    use = f"{SRUN} sh -c 'pmix_script init {EXCHANGE} && ls -d {link}.*'"
    step = cluster.salloc("-N1", f"srun --mpi=none ln -s {vault.path} {link}; {use}; srun --mpi=none rm {link}")
    check_done(step, 1)
    assert re.search(r"^/tmp/spmix_appdir_\d+_\d+\.1\.[0-9a-f]{8}$", step.stdout, re.MULTILINE)


@pytest.mark.parametrize("kill_agent", [False, True], ids=["agent cleans up", "agent killed"])
def test_cleanup_does_not_follow_links(cluster, vault, kill_agent):
    plant = f'for d in /tmp/spmix_appdir_* {cluster.SPOOL}/pmix.*; do ln -s {vault.path} "$d/link"; done'
    step = cluster.start_srun(f"-N1 sh -ec '{plant}; pmix_script say=planted await=go'")
    step.await_output("planted")
    if kill_agent:
        cluster.process(AGENT, "n1").signal(signal.SIGKILL)
    cluster.release()
    step.wait()


@pytest.mark.parametrize("owner", ["root", "otheruser", "mpiuser"])
def test_directory_that_is_in_the_spool_already_is_left_alone(cluster, owner):
    job = cluster.start_salloc("-N1 -w n1", f"echo allocated; pmix_script await=go; {SRUN} -n2 -O sh -c "
                                            f"'printenv PMIX_SERVER_TMPDIR; pmix_script init {EXCHANGE}'")
    job.await_output("allocated")
    planted = f"{cluster.SPOOL}/pmix.{cluster.job_id()}.0"
    cluster.root(f"install -d -m 700 -o {owner} {planted} && touch {planted}/file", "n1")
    cluster.release()
    check_done(job, 2)
    assert re.fullmatch(rf"{planted}\.\w{{6}}", job.lines[0])
    assert cluster.root(f"stat -c %U {planted} && rm {planted}/file && rmdir {planted}", "n1") == f"{owner}\n"
