"""No other user becomes a rank, whatever libpmix's files say and however it takes its connections."""

import json
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import EXCHANGE, check_done

SETTINGS = "PMIX_SYSCONFDIR=/run/cluster/shared"


def check_strangers_are_refused(cluster, env=None):
    step = cluster.start_srun(f"-N2 pmix_script say=ready await=go init {EXCHANGE}", env=env)
    step.await_output("ready", 2)
    # The hash store needs none of the server's files, so only authentication stands in the way.
    variables = {name: value for name, value in cluster.process("pmix_script", "n1").environ().items()
                 if name.startswith(("PMIX_", "LD_"))} | {"PMIX_MCA_gds": "hash"}
    assert "tcp4://127.0.0.1:" in variables["PMIX_SERVER_URI4"]
    for host in cluster.hosts:
        impostor = cluster.run(f"pmix_impostor {cluster.UID}", host=host, user="otheruser", env=variables)
        assert impostor.lines == ["refused"]
    cluster.await_log("n1", "refused a client (1 so far): it runs as uid")
    cluster.release()
    step.wait()
    assert step.returncode == 0 and not step.messages and step.stdout.count(": done") == 2, step


@pytest.mark.parametrize("file, line", [
    ("pmix-mca-params.conf", "ptl_base_if_include = eth0"),
    ("pmix-mca-params.conf", "ptl_base_if_exclude = lo"),
    ("pmix-mca-params.conf", "ptl_tcp_if_exclude = lo"),
    ("pmix-mca-params.conf", "ptl_base_disable_ipv4_family = 1"),
    ("pmix-mca-params-override.conf", "ptl_base_if_exclude = lo"),
    ("pmix-mca-params-override.conf", "psec = native"),
])
def test_libpmixs_own_settings(clusters, file, line):
    cluster = clusters(nodes=2, mpi_conf=f"PMIxTransportEnv={SETTINGS}\n")
    cluster.write(file, f"{line}\n")
    check_strangers_are_refused(cluster, dict([SETTINGS.split("=")]))


def redirect_in_libpmix(cluster, hosts, **stand_ins):
    """Gives the hosts a copy of libpmix that calls functions of other_accept.c in place of libc's.

    Returns a folder with the original, for clients.
    """
    library = cluster.agents_libpmix()
    file = cluster.path(cluster.root(f"realpath {library}").strip())
    content = bytearray(file.read_bytes())
    tables = subprocess.check_output(["readelf", "--wide", "--sections", "--dyn-syms", file], text=True)
    symbols, strings = (int(re.search(rf"\.{name} +\w+ +\w+ (\w+)", tables)[1], 16) for name in ("dynsym", "dynstr"))
    # The agent loads hwloc anyway, so the bytes that name it are free to name our library and its functions.
    spare = content.index(b"libhwloc.so.15\0", strings)
    names = "\0".join(["/tmp/a", *stand_ins.values(), ""])
    content[spare:spare + len(names)] = names.encode()
    for old, new in stand_ins.items():
        for index in re.findall(rf"(\d+):.* UND {old}4?@", tables):
            struct.pack_into("I", content, symbols + 24 * int(index), spare - strings + names.index(new))
    if "recv" in stand_ins:  # as a release does that we don't know
        content = re.sub(rb"OpenPMIx \d", b"OpenPMIx 9", content)
    cluster.path(f"{cluster.SHARED}/copy").write_bytes(content)
    original = f"{cluster.SHARED}/original"
    cluster.root(f"mkdir {original} && cp -L {library} {original}/{Path(library).name} && "
                 f"cp {cluster.install_library('other_accept')} {original}/a")
    for host in hosts:
        cluster.root(f"cp {original}/a /tmp && mount --bind {cluster.SHARED}/copy {library}", host)
    return original


@pytest.mark.parametrize("names", [{"accept": "a4"}, {"accept": "a4", "recv": "rf"}], ids=["accept4", "recvfrom"])
def test_libpmix_that_takes_connections_in_another_way(clusters, names):
    cluster = clusters(private=True, nodes=2)
    original = redirect_in_libpmix(cluster, cluster.hosts, **names)
    check_strangers_are_refused(cluster, {"LD_LIBRARY_PATH": original})


def test_libpmix_that_bypasses_the_gate_gets_no_rank(clusters):
    cluster = clusters(private=True, nodes=2)
    redirect_in_libpmix(cluster, ["n1"], accept="raw")
    step = cluster.srun("-N1 -w n1 touch started")
    step.fails_with("n1", "past the check of their uid")
    assert not cluster.path(f"{cluster.SHARED}/started").exists()
    doctor = cluster.run("pmix-custom doctor --json -N2")
    assert doctor.returncode == 1 and "past the check of their uid" in json.loads(doctor.stdout)["result"][0]["detail"]
    check_done(cluster.srun(f"-N1 -w n2 pmix_script init {EXCHANGE}"), 1)
