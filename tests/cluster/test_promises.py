"""What releases 0.1.0 to 0.3.0 accepted and printed. Each had all that its elders had. These lists only grow."""

import json
import re
import subprocess

import pytest

from harness import COMPANION, EXCHANGE, check_done, manual, start_paused
from harness.looking import await_status

pytestmark = pytest.mark.any_system

MPI_CONF = {
    "PMIxAuth": "native", "PMIxBusyPoll": "no", "PMIxCliTmpDirBase": "/dev/shm", "PMIxCollFence": "tree",
    "PMIxDebug": "1", "PMIxDirectConn": "yes", "PMIxDirectConnEarly": "yes", "PMIxDirectConnUCX": "no",
    "PMIxDirectSameArch": "yes", "PMIxEnv": "A=1", "PMIxExport": "mpirun", "PMIxFaultTolerance": "yes",
    "PMIxFenceBarrier": "yes", "PMIxMaxDescribedRanks": "100", "PMIxMaxFenceBytes": "1G", "PMIxNetDevicesUCX": "eth0",
    "PMIxNetwork": "eth0,10.77.0.0/16", "PMIxPMI": "fd", "PMIxPortRange": "21000-21099",
    "PMIxShareServerTopology": "yes", "PMIxSilenceTimeout": "60", "PMIxStacks": "yes", "PMIxStore": "hash",
    "PMIxTimeout": "200", "PMIxTlsUCX": "tcp", "PMIxTransport": "relay", "PMIxTransportEnv": "UCX_IB_SL=1",
    "PMIxTreeWidth": "4",
}
# Each variable's values, without SLURM_PMIX_.
VARIABLES = {
    "DEBUG": "0 1", "DIRECT_CONN": "yes no", "DIRECT_CONN_EARLY": "yes", "DIRECT_CONN_UCX": "no",
    "EXPORT": "none mpirun torch mpirun,torch", "FAULT_TOLERANCE": "no yes", "FENCE": "mixed tree ring",
    "FENCE_BARRIER": "yes", "MAX_DESCRIBED_RANKS": "4096 0", "PMI": "yes no fd", "SAMEARCH": "yes",
    "SILENCE_TIMEOUT": "60", "STACKS": "no yes", "STORE": "auto hash shared ahead", "TIMEOUT": "300 0 unlimited",
    "TMPDIR": "/dev/shm", "TRACE": "trace.json", "TRANSPORT": "tcp relay", "TREE_WIDTH": "2",
}
SRUN_OPTIONS = ("--pmix-transport=tcp --pmix-timeout=300 --pmix-export=torch --pmix-stacks --pmix-debug "
                "--pmix-trace=trace.json")
CONFIGURE_OPTIONS = ("--with-slurm --with-slurm-plugindir --with-pmix --with-ucx --with-libfabric --with-elfutils "
                     "--with-tool --enable-unknown-slurm --enable-werror")

# Each object's fields, by its path. Lists leave no mark in a path.
FINDING = "check outcome detail remedy"
DOCTOR = {"": "ok host nodes result", "host": FINDING, "nodes.n1": FINDING, "result": FINDING}
STATUS = {
    "": "running steps errors", "running": "id user tasks time nodes name",
    "steps": "job step size waits nodes parent stacks other_threads crowded",
    "steps.waits": "activity waited_ms ranks missing",
    "steps.nodes": "name state transport ranks links libpmix_is_stuck",
    "steps.nodes.ranks": "rank state pid process",
    "steps.nodes.ranks.process": "pid state cpu_percent cpus threads memory_kib",
    "steps.nodes.links": "peer state queued_bytes sent_bytes received_bytes",
    "steps.stacks": "ranks note frames inside command count pid idle", "steps.stacks.frames": "function source module",
}
BENCH = {"": "nodes ranks runs bytes_per_rank stock measures notes", "measures.init": "ours stock ratio",
         "measures": "launch init first_fence dmodex first_collect all_peers barrier collect round",
         "measures.init.ours": "median_ms samples_ms"}
TRACE = {"": "traceEvents", "traceEvents": "ph name pid tid ts dur args", "traceEvents.args": "name bytes"}


def paths_in(value, path=""):
    if isinstance(value, list):
        return {path}.union(*(paths_in(item, path) for item in value))
    if isinstance(value, dict):
        return {path}.union(*(paths_in(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()))
    return {path}


def check_fields(text, promised):
    wanted = {f"{path}.{field}".lstrip(".") for path, fields in promised.items() for field in fields.split()}
    assert wanted - paths_in(json.loads(text)) == set()


def test_mpi_conf(clusters):
    cluster = clusters(private=True, nodes=2, mpi_conf="".join(f"{key}={value}\n" for key, value in MPI_CONF.items()))
    shown = dict(re.findall(r"^(PMIx\w+) *= (.*)$", cluster.run("scontrol show config").ok().stdout, re.MULTILINE))
    assert {key: shown.get(key) for key in MPI_CONF} == MPI_CONF
    check_done(cluster.srun(f"-N2 pmix_script init {EXCHANGE}"), 2)


@pytest.mark.parametrize("turn", range(4))
def test_variables(clusters, turn):
    """srun would warn of a variable that it does not know, or ignores."""
    env = {f"SLURM_PMIX_{name}": (values.split() * 4)[turn] for name, values in VARIABLES.items()}
    step = clusters(nodes=2, files=COMPANION).srun(f"-N2 pmix_script init {EXCHANGE}", env=env)
    assert (step.returncode, step.lines) == (0, ["0: done", "1: done"]), step
    assert "SLURM_PMIX_" not in step.stderr


def test_options_of_srun_and_the_trace(clusters):
    cluster = clusters(nodes=2, files=COMPANION)
    step = cluster.srun(f"-N2 {SRUN_OPTIONS} pmix_script init {EXCHANGE}")
    assert (step.returncode, step.lines) == (0, ["0: done", "1: done"]), step
    check_fields(cluster.path(f"{cluster.SHARED}/trace.json").read_text(), TRACE)


def test_options_and_json_of_the_tool(clusters):
    cluster = clusters(nodes=2, files=COMPANION)
    check_fields(cluster.run("pmix-custom doctor --json --timeout 60").ok().stdout, DOCTOR)
    check_fields(cluster.run("pmix-custom bench --json --runs 1 --bytes 8 --timeout 20").stdout, BENCH)
    step = start_paused(cluster, "-N2", 2, then="0:await=on fence finalize say=done")
    cluster.release()
    await_status(cluster, lambda found: found["waits"])
    check_fields(cluster.run("pmix-custom status --json --all --stacks").ok().stdout, STATUS)
    cluster.release("on")
    check_done(step, 2)


def test_options_of_configure():
    text = subprocess.check_output([manual.CHECKOUT / "configure", "--help"], text=True)
    assert set(CONFIGURE_OPTIONS.split()) - set(re.findall(r"--[a-z-]+", text)) == set()
