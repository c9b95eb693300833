"""The real agent under LeakSanitizer, and its growth beside that of stock's server."""

import re
import subprocess

import pytest

from harness import AGENT, EXCHANGE, SRUN, check_done

# Where libpmix itself loses memory, as it does in stock's server. What it hands to us must not be listed here.
LIBPMIXS_OWN = []


@pytest.fixture(scope="module")
def sanitizer():
    return subprocess.check_output(["cc", "-print-file-name=liblsan.so.0"], text=True).strip()


@pytest.mark.parametrize("store", ["auto", "ahead"])
def test_agent_loses_no_memory(clusters, sanitizer, store):
    cluster = clusters(private=True, nodes=2)
    suppressions = cluster.write("suppressions", "".join(f"leak:{function}\n" for function in LIBPMIXS_OWN))
    preload = f"{sanitizer}:{cluster.install_library('leak_check')}"
    options = f"suppressions={suppressions}:print_suppressions=0:fast_unwind_on_malloc=0:malloc_context_size=12"
    cluster.root(f"cp {cluster.AGENT_PATH} {cluster.SHARED}/agent")
    wrapper = cluster.write("wrapper", f"#!/bin/sh\nLD_PRELOAD={preload} LSAN_OPTIONS={options} "
                                       f"exec {cluster.SHARED}/agent \"$@\"\n")
    cluster.root(f"mount --bind {wrapper} {cluster.AGENT_PATH}", "n1")

    rounds = "repeat=3 put=BOOTSTRAP-/100 collect expect=BOOTSTRAP-/100 end"
    child = cluster.write("child", "#!/bin/sh\nexec pmix_script init fence finalize\n")
    steps = [f"-n10 pmix_script init {rounds} 0:spawn={child} {EXCHANGE}",
             "-n4 pmi2_script init fence finalize"]
    job = cluster.salloc("-N2 --exclusive", "; ".join(f"{SRUN} -N2 {step}" for step in steps),
                         env={"SLURM_PMIX_STORE": store})
    check_done(job, 10)
    cluster.await_idle()
    log = cluster.log("n1")
    assert log.count("the leak check is done") >= len(steps) and not re.search("(Direct|Indirect) leak", log), log


def growth_kib(cluster, mpi, server, layout, rounds):
    step = cluster.start(f"srun --mpi={mpi} {layout} pmix_script init fence say=ready await=go-{mpi} {rounds} fence "
                         f"say=measure await=end-{mpi} finalize")
    step.await_output("0: ready")
    process = cluster.process(server, "n1")
    before = process.memory_kib()
    cluster.release(f"go-{mpi}")
    step.await_output("0: measure", timeout=3000)
    growth = process.memory_kib() - before
    cluster.release(f"end-{mpi}")
    step.ok()
    cluster.await_idle()
    return growth


@pytest.mark.slow
@pytest.mark.parametrize("layout, rounds", [
    ("-N1 -n16", "repeat=250 put=k/8 collect expect=k/8 end"),
    ("-N1 -n16", "repeat=250 put=BOOTSTRAP-/8 collect expect=BOOTSTRAP-/8 end"),
    ("-N1 -n8", "put=k/500000 repeat=2000 collect end"),
    ("-N2 -n10", "put=btl/300 repeat=2000 collect end"),
])
def test_agent_grows_no_more_than_stocks_server(clusters, record_property, layout, rounds):
    cluster = clusters(nodes=2, cpus=16, slurm_conf="TreeWidth=2")
    stock = cluster.stock_plugin() or pytest.skip("Slurm's own PMIx plugin is not installed")
    ours = growth_kib(cluster, "pmix_custom", AGENT, layout, rounds)
    stocks = growth_kib(cluster, stock, "slurmstepd", layout, rounds)
    record_property("growth_kib", f"{ours}/{stocks}")
    assert ours <= stocks
