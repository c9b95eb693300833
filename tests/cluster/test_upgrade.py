"""Moving from Slurm's own plugin, and replacing the installed files under running daemons and jobs."""

import re

import pytest

from harness import EXCHANGE, Cluster, check_done, check_usable, start_paused

AGENT_PATH = Cluster.AGENT_PATH
STEP = f"-N2 pmix_script init {EXCHANGE}"

# Every key that stock has had from Slurm 22.05 to 26.05.
STOCK_MPI_CONF = """\
PMIxCliTmpDirBase=/dev/shm
PMIxCollFence=ring
PMIxDebug=0
PMIxDirectConn=false
PMIxDirectConnEarly=true
PMIxDirectConnUCX=false
PMIxDirectSameArch=true
PMIxEnv=ONE=1;TWO=2
PMIxFenceBarrier=true
PMIxNetDevicesUCX=eth0
PMIxShareServerTopology=true
PMIxTimeout=77
PMIxTlsUCX=tcp,self
"""

STOCK_VARIABLES = {
    "SLURM_PMIX_DIRECT_CONN": "true", "SLURM_PMIX_DIRECT_CONN_EARLY": "1", "SLURM_PMIX_DIRECT_CONN_UCX": "false",
    "SLURM_PMIX_FENCE": "tree", "SLURM_PMIX_FENCE_BARRIER": "yes", "SLURM_PMIX_SAMEARCH": "1",
    "SLURM_PMIX_TIMEOUT": "100", "SLURM_PMIX_TMPDIR": "/tmp", "SLURM_PMIX_SRV_TMPDIR": "/absent",
    "SLURM_PMIX_SRV_DEBUG": "1", "SLURM_PMIX_WANT_PP": "1", "SLURM_PMIX_WANT_COLL_PERF": "1",
}


def shown_config(cluster):
    return dict(re.findall(r"^(PMIx\w+) *= (.*)$", cluster.run("scontrol show config").ok().stdout, re.MULTILINE))


def release(cluster):
    return cluster.run("pmix-custom --version").ok().stdout.split()[1]


def test_scontrol_shows_our_settings(clusters):
    shown = shown_config(clusters(nodes=2, mpi_conf="PMIxTransport=relay\nPMIxPortRange=21000-21999\nPMIxTimeout=77\n"))
    expected = {"PMIxTransport": "relay", "PMIxPortRange": "21000-21999", "PMIxTimeout": "77", "PMIxTreeWidth": "32"}
    assert {key: shown.get(key) for key in expected} == expected


def test_a_stock_site_changes_one_line(clusters):
    cluster = clusters(nodes=2, slurm_conf="MpiDefault=pmix_custom", mpi_conf=STOCK_MPI_CONF)
    check_done(cluster.run(f"srun {STEP}"), 2)
    assert cluster.run("srun -n1 printenv ONE TWO").ok().lines == ["1", "2"]
    assert cluster.run("srun -n1 pmix_job").ok().records()[0]["tmpdir"]["path"].startswith("/dev/shm/")
    assert "transport relay, timeout 77 s" in cluster.run("pmix-custom doctor").ok().stdout
    check_done(cluster.run(f"srun {STEP}", env=STOCK_VARIABLES), 2)


def test_files_replaced_under_a_running_step(clusters):
    cluster = clusters(private=True, nodes=2)
    step = start_paused(cluster, "-N2", 4)
    # As a package manager does: a new file, renamed over the old.
    cluster.root(f"find {Cluster.PREFIX} -type f | while read -r f; do cp -p $f /run/new && mv /run/new $f; done")
    assert "connected  ranks 0-3" in cluster.run(f"pmix-custom status {cluster.job_id()}").ok().stdout
    check_done(cluster.srun(STEP), 2)
    cluster.release()
    check_done(step, 4)
    check_usable(cluster)


def test_files_removed_under_a_running_step(clusters):
    cluster = clusters(private=True, nodes=2)
    step = start_paused(cluster, "-N2", 4)
    cluster.root(f"find {Cluster.PREFIX} -type f -delete")
    cluster.release()
    check_done(step, 4)
    cluster.await_idle()


def test_keeper_of_a_release_before_0_4_0(clusters):
    cluster = clusters(private=True, nodes=2)
    running = start_paused(cluster, "-N2", 2)
    # Every release greets the plugin in this way, and waits for the end of its lifeline.
    older = cluster.write("older-keeper", "#!/bin/sh\nprintf 0.3.0 >&3\n(exec cat <&4 >/dev/null) &\n")
    cluster.root(f"mount --bind {older} {cluster.KEEPER_PATH}", "n2")
    cluster.srun(STEP).fails_with("n2", cluster.KEEPER_PATH, "0.3.0", release(cluster))
    told_older = cluster.write("told-older", f'#!/bin/sh\nshift\nexec {cluster.SHARED}/agent 0.3.0 "$@"\n')
    cluster.root(f"umount {cluster.KEEPER_PATH}; cp {AGENT_PATH} agent; mount --bind {told_older} {AGENT_PATH}", "n2")
    cluster.srun(STEP).fails_with("n2", AGENT_PATH, "0.3.0", release(cluster))
    cluster.release()
    check_done(running, 2)
    cluster.root(f"umount {AGENT_PATH}", "n2")
    check_usable(cluster)


def test_srun_of_a_release_before_0_4_0(clusters):
    cluster = clusters(nodes=2)
    step = cluster.srun(STEP, env={"LD_PRELOAD": cluster.install_library("earlier_encoding")})
    step.fails_with(f"srun has pmix_custom {release(cluster)}", f"this node has {release(cluster)}", "Upgrade")
    assert "done" not in step.stdout


def test_transport_module_of_another_release(clusters):
    cluster = clusters(private=True, nodes=2)
    module = cluster.path(f"{Cluster.PREFIX}/lib/pmix_custom/transport_ucx.so")
    if not module.exists():
        pytest.skip("this build has no ucx module")
    ours = release(cluster)
    other = re.sub(r"\d", "9", ours)
    module.write_bytes(module.read_bytes().replace(f"{ours}\0".encode(), f"{other}\0".encode()))
    cluster.srun(STEP, env={"SLURM_PMIX_TRANSPORT": "ucx"}).fails_with("transport_ucx.so", other, ours)
    check_usable(cluster)


def test_async_step_is_refused_by_srun_itself(clusters):
    cluster = clusters(nodes=2)
    if "--async" not in cluster.run("srun --help").stdout:
        pytest.skip("srun has --async from Slurm 26.05")
    step = cluster.salloc("-N1", "srun --mpi=pmix_custom --async echo ran")
    # Ours, which Slurm follows with errors of its own, or in later releases of 26.05 Slurm's.
    (refusal,) = (line for line in step.err if "--async" in line.text)
    assert step.returncode != 0 and not step.out and refusal is step.err[0] and "--mpi=none" in refusal.text
    assert cluster.salloc("-N1", "srun --mpi=pmix_custom echo --async").ok().lines == ["--async"]
