"""A PMI client's rank is that of the task that it descends from. Where it can't be, a line names the remedy."""

import os

import pytest

from harness import COMPANION, SRUN
from harness.cluster import ADDED_SPANK_PLUGINS
from harness.needs import needs_mpich_to_run_alone

# Bash functions that speak PMI-1 on a descriptor.
PMI_IN_BASH = """#!/bin/bash
say() { echo "cmd=$2" >&"$1"; read -r -u "$1" answer; [[ $answer == *rc=0* ]] || exit 9; }
dial() { exec {socket}<>"/dev/tcp/${PMI_PORT/://}"; say $socket "init pmi_version=1 pmi_subversion=1"; }
"""


@pytest.mark.parametrize("more", ["", "PMI_JOBID"])
def test_programs_whose_variables_are_unset_run_alone(cluster, more):
    step = cluster.srun(f"-N1 -n2 sh -c 'unset PMI_FD PMI_RANK PMI_SIZE {more}; mpich_script hello'")
    assert step.ok().lines == ["rank 0 of 1"] * 2


def test_program_that_was_handed_only_the_port_is_a_rank(cluster):
    only_the_port = 'exec env -i PATH=$PATH PMI_PORT=$PMI_PORT PMI_ID=$PMI_ID mpich_script hello'
    assert cluster.srun(f"-N2 sh -c '{only_the_port}'").ok().lines == ["rank 0 of 2", "rank 1 of 2"]


@pytest.mark.parametrize("parent, fence", [("mpi_script", "barrier"), ("pmi2_script", "fence")])
def test_programs_that_a_rank_starts_run_alone(cluster, parent, fence):
    # The second is an orphan by the time that it connects, and the third fails.
    cluster.write("children", """#!/bin/sh
        mpich_script hello
        ( (pmix_script await=orphaned; pmi2_script init size finalize create=over) & )
        pmix_script create=orphaned await=over
        pmi2_script init abort=enough 2>/dev/null || echo failed alone""")
    step = cluster.srun(f"-N2 {parent} init 1:system=sh+children {fence} finalize")
    assert step.ok().lines == ["1: rank 0 of 1", "1: status 0", "failed alone", "rank 0 of 1"]


def test_process_that_connects_again_is_the_same_client(cluster):
    # As MPICH does with sessions, it finalizes only its last connection. Between, it goes back to the one before.
    script = cluster.write("sessions", PMI_IN_BASH + """
        for _ in 1 2 3 4; do before=$socket; dial; say $socket barrier_in; done
        say $before barrier_in
        say $socket barrier_in
        say $socket finalize""")
    cluster.srun(f"-N2 {script}").ok()


@pytest.mark.any_system
def test_pool_of_programs_gets_a_notice_that_names_the_setting(cluster):
    pool = "pmi2_script init create=first await=go finalize & pmi2_script await=first init finalize; wait"
    step = cluster.start_srun(f"-N1 -n2 sh -c 'test $SLURM_PROCID = 1 || {{ {pool}; }}'")
    step.await_output("rank 0 on n1 has a second client .* set SLURM_PMIX_PMI=no")
    cluster.release()
    assert step.wait().returncode == 0, step


@pytest.mark.any_system
def test_late_barrier_names_the_setting(cluster):
    step = cluster.srun("-N2 pmi2_script 1:hang init fence", env={"SLURM_PMIX_TIMEOUT": 1})
    step.fails_with("rank 1 on n2", "SLURM_PMIX_PMI=no")


def test_program_that_asks_for_its_rank_behind_a_script(cluster):
    script = cluster.write("wrapper", "#!/bin/sh\nexec pmi2_rank\n")
    assert cluster.srun(f"-N1 -n3 {script}").ok().lines == [f"rank {rank} of 3" for rank in range(3)]


def test_program_that_asks_for_its_rank_where_the_task_cannot_see_it(cluster):
    script = cluster.write("wrapper", '#!/bin/sh\nprogram=pmi2_rank\n"$program"\nexit $?\n')
    step = cluster.srun(f"-N1 -n3 {script}")
    step.fails_with("SLURM_PMIX_PMI=fd")
    assert len(step.lines) <= 1, "only rank 0 is told its rank"
    assert len(cluster.srun(f"-N1 -n3 {script}", env={"SLURM_PMIX_PMI": "fd"}).ok().lines) == 3


def test_only_the_component_that_runs_flux_gets_a_descriptor(cluster):
    flux = cluster.write("flux", "#!/bin/sh\necho $PMI_RANK ${PMI_FD:+descriptor} ${PMI_PORT:+port}\n")
    show = cluster.write("show", f"#!/bin/sh\n. {flux}\n")
    step = cluster.srun(f"-n1 {show} results/flux : -n1 nice {flux} start : -n1 {show} {flux} start")
    assert step.ok().lines == ["0 port", "1 descriptor", "2 port"]


def test_launcher_behind_an_unknown_wrapper_gets_one_line(cluster):
    command = "-N2 -n4 xargs -a /dev/null -r unshare -Urn pmi2_rank"
    cluster.srun(command).says("may run unshare, whose programs can't use the PMI port")
    cluster.srun(command, env={"SLURM_PMIX_PMI": "fd"}).ok()


@pytest.mark.any_system
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")
def test_dead_mount_that_is_only_named(cluster):
    # No daemon reads the descriptor, so every look into the mount hangs.
    mount = ("exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other none /mnt && "
             "echo mounted && pmix_script await=go; umount -l -c /mnt")
    holders = [cluster.start(mount, host=host, user="root") for host in ("head", "n1")]
    for holder in holders:
        holder.await_output("mounted")
    script = cluster.write("wrapper", '#!/bin/sh\nshift\nexec "$@"\n')
    for wrapper in ("", "env A=/mnt/a timeout 100", f"{script} /mnt/a", "sh -c 'exec \"$@\"' /mnt/a"):
        assert cluster.srun(f"-w n1 -N1 -n2 {wrapper} /bin/echo /mnt/x").ok().lines == ["/mnt/x"] * 2
    cluster.release()
    for holder in holders:
        holder.ok()


@pytest.mark.any_system
def test_setuid_program(cluster):
    cluster.root("cp $(which pmi2_script) setuid && chown otheruser setuid && chmod 4755 setuid")
    script = "./setuid init fence size finalize"
    assert cluster.srun(f"-N2 {script}").ok().lines == ["0: rank 0 of 2", "1: rank 1 of 2"]
    cluster.srun(f"-N2 sh -c 'program=\"{script}\"; $program'").fails_with("setuid", "SLURM_PMIX_PMI=fd")


def test_spank_plugin_that_takes_tasks_off_the_network(clusters):
    cluster = clusters(private=True, nodes=1, files=(("plugstack.conf", ADDED_SPANK_PLUGINS),))
    if cluster.run("unshare --user --net true").returncode != 0:
        pytest.skip("this kernel gives ordinary users no user namespace")
    script, ranks = "pmi2_script init fence size finalize", ["0: rank 0 of 2", "1: rank 1 of 2"]
    cluster.add_spank_plugin("spank_pyxis")
    assert cluster.srun(f"-n2 --container-unshare=net {script}").ok().lines == ranks
    # Without the option, only the companion sees it.
    cluster.path("/run/cluster/programs/then.spank").write_text(COMPANION[0][1])
    assert cluster.srun("-n1 sh -c 'echo ${PMI_FD:-port}'").ok().lines == ["port"]
    cluster.add_spank_plugin("spank_pyxis", "always")
    assert cluster.srun(f"-n2 {script}").ok().lines == ranks


@needs_mpich_to_run_alone
def test_farm_of_serial_programs(cluster):
    farm = "-N1 -n2 sh -c 'for _ in $(seq 0 $SLURM_PROCID); do mpich_script hello; done'"
    cluster.srun(farm).fails_with("SLURM_PMIX_PMI=no")
    assert cluster.srun(farm, env={"SLURM_PMIX_PMI": "no"}).ok().lines == ["rank 0 of 1"] * 3


@pytest.mark.parametrize("options", ["--pmix-stacks -n 4", "-n 4 --pmix-debug", "--pmix-timeout 60 -n 4"])
def test_no_option_hides_the_apps(clusters, options):
    cluster = clusters(nodes=1, files=COMPANION)
    apps = cluster.write("apps", "0-1 pmix_job\n2-3 pmix_job second\n")
    step = cluster.run(f"{SRUN} {options} --multi-prog {apps}")
    assert [record["appnum"] for record in step.records()] == [0, 0, 1, 1]


@pytest.mark.any_system
@pytest.mark.crowded
@pytest.mark.slow
def test_more_tasks_than_an_fd_set_holds(cluster):
    cluster.srun("-N1 -n512 --overcommit true").ok()
