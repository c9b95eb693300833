"""mpi.conf and the job's variables: what they set, and what a bad value says."""

import pytest

from harness import AGENT, check_done, check_usable, start_paused

pytestmark = pytest.mark.any_system

STEP = "-N2 pmix_script init fence finalize say=done"


def temporary_base(cluster, env=None):
    (base,) = {record["tmpdir"]["path"].rpartition("/")[0]
               for record in cluster.srun("-N2 pmix_job", env=env).ok().records()}
    return base


# Name, value, and a word from what is allowed.
BAD_VARIABLES = [
    ("SLURM_PMIX_SILENCE_TIMEOUT", "1", "2"),
    ("SLURM_PMIX_TRANSPORT", "pigeon", "relay"),
    ("SLURM_PMIX_TREE_WIDTH", "0", "2"),
    ("SLURM_PMIX_DEBUG", "%n%s", "number"),
]

# Stock runs a step whatever these hold.
BAD_VARIABLES_OF_STOCK = [
    ("SLURM_PMIX_TIMEOUT", "soon", "seconds"),
    ("SLURM_PMIX_TIMEOUT", "-5", "seconds"),
    ("SLURM_PMIX_TIMEOUT", "10x", "seconds"),
    ("SLURM_PMIX_TIMEOUT", "99999999999999999999", "seconds"),
    ("SLURM_PMIX_DIRECT_CONN", "perhaps", "yes"),
    ("SLURM_PMIX_TMPDIR", "relative/path", "absolute"),
    ("PMIX_DEBUG", "abc", "number"),
    ("SLURM_PMIX_FENCE", "x", "tree"),
]

BAD_KEYS = [
    ("PMIxSilenceTimeout", "1", "2"),
    ("PMIxTransport", "pigeon", "relay"),
    ("PMIxTreeWidth", "wide", "2"),
    ("PMIxPortRange", "9000-8000", "65535"),
    ("PMIxNetwork", "10.0.0.0/33", "interface"),
    ("PMIxMaxFenceBytes", "lots", "G"),
    ("PMIxAuth", "trust", "munge"),
]


def check_one_warning(step, *fragments):
    step.says(fragments[0])
    assert all(fragment in step.messages[0].text for fragment in fragments), step
    assert (step.returncode, step.lines) == (0, ["0: done", "1: done"])


@pytest.mark.parametrize("name, value, allowed", BAD_VARIABLES_OF_STOCK)
def test_bad_variable_of_stocks_is_only_a_warning(cluster, name, value, allowed):
    check_one_warning(cluster.srun(STEP, env={name: value}), name, value, allowed)


def test_bad_key_of_stocks_is_only_a_warning(clusters):
    cluster = clusters(nodes=2, mpi_conf="PMIxEnv=/opt/pmix/3;/opt/pmix/4\n")
    check_one_warning(cluster.srun(STEP), "PMIxEnv", "/opt/pmix/3", "NAME")


@pytest.mark.parametrize("name, value, allowed", BAD_VARIABLES)
def test_bad_variable(cluster, name, value, allowed):
    step = cluster.srun(STEP, env={name: value})
    step.fails_with(name, value, allowed)
    assert step.lines == []


@pytest.mark.parametrize("key, value, allowed", BAD_KEYS)
def test_bad_key_fails_steps_but_not_the_daemons(clusters, key, value, allowed):
    cluster = clusters(private=True, nodes=2, mpi_conf=f"{key}={value}\n")
    step = cluster.srun(STEP)
    step.fails_with(key, value, allowed)
    assert step.lines == []
    assert cluster.run("srun --mpi=none -N2 hostname").ok().lines == ["n1", "n2"]
    cluster.await_idle()


def test_mpi_conf_is_read_as_slurm_reads_it(clusters):
    mpi_conf = ("# PMIxTransport=pigeon\r\n"
                "\r\n"
                "pmixclitmpdirbase=/dev/shm\r\n"
                "  PMIXDIRECTCONN = No  # PMIxTreeWidth=wide\r\n"
                "Include /run/cluster/more.conf\n")
    cluster = clusters(nodes=2, mpi_conf=mpi_conf, files=(("more.conf", 'PMIxEnv="ONE=a b;TWO=c=d"\n'),))
    assert temporary_base(cluster) == "/dev/shm"
    assert cluster.srun("-N2 printenv ONE TWO").ok().lines == ["a b", "a b", "c=d", "c=d"]
    assert not listens(cluster)


def test_several_pairs_on_a_line(clusters):
    cluster = clusters(nodes=2, mpi_conf='PMIxEnv="ONE=a b" PMIxCliTmpDirBase=/dev/shm PMIxDirectConn=no\n')
    assert cluster.srun("-N1 printenv ONE").ok().lines == ["a b"]
    assert temporary_base(cluster) == "/dev/shm"
    assert not listens(cluster)


def listens(cluster, env=None):
    step = start_paused(cluster, "-N2", 2, env=env)
    listeners = cluster.sockets(AGENT, "n1")
    cluster.release()
    check_done(step, 2)
    return bool(listeners)


def test_job_overrides_the_site(clusters):
    cluster = clusters(nodes=2, mpi_conf="PMIxCliTmpDirBase=/proc/absent\nPMIxDirectConn=no\n")
    env = {"SLURM_PMIX_TMPDIR": "/dev/shm", "SLURM_PMIX_DIRECT_CONN": "YES"}
    assert temporary_base(cluster, env) == "/dev/shm"
    assert listens(cluster, env)


def test_job_variables_apply_without_being_exported(cluster):
    step = cluster.srun("-N2 --export=NONE $(which pmix_job)", env={"SLURM_PMIX_TMPDIR": "/dev/shm"})
    assert [record["tmpdir"]["path"].startswith("/dev/shm/") for record in step.ok().records()] == [True] * 2


def test_temporary_directories_default_to_tmpfs_setting(clusters):
    assert temporary_base(clusters(nodes=2, slurm_conf="TmpFS=/dev/shm")) == "/dev/shm"


def test_mpi_conf_written_for_slurms_own_plugin(clusters):
    check_usable(clusters(nodes=2, mpi_conf="PMIxCollFence=ring\nPMIxDebug=0\nPMIxDirectConn=yes\n"
                          "PMIxDirectConnEarly=no\nPMIxDirectConnUCX=no\nPMIxDirectSameArch=yes\n"
                          "PMIxFenceBarrier=no\nPMIxTimeout=300\n"))
