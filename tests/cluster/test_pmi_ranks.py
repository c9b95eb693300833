"""A PMI client's rank is that of the task that it descends from. Where it can't be, a line names the remedy."""

import pytest

from harness import COMPANION, SRUN


def test_programs_whose_variables_are_unset_run_alone(cluster):
    step = cluster.srun("-N1 -n2 sh -c 'unset PMI_FD PMI_RANK PMI_SIZE; mpich_script hello'")
    assert step.ok().lines == ["rank 0 of 1"] * 2


def test_program_that_asks_for_its_rank_behind_a_script(cluster):
    script = cluster.write("wrapper", "#!/bin/sh\nexec pmi2_rank\n")
    assert cluster.srun(f"-N1 -n3 {script}").ok().lines == [f"rank {rank} of 3" for rank in range(3)]


def test_program_that_asks_for_its_rank_where_srun_cannot_see_it(cluster):
    script = cluster.write("wrapper", '#!/bin/sh\nprogram=pmi2_rank\n"$program"\nexit $?\n')
    step = cluster.srun(f"-N1 -n3 {script}")
    step.fails_with("SLURM_PMIX_PMI=fd")
    assert len(step.lines) <= 1, "only rank 0 is told its rank"
    assert len(cluster.srun(f"-N1 -n3 {script}", env={"SLURM_PMIX_PMI": "fd"}).ok().lines) == 3


def test_flux_gets_a_descriptor(cluster):
    flux = cluster.write("flux", "#!/bin/sh\necho ${PMI_FD:+descriptor}\n")
    assert cluster.srun(f"-N2 {flux} start").ok().lines == ["descriptor"] * 2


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


@pytest.mark.crowded
@pytest.mark.slow
def test_more_tasks_than_an_fd_set_holds(cluster):
    cluster.srun("-N1 -n512 --overcommit true").ok()
