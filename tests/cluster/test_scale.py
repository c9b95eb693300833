"""Many nodes, each a real slurmd."""

import pytest

from harness import EXCHANGE, HANG_GUARD, block, check_done, check_hello

SIZES = [64, pytest.param(128, marks=pytest.mark.slow)]


@pytest.mark.parametrize("nodes", SIZES)
def test_open_mpi(clusters, nodes):
    check_hello(clusters(nodes=nodes).srun(f"-N{nodes} mpi_hello", timeout=4 * HANG_GUARD), block(nodes))


@pytest.mark.parametrize("nodes", SIZES)
def test_every_rank_gets_every_value(clusters, nodes):
    check_done(clusters(nodes=nodes).srun(f"-N{nodes} pmix_script init {EXCHANGE}", timeout=4 * HANG_GUARD), nodes)


@pytest.mark.parametrize("nodes", SIZES)
def test_one_message_however_many_nodes(clusters, record_delays, nodes):
    step = clusters(nodes=nodes).start_srun(f"-N{nodes} pmix_script init fence 40:say=crashing 40:raise=11 fence")
    crashed = step.await_output("crashing")
    step.fails_with("rank 40 on n41")
    record_delays(step, crashed)
