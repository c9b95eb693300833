"""The runbook's ways to make us the default, to try us on one partition, and to drain a broken node.

contrib/check-install follows its commands that install, upgrade and remove.
"""

import re
import subprocess

import pytest

from harness import Cluster, manual, mounted

PLUGINS = f"{Cluster.PREFIX}/lib/slurm"
LINE = "optional spank_pmix_custom.so default\n"
SITE = {"slurm_conf": "MpiDefault=pmi2", "files": (("plugstack.conf", LINE),)}
# Only our tasks have this variable.
WHO = "sh -c 'echo ${SLURM_PMIX_CUSTOM_VARIABLES:+ours}.'"
OURS, SLURMS = "ours.", "."


def test_default_yields_to_the_users_choice(clusters):
    cluster = clusters(nodes=2, **SITE)
    assert cluster.run(f"srun -N2 {WHO}").ok().lines == [OURS] * 2
    assert cluster.run(f"srun -n1 {WHO} : -n1 {WHO}").ok().lines == [OURS] * 2
    assert cluster.run("srun -N2 mpich_script hello").ok().lines == ["rank 0 of 2", "rank 1 of 2"]
    assert cluster.run(f"srun --mpi=pmi2 {WHO}").ok().lines == [SLURMS]
    assert cluster.run(f"srun {WHO}", env={"SLURM_MPI_TYPE": "none"}).ok().lines == [SLURMS]


def test_default_survives_a_patch_release_of_slurm(clusters):
    cluster = clusters(private=True, nodes=2, **SITE)
    plugin = cluster.path(f"{PLUGINS}/mpi_pmix_custom.so")
    # The plugin is made to say that it was built for the next patch release. Its constants lie at their file offsets.
    symbols = subprocess.check_output(["nm", "--dynamic", plugin], text=True)
    content = bytearray(plugin.read_bytes())
    content[int(re.search(r"(\w+) R plugin_version", symbols)[1], 16)] += 1
    plugin.unlink()
    plugin.write_bytes(content)
    assert "Incompatible Slurm plugin" in cluster.run("srun --mpi=pmix_custom true").stderr

    step = cluster.run("srun -N2 pmi2_rank")
    step.says("was built for another Slurm, so the default is slurm.conf's MpiDefault")
    assert (step.returncode, step.lines) == (0, ["rank 0 of 2", "rank 1 of 2"])


@pytest.mark.any_system
def test_trial_on_one_partition(clusters):
    # Each host has a spool of its own, which stands for /etc/slurm/plugstack.conf.d.
    cluster = clusters(private=True, nodes=3, slurm_conf="MpiDefault=pmi2",
                       files=(("plugstack.conf", f"include {Cluster.SPOOL}/*.conf\n"),))
    cluster.root("scontrol create PartitionName=trial Nodes=n[1-2]")
    for host in ("n1", "n2"):
        cluster.path(f"{Cluster.SPOOL}/trial.conf", host).write_text(LINE)
    for host in ("head", "n3"):
        cluster.root(f"mount -t tmpfs -o mode=755 tmpfs {PLUGINS}", host)
    for where, expected in (("-p trial -N2", [OURS] * 2), ("-w n3", [SLURMS])):
        cluster.write("job", f"#!/bin/sh\nsrun {WHO}\n")
        assert cluster.run(f"sbatch --quiet --wait --output=out {where} job; cat out").ok().lines == expected
    assert cluster.run(f"srun -p trial {WHO}").ok().lines == [SLURMS]
    (check,) = manual.commands("runbook.md", "Try it on one partition")
    assert "2 ranks on 2 nodes" in cluster.run(check).ok().stdout


@pytest.mark.any_system
def test_health_check_drains_only_a_broken_node(clusters):
    cluster = clusters(private=True, nodes=2)
    script = cluster.write("health", *manual.commands("runbook.md", "Check each node's health"))
    with mounted(cluster, "n2", f"-t tmpfs tmpfs {Cluster.PREFIX}/libexec"):
        for host in cluster.hosts:
            cluster.root(f"SLURMD_NODENAME={host} {script}", host)
    assert re.fullmatch(f"n2: pmix_custom: .*{Cluster.AGENT_PATH}: No such file.*\n",
                        cluster.root("sinfo --noheader --list-reasons --format='%N: %E'"))
