"""PMIx_Query_info answers the common questions, and refuses the rest at once."""

from harness import SRUN, block


def ask(cluster, query, options="-N2 --ntasks-per-node=2"):
    return cluster.srun(f"{options} pmix_script init fence query={query} fence finalize").ok().records()


def test_process_table(cluster):
    records = ask(cluster, "pmix.qry.ptable")
    table = [[record["rank"], host, record["pid"]] for record, host in zip(records, block(2, 2))]
    assert [record["answer"] for record in records] == [table] * 4


def test_local_process_table(cluster):
    records = ask(cluster, "pmix.qry.lptable")
    table = [[record["rank"], host, record["pid"]] for record, host in zip(records, block(2, 2))]
    assert [record["answer"] for record in records] == [table[:2], table[:2], table[2:], table[2:]]


def test_namespaces_are_the_jobs_running_steps(cluster):
    stranger = cluster.start_srun("-N1 pmix_script init say=ready await=go finalize")
    stranger.await_output("ready")
    first, second = (f"{SRUN} --overlap pmix_script init create={own} await={other} query=pmix.qry.ns "
                     f"create={own}.asked await={other}.asked finalize" for own, other in ("ab", "ba"))
    records = cluster.salloc("-N1", f"{first} & {second}; wait $!").ok().records()
    both = sorted(record["namespace"] for record in records)
    assert [sorted(record["answer"].split(",")) for record in records] == [both, both]
    cluster.release()
    stranger.ok()


def test_time_remaining(cluster):
    seconds = [record["answer"] for record in ask(cluster, "pmix.time.remaining", "-N2 --time=10")]
    assert len(seconds) == 2 and all(500 <= left <= 600 for left in seconds)


def test_each_program_is_a_process_set(cluster):
    queries = "query=pmix.qry.psetnum query=pmix.qry.psets query=pmix.qry.pmems/slurm:||app|1"
    programs = cluster.write("programs.conf", f"0,2 pmix_script init fence finalize\n"
                             f"1,3 pmix_script init {queries.replace('query', '3:query')} fence finalize\n")
    records = cluster.srun(f"-N2 -n4 --multi-prog {programs}").ok().records()
    assert [record["answer"] for record in records] == [2, "slurm://app/0,slurm://app/1", [1, 3]]


def test_one_program_has_no_process_set(cluster):
    assert [record["answer"] for record in ask(cluster, "pmix.qry.psetnum", "-N2")] == [0, 0]


def test_unknown_question(cluster):
    assert [record["status"] for record in ask(cluster, "pmix.qry.qlst", "-N2")] == ["not supported"] * 2
