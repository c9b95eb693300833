"""The slurmd log tells a step's story when asked to, and is quiet otherwise."""

import re

import pytest

from harness.needs import unless_clients_are_older

pytestmark = pytest.mark.any_system

STEP = "-N4 pmix_script init put=key/50000 collect fence finalize say=done"


def our_lines(cluster, host):
    return [line for line in cluster.log(host).splitlines() if "pmix_custom:" in line]


@pytest.mark.parametrize("config, env", [
    ({"slurm_conf": "SlurmdDebug=debug"}, {}),
    ({"mpi_conf": "PMIxDebug=1\n"}, {}),
    ({}, {"SLURM_PMIX_DEBUG": 1}),
    ({}, {"PMIX_DEBUG": 1}),
], ids=["SlurmdDebug", "PMIxDebug", "SLURM_PMIX_DEBUG", "PMIX_DEBUG"])
def test_debug_lines(clusters, config, env):
    cluster = clusters(**config)
    step = cluster.srun(STEP, env=env)
    assert (step.returncode, len(step.lines)) == (0, 4)
    cluster.await_idle()
    for host in cluster.hosts:
        lines = our_lines(cluster, host)
        assert any("wire-up" in line for line in lines)
        assert any("connected" in line and re.search(r"\bn[1-4]\b", line) for line in lines)
        fences = [match for line in lines if (match := re.search(r"fence .* (\d+) bytes in all, [\d.]+ ms", line))]
        assert len(fences) == 2, lines
        assert 4 * 50000 <= int(fences[0][1]) < 5 * 50000 and int(fences[1][1]) < 1000
        assert not any("error" in line for line in lines)


@unless_clients_are_older("libpmix 6 logs an error for each greeting")
@pytest.mark.parametrize("step", ["-N4 hostname", "-N4 -n8 mpi_hello", STEP], ids=["no PMIx", "MPI", "libpmix"])
def test_healthy_step_logs_nothing(cluster, step):
    cluster.srun(step).ok()
    cluster.await_idle()
    for host in cluster.hosts:
        assert re.search("done with (job|step)", cluster.log(host))
        assert our_lines(cluster, host) == []
        assert "error" not in cluster.log(host)


def test_failure_is_logged_where_it_happened(cluster):
    cluster.srun("-N4 pmix_script init fence 2:raise=11 fence").fails_with("rank 2 on n3")
    cluster.await_idle()
    assert any("rank 2" in line for line in our_lines(cluster, "n3"))
