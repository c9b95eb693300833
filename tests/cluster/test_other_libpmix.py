"""The system's packages replace libpmix under an agent that was built with another release."""

import json
import re

import pytest

from harness import check_done

LATE = "-N1 -n2 pmix_script init 1:sleep=3500 fence finalize say=done"


def relabel_libpmix(cluster, relabel):
    """Gives n1 a copy of libpmix that claims another release. Returns the two."""
    library = cluster.agents_libpmix()
    content = cluster.path(cluster.root(f"realpath {library}").strip()).read_bytes()
    built = re.search(rb"OpenPMIx (\d\S+)", content)[1].decode()
    loaded = relabel(built)
    cluster.path(f"{cluster.SHARED}/copy").write_bytes(
        content.replace(f"OpenPMIx {built}".encode(), f"OpenPMIx {loaded}".encode()))
    cluster.root(f"mount --bind {cluster.SHARED}/copy {library}", "n1")
    return built, loaded


def ninth_patch(version):
    return f"{version[:4]}9{version[5:]}"


def doctor_on_the_agent(cluster):
    report = json.loads(cluster.run("pmix-custom doctor --json -N1").stdout)
    return next(finding for finding in report["nodes"]["n1"] if finding["check"] == "agent")


def test_waits_are_still_seen_after_a_patch_release(clusters):
    cluster = clusters(private=True, nodes=1)
    built, loaded = relabel_libpmix(cluster, lambda version: re.sub(r"^(4\.2|5\.0)\.[2-8]", r"\1.9", version))
    if built == loaded:
        pytest.skip(f"no later release is known to match libpmix {built}")
    cluster.srun(LATE, env={"SLURM_PMIX_TIMEOUT": 1}).fails_with("rank 1", "PMIxTimeout")
    assert doctor_on_the_agent(cluster)["outcome"] == "ok"


def test_unknown_release_gets_no_verdict_and_doctor_says_to_rebuild(clusters):
    cluster = clusters(private=True, nodes=1)
    built, loaded = relabel_libpmix(cluster, lambda version: f"{version[0]}.9{version[3:]}")
    check_done(cluster.srun(LATE, env={"SLURM_PMIX_TIMEOUT": 1}), 2)
    finding = doctor_on_the_agent(cluster)
    assert finding["outcome"] == "warning" and finding["remedy"].startswith("Rebuild")
    assert re.search(rf"built with libpmix {built}\w*, and runs with {loaded},", finding["detail"])


def test_nodes_of_which_only_one_sees_gets(clusters):
    cluster = clusters(private=True, nodes=2, mpi_conf="PMIxDebug=1\nPMIxStore=ahead\nPMIxMaxDescribedRanks=2\n")
    # A release of the same series, with other internals.
    others = {"4": lambda version: version.replace("2rc", "222"), "5": lambda version: f"5.0.0{version[5:]}"}
    _, loaded = relabel_libpmix(cluster, lambda version: others.get(version[0], ninth_patch)(version))
    script = "init repeat=2 put=k/300 collect expect=k/300 end fence finalize say=done"
    check_done(cluster.srun(f"-N2 --ntasks-per-node=8 pmix_script {script}"), 16)
    assert [loaded in cluster.log(host) for host in cluster.hosts] == [True, False]


def test_libpmix_whose_linker_has_bound_its_own_calls(cluster):
    agent = f"{cluster.AGENT_PATH} 2>&1"
    assert len(cluster.run(agent).lines) == 1
    bound = cluster.run(f"LD_PRELOAD={cluster.install_library('bound_get')} {agent}").stdout
    assert "-Bsymbolic-functions" in bound and "no faster than under stock" in bound


@pytest.mark.any_system
def test_agent_needs_no_private_symbol_to_load(cluster):
    """A package binds all symbols at the start. libpmix 5.0.8 lacks one of 4.2's, and changes the size of others."""
    symbols = [line.split() for line in cluster.root(f"readelf -W --dyn-syms {cluster.AGENT_PATH}").splitlines()]
    private = {(row[4], row[6]) for row in symbols
               if len(row) > 7 and re.match(r"pmix_(?!custom)", row[7]) and (row[6] == "UND" or row[3] == "OBJECT")}
    assert private == {("WEAK", "UND")}
