"""Publish, lookup and unpublish: who sees a name, and for how long."""

import pytest

from harness import SRUN


def run(cluster, script):
    """Runs the script with ranks 0-1 on n1 and 2-3 on n2."""
    return cluster.srun(f"-N2 --ntasks-per-node=2 pmix_script init {script} fence finalize").ok().lines


@pytest.mark.parametrize("scope, seers", [("job", range(4)), ("step", range(4)), ("node", [2, 3]), ("rank", [2])])
def test_range(cluster, scope, seers):
    assert run(cluster, f"2:publish=key/text/{scope} fence lookup=key") == [
        f"{rank}: key=text from 2" if rank in seers else f"{rank}: key not found" for rank in range(4)]


@pytest.mark.parametrize("scope", ["rank", "node"])
def test_range_of_a_lookup_hides_nothing(cluster, scope):
    """Open MPI 5 sends whatever is on its stack."""
    assert run(cluster, f"2:publish=key/text fence 0:lookup_in=key/{scope}") == ["0: key=text from 2"]


def test_first_publisher_keeps_the_name(cluster):
    assert run(cluster, "0:publish=key/first fence 3:publish=key/second 3:unpublish=key 3:lookup=key") == [
        "3: key duplicate", "3: key not found", "3: key=first from 0"]


def test_unpublished_name_is_gone_and_free(cluster):
    script = "0:publish=key/first 0:unpublish=key fence 2:lookup=key fence 3:publish=key/second fence 1:lookup=key"
    assert run(cluster, script) == ["1: key=second from 3", "2: key not found"]


def test_name_that_lasts_until_first_read_has_one_reader(cluster):
    answers = sorted(line[len("0: "):] for line in run(cluster, "0:publish=key/text/once fence lookup=key"))
    assert answers == ["key not found"] * 3 + ["key=text from 0"]


def test_name_that_lasts_as_long_as_its_publisher(cluster):
    step = cluster.start_srun("-N2 pmix_script init 1:publish=mortal/a/mortal 1:publish=lasting/b fence "
                              "0:lookup=mortal fence 0:await=go 0:lookup=mortal 0:lookup=lasting finalize")
    step.await_output("mortal=a")
    cluster.await_gone("slurmstepd", "n2")
    cluster.release()
    assert step.ok().lines == ["0: lasting=b from 1", "0: mortal not found", "0: mortal=a from 1"]


def test_lookup_waits_for_the_name(cluster):
    assert run(cluster, "fence 3:sleep=300 3:publish=key/text 0-2:lookup=key/60") == [
        f"{rank}: key=text from 3" for rank in range(3)]


def test_lookup_that_times_out_harms_nothing(cluster):
    assert run(cluster, "2:lookup=key/1") == ["2: key timed out"]


PUBLISHER = ("pmix_script init publish=job/a publish=step/b/step publish=node/c/node create=published await=go "
             "finalize")
SEEKER = "pmix_script await=published init lookup=job lookup=step lookup=node finalize"


@pytest.mark.parametrize("host, node_name", [("n1", "0: node=c from 0"), ("n2", "0: node not found")])
def test_another_step_of_the_job(cluster, host, node_name):
    job = cluster.salloc("-N2 --exclusive", f"{SRUN} --overlap -N1 -n1 -w n1 {PUBLISHER} & "
                         f"{SRUN} --overlap -N1 -n1 -w {host} {SEEKER}; touch go; wait $!")
    assert job.ok().lines == ["0: job=a from 0", node_name, "0: step not found"]


@pytest.mark.any_system
def test_name_for_one_reader_is_not_lost_when_its_srun_answers_late(cluster):
    """Open MPI's connect passes such names. The other step's publish shows when its srun has stopped waiting."""
    srun = f"{SRUN} --overlap -N1"
    job = cluster.start_salloc("-N1 --exclusive", f"""
        {srun} -n1 pmix_script init publish=key/text/once create=published await=go finalize &
        pmix_script await=published
        kill -STOP $!
        {srun} -n2 pmix_script init fence 0:lookup=key/600 1:sleep=500 1:publish=other/a 1:create=late finalize &
        pmix_script await=late
        kill -CONT %1
        wait $!
        touch go
        wait""")
    assert job.wait().ok().lines == ["0: key=text from 0"]


@pytest.mark.parametrize("user", ["mpiuser", "otheruser"])
def test_another_job_sees_nothing(cluster, user):
    publisher = cluster.start_srun(f"-w n1 {PUBLISHER}")
    assert cluster.srun(f"-w n1 {SEEKER}", user=user).ok().lines == [
        "0: job not found", "0: node not found", "0: step not found"]
    cluster.release()
    assert publisher.ok().lines == []
