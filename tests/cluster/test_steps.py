"""Steps keep out of each other's way, and a step that doesn't use PMIx is left alone."""

from harness import EXCHANGE, MPI_TYPE, SRUN, block, check_done, check_hello, start_paused


def test_as_the_site_default(clusters):
    cluster = clusters(slurm_conf=f"MpiDefault={MPI_TYPE}")
    assert cluster.run("srun -N4 hostname").ok().lines == cluster.hosts
    assert cluster.run("srun -N2 id -un", user="root").ok().lines == ["root"] * 2
    check_hello(cluster.run("srun -N2 mpi_hello"), block(2))


def test_listed_by_srun(cluster):
    listing = cluster.run("srun --mpi=list")
    assert MPI_TYPE in (listing.stdout + listing.stderr).replace(",", " ").split()


def test_failure_without_pmix_is_left_to_slurm(cluster):
    step = cluster.start_srun("-N4 pmix_script 1:exit=3 2:raise=11 3:exit=0 await=go say=done")
    step.await_output("Segmentation fault")
    cluster.await_gone("slurmstepd", "n2", "n3", "n4")
    cluster.release()
    assert step.wait().lines == ["0: done"]
    assert step.returncode == 128 + 11
    assert not step.messages


def test_exit_code_after_finalize_is_the_programs_own(cluster):
    step = cluster.srun("-N4 pmix_script init fence finalize 2:exit=5 sleep=300 say=done")
    assert step.lines == ["0: done", "1: done", "3: done"]
    assert step.returncode == 5
    assert not step.messages


def test_task_that_cannot_be_executed(cluster):
    step = cluster.srun("-N2 /no/such/program")
    assert step.returncode == 2
    assert "No such file or directory" in step.stderr
    assert not step.messages


def test_concurrent_steps_of_one_job(cluster):
    # Each step puts values of its own size under the same key, so a mix-up shows.
    steps = [f"{SRUN} --overlap pmix_script init repeat=20 jitter=10 put=key/{size} collect expect=key/{size} end "
             "fence finalize say=done &" for size in (100, 200, 300)]
    step = cluster.salloc("-N4", " ".join(steps) + " wait")
    assert step.ok().lines == sorted([f"{rank}: done" for rank in range(4)] * 3)


def test_concurrent_open_mpi_steps_of_one_job(cluster):
    cluster.salloc("-N2 --ntasks-per-node=2", f"for i in 1 2 3; do {SRUN} --overlap mpi_hello >$i & done; wait").ok()
    for output in "123":
        check_hello(cluster.run(f"cat {output}"), block(2, 2))


def test_concurrent_jobs_of_two_users(cluster):
    paused = start_paused(cluster, "-N4", 4)
    check_done(cluster.srun(f"-N4 pmix_script init {EXCHANGE}", user="otheruser"), 4)
    cluster.srun("-N4 pmix_script init 1:abort=3 hang").fails_with("rank 1")
    cluster.release()
    check_done(paused, 4)


def nested(cluster, inner):
    """Runs `inner` from rank 1 of a two-node step."""
    outer = cluster.write("outer", f'#!/bin/sh\n[ "$SLURM_PROCID" = 0 ] || exec {inner}\n')
    return cluster.salloc("-N3 --exclusive", f"{SRUN} -N2 -n2 {outer}")


def test_nested_step_is_a_world_of_its_own(cluster):
    check_hello(nested(cluster, f"{SRUN} --overlap -N3 -n3 -w n[1-3] mpi_hello"), block(3))


def test_nested_step_inherits_no_pmix_variable(cluster):
    # A stale server address or namespace under any of libpmix's names would lead a client to the wrong step.
    cluster.write("inner", f"#!/bin/sh\nenv >outer.env; exec {SRUN} --overlap -N1 -n1 -w n2 env")
    inner = dict(line.partition("=")[::2] for line in nested(cluster, "./inner").ok().lines)
    outer = dict(line.partition("=")[::2] for line in cluster.run("cat outer.env").lines)
    assert (outer["PMIX_RANK"], inner["PMIX_RANK"]) == ("1", "0")
    identity = [name for name in outer if name.startswith(("PMIX_NAMESPACE", "PMIX_SERVER_", "PMIX_DSTORE"))]
    assert identity and [name for name in identity if inner.get(name) == outer[name]] == []
