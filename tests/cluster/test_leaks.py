"""The real agent under LeakSanitizer, and its growth beside that of stock's server."""

import re
import subprocess
import sys

import pytest

from harness import AGENT, EXCHANGE, SRUN, check_done, wait_until


def our_leaks(report):
    """The direct leaks in a report, without those that libpmix has under stock too.

    libpmix loses memory in its start, in handling a client's message, and in storing a fence. What it allocates
    otherwise on its own thread is the answer to a call of ours, and only the one at the start may be lost.
    """
    leaks = []
    for leak in re.findall(r"^Direct leak.*?\n\n", report, re.MULTILINE | re.DOTALL):
        if "pmix_custom::" in leak:
            is_libpmixs = "PMIx_server_init" in leak.partition("pmix_custom::")[0]
        else:
            is_libpmixs = re.search(r"pmix_server_message_handler|store_modex| in 1 object", leak)
        leaks += [] if is_libpmixs or "lose_some_blocks" in leak else [leak]
    return leaks


@pytest.mark.parametrize("store", ["auto", "ahead"])
def test_agent_loses_no_memory(clusters, store):
    cluster = clusters(private=True, nodes=2)
    sanitizer = subprocess.check_output(["cc", "-print-file-name=liblsan.so.0"], text=True).strip()
    preload = f"{sanitizer}:{cluster.install_library('leak_check')}"
    options = f"log_path={cluster.SHARED}/leaks:fast_unwind_on_malloc=0:malloc_context_size=20"
    cluster.set_agents_variables("n1", f"LD_PRELOAD={preload} LSAN_OPTIONS={options}")

    rounds = "repeat=3 put=BOOTSTRAP-/100 collect expect=BOOTSTRAP-/100 end"
    cluster.write("child", "#!/bin/sh\nexec pmix_script init fence finalize\n")
    steps = [f"-n10 pmix_script init {rounds} 0:spawn=child {EXCHANGE}",
             "-n4 pmi2_script init fence finalize"]
    job = cluster.salloc("-N2 --exclusive", "; ".join(f"{SRUN} -N2 {step}" for step in steps),
                         env={"SLURM_PMIX_STORE": store})
    check_done(job, 10)
    cluster.await_idle()
    assert cluster.log("n1").count("the leak check is done") == len(steps) + 1
    reports = "".join(file.read_text() for file in cluster.matching(f"{cluster.SHARED}/leaks.*"))
    assert "lose_some_blocks" in reports  # So the sanitizer has seen the heap, and its stacks have names.
    assert our_leaks(reports) == []


def test_fences_of_one_node_stay_within_the_jobs_memory(clusters):
    """libpmix would lose 4 MB in each. The limit is on the agent's data, so it holds without a cgroup."""
    cluster = clusters(nodes=2, cpus=16, slurm_conf="TreeWidth=2")
    step = cluster.start_srun("-N1 -n8 pmix_script init put=k/500000 collect say=ready await=go repeat=40 collect end "
                              "finalize say=done")
    step.await_output("ready", 8)
    agent = cluster.process(AGENT, "n1")
    limit = int(agent.status()["VmData"].split()[0]) * 1024 + (80 << 20)
    cluster.run(f"prlimit --pid {agent.inner_pid} --data={limit}", host="n1").ok()
    cluster.release()
    check_done(step, 8)


def test_programs_in_a_row_add_only_what_libpmix_keeps(clusters):
    """The agent's own memory is what it has from `new`. The gate remembers 8 bytes of each of the latest clients."""
    cluster = clusters(private=True, nodes=2)
    cluster.set_agents_variables("n1", f"LD_PRELOAD={cluster.install_library('count_new')} "
                                       f"NEW_BYTES={cluster.SHARED}/held")
    loop = "for i in $(seq %d); do pmix_script init put=k/300 collect expect=k/300 fence finalize meet; done"
    step = cluster.start_srun(f"-N2 -n4 sh -ec '{loop % 3}; pmix_script say=first await=go; {loop % 50}; "
                              "pmix_script say=second await=end'")
    step.await_output("first", 4)
    count = cluster.path(f"{cluster.SHARED}/held.{cluster.process(AGENT, 'n1').inner_pid}")

    def held():
        return int.from_bytes(count.read_bytes(), sys.byteorder, signed=True)

    before = held()
    assert before > 0
    cluster.release()
    step.await_output("second", 4)
    # A link keeps its frames for a moment, until they are confirmed.
    wait_until(lambda: held() - before < 40 * 100, "the agent to hold under 40 bytes for each of 100 clients")
    cluster.release("end")
    step.ok()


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
    ("-N1 -n8", "put=k/50000 repeat=2000 collect end"),
    ("-N2 -n10", "put=btl/300 repeat=2000 collect end"),
])
def test_agent_grows_no_more_than_stocks_server(clusters, record_property, layout, rounds):
    cluster = clusters(nodes=2, cpus=16, slurm_conf="TreeWidth=2")
    stock = cluster.stock_plugin() or pytest.skip("Slurm's own PMIx plugin is not installed")
    ours = growth_kib(cluster, "pmix_custom", AGENT, layout, rounds)
    stocks = growth_kib(cluster, stock, "slurmstepd", layout, rounds)
    record_property("growth_kib", f"{ours}/{stocks}")
    assert ours <= stocks
