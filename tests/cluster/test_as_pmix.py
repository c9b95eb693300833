"""With the folder as-pmix first in PluginDir, --mpi=pmix means us."""

import json
import re

import pytest

from harness import Cluster, block, check_hello

OURS = f"{Cluster.PREFIX}/lib/slurm"
WHO = "-N2 sh -c 'echo ${PMI_PORT:+ours}'"  # Stock offers no PMI.


@pytest.fixture
def slurms(cluster):
    return cluster.plugin_directories()[-1]


def doctor_on_the_name(cluster):
    report = json.loads(cluster.run("pmix-custom doctor --json").stdout)
    assert report["ok"]
    return next(f"{each['outcome']}: {each['detail']}" for each in report["host"] if each["check"] == "pmix")


def require_stock(cluster):
    return cluster.stock_plugin() or pytest.skip("Slurm's own PMIx plugin is not installed")


def test_with_stock_installed(clusters, slurms):
    cluster = clusters(private=True, nodes=2, mpi_conf="PMIxEnv=FROM_SITE=yes\n",
                       slurm_conf=f"PluginDir={OURS}/as-pmix:{slurms}:{OURS}\nMpiDefault=pmix\nTreeWidth=2")
    stock = require_stock(cluster)
    check_hello(cluster.run("srun --mpi=pmix -N2 --ntasks-per-node=2 mpi_hello"), block(2, 2))
    for option in ("--mpi=pmix", "--mpi=pmix_custom", ""):
        assert cluster.run(f"srun {option} {WHO}").ok().lines == ["ours"] * 2
    assert cluster.run("srun --mpi=pmix -N2 printenv FROM_SITE").ok().lines == ["yes"] * 2
    assert cluster.run(f"srun --mpi={stock} {WHO}").ok().stdout == "\n\n"
    assert doctor_on_the_name(cluster) == "ok: --mpi=pmix means pmix_custom"
    bench = json.loads(cluster.run("pmix-custom bench --json --runs 1 --timeout 20").stdout)
    assert bench["stock"] == stock


def test_without_stock(clusters, slurms, tmp_path):
    for plugin in clusters().path(slurms).glob("*.so"):
        if not plugin.name.startswith("mpi_pmix"):
            (tmp_path / plugin.name).write_bytes(plugin.read_bytes())
    cluster = clusters(private=True, nodes=2, flags=f"-b {tmp_path}",
                       slurm_conf=f"PluginDir={OURS}/as-pmix:/run/cluster/programs:{OURS}")
    check_hello(cluster.run("srun --mpi=pmix -N2 --ntasks-per-node=2 mpi_hello"), block(2, 2))
    assert doctor_on_the_name(cluster) == "ok: --mpi=pmix means pmix_custom"
    bench = json.loads(cluster.run("pmix-custom bench --json --runs 1").stdout)
    assert bench["stock"] is None and "not installed" in bench["notes"][0]


def test_doctor_says_when_stock_has_the_name(clusters, cluster, slurms):
    require_stock(cluster)
    assert doctor_on_the_name(cluster) == "ok: --mpi=pmix means Slurm's own plugin"
    behind = clusters(private=True, nodes=2, slurm_conf=f"PluginDir={slurms}:{OURS}/as-pmix:{OURS}")
    assert doctor_on_the_name(behind) == (
        f"warning: --mpi=pmix means {slurms}/mpi_pmix.so, which hides {OURS}/as-pmix/mpi_pmix.so")


def test_doctor_does_not_take_stocks_timeout_for_ours(clusters, slurms):
    cluster = clusters(private=True, nodes=1, slurm_conf=f"PluginDir={slurms}:{OURS}")
    require_stock(cluster)
    assert re.search(r"settings +transport tcp, (no timeout|.* else none)$", cluster.run("pmix-custom doctor").stdout,
                     re.MULTILINE)


def test_plugstack_snippet_loads_the_companion(clusters):
    include = f"include {Cluster.PREFIX}/share/pmix_custom/plugstack.conf\n"
    cluster = clusters(private=True, nodes=1, files=(("plugstack.conf", include),))
    assert cluster.srun("-n1 --pmix-export=mpirun printenv OMPI_COMM_WORLD_SIZE").ok().lines == ["1"]
