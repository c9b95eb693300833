"""Ordinary habits give the same results under us as under Slurm's own plugins.

Each habit is a script. It runs twice, with SLURM_MPI_TYPE standing for the site's default, and both runs must give the
lines and the exit code that are written here. Where we differ on purpose, doc/runbook.md has to say so.
"""

from typing import NamedTuple, Optional

import pytest

from harness import COMPANION, manual

PRELUDE = """
    in_job() { salloc --quiet $1 bash -c "$2"; }
    await() { until [ -e "$1" ]; do sleep 0.02; done; }
    drain() { while [ -n "$(squeue --noheader)" ]; do sleep 0.05; done; }
    export -f await
"""
OMPI = "mpi_script hello"
MPICH = "mpich_script hello"
MPIRUN = "mpirun.openmpi --oversubscribe --bind-to none"
HYDRA = "mpiexec.mpich -launcher fork"
SUBMIT = "sbatch --quiet --output=out"


def ranks(size, times=1):
    return [f"rank {rank} of {size}" for rank in range(size)] * times


def python(statement):
    return f"python3 -c 'import os, subprocess; {statement}'"


class Habit(NamedTuple):
    script: str
    lines: list[str]
    code: int = 0
    stock: str = "pmix"
    companion: bool = False
    ours: Optional[tuple[list[str], int, str]] = None  # our lines and code, and the words of doc/runbook.md on it


HABITS = {
    # No MPI at all
    "hostname": Habit("srun -N2 hostname", ["n1", "n2"]),
    "exit code": Habit("srun -N2 sh -c 'exit $((SLURM_PROCID * 3))'", [], 3),
    "standard input": Habit("echo a | srun -N2 cat", ["a", "a"]),
    "closed descriptors": Habit("srun -N2 " + python('os.closerange(3, 999); print("done")'), ["done"] * 2),
    "no such program": Habit("srun -N2 /no/such/program", [], 2),
    "few variables exported": Habit(
        "srun -N2 --export=HOME,OMPI_MCA_btl_tcp_if_include $(command -v mpi_script) hello", ranks(2)),
    "one task fails": Habit("srun -N2 sh -c '[ $SLURM_PROCID = 1 ] && exit 5; sleep 1; echo done'", ["done"], 5),
    "one task crashes": Habit("srun -N2 sh -c '[ $SLURM_PROCID = 1 ] && kill -11 $$; sleep 1; echo done'",
                              ["done"], 139),
    "kill on bad exit": Habit("srun -K -N2 sh -c '[ $SLURM_PROCID = 1 ] && exit 5; exec sleep 60' || echo ended",
                              ["ended"]),
    "wait": Habit("srun --wait=1 -N2 sh -c '[ $SLURM_PROCID = 1 ] || exec sleep 60' || echo ended", ["ended"]),
    "background child": Habit("srun -n1 sh -c 'sleep 1 >/dev/null 2>&1 & echo done'", ["done"]),

    # Singletons, wrappers and subprocesses
    "singleton in an allocation": Habit(f"in_job -N2 '{OMPI}; {MPICH}'", ranks(1, 2)),
    "shell wrapper": Habit(f"srun -N2 sh -c '{OMPI}; true'", ranks(2)),
    "timeout wrapper": Habit(f"srun -N1 -n2 timeout 60 {MPICH}", ranks(2), stock="pmi2"),
    "Open MPI from Python": Habit("srun -N2 " + python(f'subprocess.run("{OMPI}".split())'), ranks(2)),
    "MPICH from Python": Habit("srun -n1 " + python(f'subprocess.run("{MPICH}".split())'), ranks(1)),
    "MPICH twice": Habit(f"srun -n1 sh -c '{MPICH} && {MPICH}'", ranks(1, 2)),
    "MPICH four at once": Habit(f"srun -n1 sh -c 'for i in 1 2 3 4; do {MPICH} & done; wait'", ranks(1, 4)),
    "MPICH with no environment": Habit("srun -N2 env -i $(command -v mpich_script) hello", ranks(1, 2)),
    "MPICH in the background": Habit(f"srun -N1 -n2 sh -c '{MPICH} & wait'", ranks(2), stock="pmi2"),
    "libpmi2": Habit("srun -N2 pmi2_rank", ranks(2), stock="pmi2"),
    "libpmi2 behind many words": Habit("srun -N2 nice -n 1 timeout -s KILL 60 env -u A pmi2_rank", ranks(2),
                                       stock="pmi2"),
    "libpmi2 behind a wrapper": Habit("srun -N2 nice -n 1 pmi2_rank", ranks(2), stock="pmi2"),
    "system() after init": Habit("srun -N2 mpi_script init system=true barrier finalize",
                                 ["0: status 0", "1: status 0"]),
    "fork in MPICH": Habit("srun -N1 -n2 mpich_script init system=true barrier finalize",
                           ["0: status 0", "1: status 0"], stock="pmi2"),
    "wrapper's code after finalize": Habit(f"srun -N2 sh -c '{OMPI}; exit 4'", ranks(2), 4),
    "wrapper outlives a crash": Habit("srun -n1 sh -c 'mpich_script init raise=11; echo went on'", ["went on"]),
    "wrapper outlives an abort": Habit("srun -n1 sh -c 'mpich_script init abort=3; echo code $?'", ["code 3"]),
    "work after finalize": Habit("srun -N2 mpi_script init finalize 0:sleep=1000 0:say=written", ["0: written"]),
    "multi-prog": Habit(f"echo '* {OMPI}' >conf; srun -N2 -n2 --multi-prog conf", ranks(2)),

    # Inner launchers
    "mpirun in an allocation": Habit(f"in_job '-N1 -n2' '{MPIRUN} -n 2 {OMPI}'", ranks(2)),
    "mpirun in a step": Habit(f"srun -n1 -c2 {MPIRUN} -n 2 {OMPI}", ranks(2)),
    "mpirun in a step's script": Habit(f"echo '{MPIRUN} -n 2 {OMPI}' >run; srun -n1 -c2 sh run", ranks(2)),
    "mpirun in a larger allocation": Habit(f"in_job '-N1 -n4' 'srun -n1 {MPIRUN} -n 2 {OMPI}'", ranks(2)),
    "mpirun keeps its authentication": Habit(
        f"srun -n1 {MPIRUN} -n 1 sh -c 'echo $PMIX_SECURITY_MODE | grep -c none; true'", ["0"]),
    "mpiexec in an allocation": Habit(f"in_job '-N1 -n2' 'mpiexec.mpich -n 2 {MPICH}'", ranks(2)),
    "mpiexec in a step": Habit(f"srun -n1 -c2 {HYDRA} -n 2 {MPICH}", ranks(2)),
    "mpiexec in each task": Habit(f"srun -N2 {HYDRA} -hosts localhost -n 2 {MPICH}", ranks(2, 2)),

    # Inner steps and submitted jobs
    "inner step": Habit(f"in_job -N2 'srun -N1 -n1 srun --overlap -N1 -n1 {OMPI}'", ranks(1)),
    "inner step of stock": Habit(f"srun -n1 srun --overlap --mpi=pmix {OMPI}", ranks(1)),
    "inner step of pmi2": Habit("srun -n1 -c2 srun --overlap --mpi=pmi2 -n2 -c1 pmi2_rank", ranks(2)),
    "inner step of none": Habit(f"srun -n1 -c2 srun --overlap --mpi=none -n2 -c1 {MPICH}", ranks(1, 2),
                                companion=True),
    "job submitted from a step": Habit(f"srun -n1 {SUBMIT} -N2 -n2 --wrap 'srun {OMPI}'; drain; grep rank out",
                                       ranks(2)),
    "singleton submitted from a step": Habit(f"srun -n1 {SUBMIT} --wrap 'sleep 0.5; {MPICH}'; drain; cat out",
                                             ranks(1), companion=True),

    # Jobs and signals
    "steps at once": Habit(f"in_job '-N2 -n4' 'for i in 1 2; do srun --overlap -n2 {OMPI} & done; wait'", ranks(2, 2)),
    "array": Habit(f"{SUBMIT}%a --array=1-2 -N2 --wrap 'srun {OMPI}'; drain; cat out?", ranks(2, 2)),
    "requeue": Habit(f"""
        job=$(sbatch --parsable --output=out --open-mode=append --requeue -N2 --wrap '
            [ -e up ] && exec srun {OMPI}; srun mpi_script init barrier 0:create=up hang')
        await up; sleep 1; scontrol requeue $job  # A credential is revoked by the second.
        until [ $(squeue -h -o %T) = PENDING ]; do sleep 0.05; done
        sleep 1; scontrol update job=$job starttime=now; drain; grep -e rank -e pmix_custom out""", ranks(2)),
    "signal for a checkpoint": Habit(f"""
        {SUBMIT} -N2 --wrap 'srun mpi_script catch=10 init barrier 0:create=up await_signal=10 finalize'
        await up; scancel --signal=USR1 $(squeue -h -o %i); drain; cat out""", ["0: caught 10", "1: caught 10"]),
    "checkpoint after scancel": Habit(f"""
        {SUBMIT} -N2 --wrap 'srun mpi_script 0:catch=15 init barrier 0:create=up await_signal=15 sleep=700 create=saved'
        await up; scancel $(squeue -h -o %i); drain; ls saved; grep -c pmix_custom out || true""", ["0", "saved"]),
    "stop and continue": Habit("""
        srun -N2 mpi_script init barrier 0:create=up await=go barrier finalize say=done &
        await up; step=$(squeue -h -o %i).0; scancel --signal=STOP $step; touch go; scancel --signal=CONT $step; wait $!
        """, ["0: done", "1: done"]),

    # Failures
    "no kill": Habit("srun --no-kill -K0 -N1 -n2 pmi2_script init fence 1:exit=3 sleep=1000 say=done finalize",
                     ["0: done"], 3, stock="pmi2"),
    "nobody finalizes": Habit("srun -N1 -n2 pmi2_script init fence 0:sleep=500 0:say=written", ["0: written"],
                              stock="pmi2"),
    "a rank fails after init": Habit(
        "srun -N1 -n2 pmi2_script init fence 1:exit=3 sleep=4000 say=done finalize", ["0: done"], 3, stock="pmi2",
        companion=True, ours=([], 3, "A rank dies after init, by a signal or a non-zero exit.")),
    "MPICH across ranks with the default": Habit(
        f"srun -N1 -n2 {MPICH}", ranks(1, 2), ours=(ranks(2), 0, "MPICH programs form one job")),
}


def outcome(cluster, habit, mpi_type):
    cluster.reset()
    result = cluster.run(PRELUDE + habit.script, env={"SLURM_MPI_TYPE": mpi_type})
    cluster.await_idle()
    return result.lines, result.returncode


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_habit(clusters, habit):
    cluster = clusters(files=COMPANION if habit.companion else ())
    # Debian's Slurm has no plugin for libpmix 7. There we are only held to what stock gives on other systems.
    has_stock = cluster.stock_plugin() is not None
    if "--mpi=pmix " in habit.script and not has_stock:
        pytest.skip("Slurm's own PMIx plugin is not installed")
    if has_stock or habit.stock != "pmix":
        assert outcome(cluster, habit, habit.stock) == (sorted(habit.lines), habit.code), "under stock"
    lines, code, reason = habit.ours or (habit.lines, habit.code, "")
    assert outcome(cluster, habit, "pmix_custom") == (sorted(lines), code)
    assert reason in manual.page("runbook.md")
