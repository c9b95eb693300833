"""pmix-custom: its command line, doctor and bench, and the manual pages. test_status.py has status."""

import json
import re
import signal
import statistics
from pathlib import Path

import pytest

from harness import COMPANION, REAL_SRUN, Cluster, mounted, wait_until
from harness.needs import needs_breakpoints

CHECKOUT = Path(__file__).resolve().parents[2]
LIBEXEC = f"{Cluster.PREFIX}/libexec/pmix_custom"
PLUGINS = f"{Cluster.PREFIX}/lib/slurm"
FILE_CHECKS = ["plugin", "agent", "transports", "stacks", "slurm", "directories"]
NODE_CHECKS = FILE_CHECKS + ["init", "gate", "job", "tmpdir", "get", "fence", "finalize"]
MEASURES = ["launch", "init", "first_fence", "dmodex", "first_collect", "all_peers", "barrier", "collect", "round"]
BENCH = "pmix-custom bench --timeout 20"  # Stock hangs now and then.


def hidden(cluster, host, directory):
    return mounted(cluster, host, f"-t tmpfs -o mode=755 tmpfs {directory}")


def doctor(cluster, options="", exit_code=0, **where):
    command = cluster.run(f"pmix-custom doctor --json {options}", **where)
    assert command.returncode == exit_code, command
    report = json.loads(command.stdout)
    assert report["ok"] == (exit_code == 0)
    return report


def trouble(findings):
    """What each warning or failure says, by check."""
    return {each["check"]: f"{each['outcome']}: {each['detail']} {each['remedy']}"
            for each in findings if each["outcome"] in ("warning", "failed")}


def options_of(cluster, command):
    text = cluster.run(f"pmix-custom {command} --help").ok().stdout
    return set(re.findall(r"^ +(?:-\w, *)?(--[a-z]+)", text, re.M))


def manual(cluster, page):
    return cluster.path(f"{Cluster.PREFIX}/share/man/man{page[-1]}/{page}").read_text().replace("\\-", "-")


# The command line

@pytest.mark.any_system
def test_help_and_version(cluster):
    commands = re.findall(r"^  ([a-z-]+)  ", cluster.run("pmix-custom --help").ok().stdout, re.MULTILINE)
    assert commands == ["doctor", "status", "bench"]
    slurm = cluster.run("srun --version").ok().stdout.split()[1].partition("-")[0]
    assert re.fullmatch(rf"pmix-custom [\d.]+ \(for Slurm {slurm}\)\n", cluster.run("pmix-custom -V").ok().stdout)


@pytest.mark.any_system
def test_bad_usage(cluster):
    for arguments in ("", "cure", "--json", "status --stacks", "status 1_x", "status 1.x", "status 0",
                      "status 99999999999", "status 1 2", "status $'\\e[2J'", "doctor hostname", "doctor -N1 : -N1",
                      "doctor --timeout 0", "doctor --local -N1", "bench --runs=0", "bench --bytes lots"):
        command = cluster.run(f"pmix-custom {arguments}")
        assert (command.returncode, command.stdout) == (2, ""), command
        assert re.fullmatch(r"pmix-custom: [ -~]+ Try --help\.\n", command.stderr), command


@pytest.mark.any_system
def test_output_that_cannot_be_written_is_a_failure(cluster):
    command = cluster.run("pmix-custom doctor >/dev/full")
    assert command.returncode == 1 and "No space left" in command.stderr, command


def complete(cluster, *words):
    script = (f"source {Cluster.PREFIX}/share/bash-completion/completions/pmix-custom; "
              f"COMP_WORDS=(pmix-custom {' '.join(map(repr, words))}); COMP_CWORD={len(words)}; "
              '_pmix_custom; printf "%s\\n" "${COMPREPLY[@]}"')
    return cluster.run(script).ok().lines


@pytest.mark.any_system
def test_completion(cluster):
    assert complete(cluster, "d") == ["doctor"]
    for command in ("doctor", "status", "bench"):
        assert {"--json", "--help"} < options_of(cluster, command) <= set(complete(cluster, command, "--"))
    step = cluster.start_srun("-n1 pmix_script say=ready await=go")
    step.await_output("ready")
    assert complete(cluster, "status", "") == [f"{cluster.job_id()}{suffix}" for suffix in ("", ".0")]
    cluster.release()
    step.ok()


# The manuals

@pytest.mark.any_system
def test_manual_has_every_option(cluster):
    page = manual(cluster, "pmix-custom.1")
    options = set().union(*(options_of(cluster, command) for command in ("", "doctor", "status", "bench")))
    assert len(options) > 5 and [option for option in options if option not in page] == []


def test_manual_has_every_option_of_srun(clusters):
    cluster = clusters(files=COMPANION)
    options = set(re.findall(r"--pmix-\w+", cluster.run("srun --help").ok().stdout))
    assert len(options) > 5 and options == set(re.findall(r"--pmix-\w+", manual(cluster, "mpi_pmix_custom.8")))


def test_manual_has_every_setting_with_its_variables_and_default(cluster):
    source = (CHECKOUT / "src/job/settings.cpp").read_text()
    settings = re.findall(r'\{"(PMIx\w+)",\s*\{([^}]*)\},\s*"([^"]*)"', source)
    shown = re.findall(r"^(PMIx\w+)", cluster.run("scontrol show config").ok().stdout, re.MULTILINE)
    assert sorted(key for key, _, _ in settings) == sorted(shown)

    paragraphs = re.split(r"^\.(?:TP|SH|SS|PP).*\n", manual(cluster, "mpi_pmix_custom.8"), flags=re.MULTILINE)
    entries = {found[1]: text for text in paragraphs if (found := re.match(r"\.B\w? (PMIx\w+)", text))}
    assert sorted(entries) == sorted(shown)
    for key, variables, default in settings:
        assert set(re.findall(r"\w+", variables)) <= set(re.findall(r"\w+", entries[key])), key
        assert not default or "No effect" in entries[key] or f"Default: {default}." in entries[key], key


# doctor

def test_doctor_on_a_healthy_cluster(clusters):
    cluster = clusters(files=COMPANION)
    report = doctor(cluster)
    assert [each["check"] for each in report["host"]] == ["slurm", "plugin", "srun", "settings", "pmix", "companion"]
    assert {name: [each["check"] for each in findings] for name, findings in report["nodes"].items()} == {
        "n1": NODE_CHECKS, "n2": NODE_CHECKS}
    assert {each["outcome"] for each in sum(report["nodes"].values(), report["host"] + report["result"])} == {"ok"}

    text = cluster.run("pmix-custom doctor -N4 -n8 --label --output=elsewhere --exclusive").ok().stdout
    assert "\nNodes n1, n2, n3, n4\n" in text and text.endswith("8 ranks on 4 nodes\n\nEverything works.\n")


def test_doctor_warns_without_the_companion(cluster):
    (finding,) = (each for each in doctor(cluster)["host"] if each["outcome"] != "ok")
    assert (finding["check"], finding["outcome"]) == ("companion", "warning")


@pytest.mark.parametrize("options", ["-N9", "-n100", "--mem=1T"])
def test_doctor_refuses_what_can_never_be_allocated(cluster, options):
    assert "can't allocate" in trouble(doctor(cluster, options, 1)["result"])["step"]


def test_doctor_takes_srun_options_as_they_are(cluster):
    assert list(doctor(cluster, "-w n2,n4 -J bench -- --comment '$(touch planted); touch planted'")["nodes"]) == [
        "n2", "n4"]
    assert not cluster.path(f"{Cluster.SHARED}/planted").exists()
    assert "partition" in trouble(doctor(cluster, "--partition=absent", 1)["result"])["step"]


def test_doctor_inside_an_allocation(cluster):
    assert "2 ranks on 2 nodes" in cluster.salloc("-N3 -n12", "pmix-custom doctor").ok().stdout
    assert "one node only" in cluster.salloc("-N1 -n4", "pmix-custom doctor").ok().stdout


def test_doctor_on_a_cluster_of_one_node_with_a_misspelt_key(clusters):
    mpi_conf = '# PMIxOld=1\nPMIxEnv="A=b C=d"\nPMIxTimeOut=9 PMIxTreeWidht=4\n'
    report = doctor(clusters(private=True, nodes=1, mpi_conf=mpi_conf))
    assert "has unknown keys: PMIxTreeWidht Slurm" in trouble(report["host"])["mpi.conf"]
    assert trouble(report["result"])["step"].startswith("warning: it ran on one node only")


@pytest.mark.any_system
def test_doctor_finds_bad_settings(clusters):
    report = doctor(clusters(private=True, nodes=1, mpi_conf="PMIxTreeWidth=wide\n"), exit_code=1)
    assert "PMIxTreeWidth=wide in mpi.conf" in trouble(report["host"])["settings"]
    assert report["result"][0]["outcome"] == "skipped"
    report = doctor(clusters(), exit_code=1, env={"SLURM_PMIX_TRANSPORT": "pigeon"})
    assert "SLURM_PMIX_TRANSPORT=pigeon" in trouble(report["host"])["settings"]


def test_doctor_finds_a_missing_plugin_directory(clusters):
    slurms = clusters().plugin_directories()[-1]
    found = trouble(doctor(clusters(private=True, nodes=1, slurm_conf=f"PluginDir={slurms}"), exit_code=1)["host"])
    assert f"once every host has {PLUGINS}, add it to PluginDir" in found["plugin"] and "srun" in found


def test_doctor_without_slurm(cluster):
    command = cluster.run(f"PATH=/absent {Cluster.PREFIX}/bin/pmix-custom doctor")
    assert command.returncode == 1 and "srun is not in PATH" in command.stdout, command


def test_doctor_finds_another_slurm(cluster):
    cluster.write("srun", f'#!/bin/sh\n[ "$1" != --version ] || exec echo slurm 99.05.1\nexec {REAL_SRUN} "$@"\n')
    path = f"{Cluster.SHARED}:{Cluster.PREFIX}/bin:{Path(REAL_SRUN).parent}:/usr/bin"
    report = doctor(cluster, exit_code=1, env={"PATH": path})
    assert re.match(r"failed: Slurm is 99.05.1, .* Rebuild", trouble(report["host"])["slurm"])


@needs_breakpoints
@pytest.mark.any_system
def test_doctor_opens_a_perf_event_whatever_the_setting_says(clusters):
    refusing = clusters(nodes=1, kernel="no-perf", private=True)
    words = trouble(doctor(refusing)["nodes"]["n1"])["stacks"]
    assert "warning: the kernel refuses a perf event" in words and "no notice of a hang" in words

    # A kernel without Debian's patch takes 3 for 2.
    allowing = clusters(nodes=1, private=True)
    allowing.root(f"mount --bind {allowing.write('level', '3')} /proc/sys/kernel/perf_event_paranoid", "n1")
    assert "stacks" not in trouble(doctor(allowing)["nodes"]["n1"])


@pytest.mark.any_system
@pytest.mark.parametrize("directory, checks", [(LIBEXEC, ["agent", "stacks"]), (f"{Cluster.PREFIX}/bin", ["install"])])
def test_doctor_finds_the_node_that_lacks_files(cluster, directory, checks):
    with hidden(cluster, "n2", directory):
        report = doctor(cluster, "-N3 -n6", 1)
    assert {name: list(trouble(findings)) for name, findings in report["nodes"].items()} == {
        "n1": [], "n2": checks, "n3": []}
    assert all("Install pmix_custom" in words for words in trouble(report["nodes"]["n2"]).values())
    assert [each["check"] for each in report["nodes"]["n3"]] == NODE_CHECKS
    assert [(each["outcome"], each["detail"]) for each in report["result"]] == [
        ("failed", "n2 is broken"), ("ok", "2 ranks on 2 nodes")]


def test_doctor_names_only_the_node_that_lacks_a_folder_of_plugin_dir(clusters):
    cluster = clusters(private=True, nodes=3)
    with hidden(cluster, "n2", Cluster.PREFIX):
        report = doctor(cluster, "-N3", 1)
    # Some releases of slurmstepd die without the folder, and others run a task that is missing.
    blamed = [name for name, findings in report["nodes"].items() if trouble(findings)]
    assert blamed in ([], ["n2"]) and list(trouble(report["result"])) == ["nodes"]
    assert re.findall(r"\bn\d\b", trouble(report["result"])["nodes"]) == ["n2"]


@pytest.mark.any_system
def test_doctor_judges_mpi_conf_before_it_is_loaded(clusters):
    cluster = clusters(private=True, nodes=2, mpi_conf="PMIxTreeWidth=4\n")
    cluster.path("/run/cluster/more.conf").write_text("PMIxAuth=trust\n")

    def finding(text, exit_code):
        cluster.path("/run/cluster/mpi.conf").write_text(text)
        return trouble(doctor(cluster, "--local", exit_code)["host"]).get("mpi.conf", "")

    assert finding('PMIxEnv="A=b c" pmixtreewidth = \\\n 8 # PMIxAuth=trust\r\n', 0) == ""
    assert "PMIxAuth=trust" in finding("PMIxAuth=munge\nInclude more.conf\n", 1)
    assert finding("Include more.conf\nPMIxAuth=munge\n", 0) == ""
    assert "absent.conf, which is missing" in finding("include absent.conf\n", 1)
    assert "includes itself" in finding("Include mpi.conf\n", 1)
    assert "unknown keys: PMIxTimeout 9" in finding("PMIxTimeout 9\n", 0)
    for pair in ("PMIxTimeout=10m", "PMIxDebug=yes", "PMIxDirectConn=off") if cluster.stock_plugin() else ():
        assert f"{pair}, and would stop the daemons" in finding(f"{pair}\n", 1)
    assert "PMIxSilenceTimeout=10m" in finding("PMIxTreeWidth=4 PMIxSilenceTimeout=10m\n", 1)
    assert list(trouble(doctor(cluster, exit_code=1)["host"])) == ["companion", "mpi.conf"]

    # Only n2's copy is at fault.
    cluster.root("cp /run/cluster/mpi.conf bad.conf; echo >/run/cluster/mpi.conf")
    with mounted(cluster, "n2", "--bind bad.conf /run/cluster/mpi.conf"):
        report = doctor(cluster, exit_code=1)
    assert ["mpi.conf" in trouble(report["nodes"][name]) for name in cluster.hosts] == [False, True]


def test_doctor_checks_its_own_node_without_the_daemons(clusters):
    cluster = clusters(private=True, nodes=1)
    cluster.process("slurmctld", "head").signal(signal.SIGSTOP)  # A question to it would fail a check.
    report = doctor(cluster, "--local", host="n1")
    assert [each["check"] for each in report["host"]] == FILE_CHECKS + ["srun"]
    assert (set(trouble(report["host"])) - {"stacks"}, report["nodes"], report["result"]) == (set(), {}, [])
    cluster.run(f"env -i {Cluster.PREFIX}/bin/pmix-custom doctor --local", host="n1").ok()
    for damage, check, words in ((f"--bind /dev/null {cluster.agents_libpmix()}", "agent", "libpmix"),
                                 (f"-t tmpfs tmpfs {PLUGINS}", "plugin", "no mpi_pmix_custom.so"),
                                 ("-t tmpfs -o ro tmpfs /tmp", "directories", "/tmp is read-only"),
                                 (f"-t tmpfs -o nr_inodes=1 tmpfs {Cluster.SPOOL}", "directories", "spool is full")):
        with mounted(cluster, "n1", damage):
            assert words in trouble(doctor(cluster, "--local", 1, host="n1")["host"])[check]


@pytest.mark.any_system
@pytest.mark.slow  # slurmd takes 20 s to give up
def test_doctor_finds_a_slurmd_older_than_the_installation(clusters):
    cluster = clusters(private=True, nodes=2)
    with hidden(cluster, "n2", PLUGINS):
        cluster.process("slurmd", "n2").signal(signal.SIGTERM)
        cluster.await_gone("slurmd", "n2")
        cluster.root("slurmd >/dev/null 2>&1", "n2")
        wait_until(lambda: "slurmd started" in cluster.log("n2"), "slurmd")
    found = trouble(doctor(cluster, exit_code=1)["result"])["step"]
    assert "n2" in found and "scontrol reconfigure" in found


@pytest.mark.any_system
@pytest.mark.parametrize("other, outcome, exit_code", [("9.9.9", "warning", 0), ("0.3.0", "failed", 1)])
def test_doctor_fails_only_a_release_that_cannot_take_part(cluster, other, outcome, exit_code):
    ours = cluster.run("pmix-custom --version").ok().stdout.split()[1]
    tool = f"{Cluster.PREFIX}/bin/pmix-custom"
    cluster.root(f"cp {tool} tool; sed 's/r {ours}/r {other}/' {cluster.KEEPER_PATH} >keeper; chmod +x keeper")
    with mounted(cluster, "n2", f"--bind keeper {cluster.KEEPER_PATH}"):
        found = trouble(doctor(cluster, "--local", exit_code, host="n2")["host"])
    assert found["agent"].startswith(f"{outcome}: {cluster.KEEPER_PATH} is release {other}")

    cluster.write("other", f"#!/bin/sh\n{Cluster.SHARED}/tool \"$@\" | sed -u 's/={ours}$/={other}/'\n")
    with mounted(cluster, "n2", f"--bind other {tool}"):
        found = trouble(doctor(cluster, "-w n1,n2", exit_code)["nodes"]["n2"])
    assert found["release"].startswith(f"{outcome}: {other} there")


@pytest.mark.any_system
def test_doctor_warns_of_an_agent_that_users_can_replace(clusters):
    cluster = clusters(private=True, nodes=1)
    cluster.root(f"chown mpiuser {LIBEXEC}")
    assert f"others can change {LIBEXEC} " in trouble(doctor(cluster)["nodes"]["n1"])["agent"]


@pytest.mark.any_system
def test_doctor_finds_a_firewall_between_nodes(clusters):
    cluster = clusters(private=True, nodes=2, mpi_conf="PMIxPortRange=21000-21099\n")
    for host in cluster.hosts:
        cluster.firewall(host, incoming="tcp dport 21000-21099 reject with tcp reset")
    report = doctor(cluster, "--timeout 5", 1)
    assert re.search("pmix_custom: .*n[12]", trouble(report["result"])["step"])
    assert report["nodes"]["n1"][-1]["outcome"] == "skipped"
    doctor(cluster, env={"SLURM_PMIX_TRANSPORT": "relay"})


def test_killed_tool_leaves_no_job(cluster):
    bench = cluster.start(f"exec {BENCH} --runs 1000")
    bench.await_output("run 1 of")
    cluster.process_of(bench).signal(signal.SIGKILL)
    cluster.await_idle()


# bench

def test_bench(clusters):
    cluster = clusters(private=True, nodes=2, slurm_conf="TreeWidth=2")
    command = cluster.run(f"{BENCH} --json --runs 2 --bytes 1000 -N2 -n4")
    assert command.returncode == 0, command
    assert command.stderr == "".join(f"pmix-custom: {text}\n" for text in ("warming up", "run 1 of 2", "run 2 of 2"))
    report = json.loads(command.stdout)
    assert [report[key] for key in ("nodes", "ranks", "runs", "bytes_per_rank")] == [2, 4, 2, 1000]
    assert list(report["measures"]) == MEASURES
    assert bool(report["stock"]) == bool(cluster.stock_plugin()) == all("repeated" in note for note in report["notes"])
    for name in MEASURES[1:]:
        measure = report["measures"][name]
        for side in ("ours", "stock") if report["stock"] else ("ours",):
            assert len(measure[side]["samples_ms"]) == 2
            assert 0 < measure[side]["median_ms"] == pytest.approx(statistics.median(measure[side]["samples_ms"]))
        if report["stock"]:
            assert measure["ratio"] == pytest.approx(measure["ours"]["median_ms"] / measure["stock"]["median_ms"])
    next_job = int(cluster.run("srun --mpi=none -n1 printenv SLURM_JOB_ID").ok().stdout)
    assert next_job == 3, "asking whether the job can be allocated takes one id, and all timed steps share another"


def test_bench_says_when_stock_has_no_barrier(cluster):
    if not cluster.stock_plugin():
        pytest.skip("Slurm's own PMIx plugin is not installed")
    command = cluster.salloc("-N3", f"{BENCH} --runs 1")
    assert command.returncode == 0 and command.stdout.startswith("3 ranks on 3 nodes"), command
    assert re.findall(r"^  (\w+) +-?\d", command.stdout, re.MULTILINE) == MEASURES
    assert re.findall(r"^  (\w+) .* -$", command.stdout, re.MULTILINE)[-2:] == ["first_fence", "barrier"]
    assert re.search(r"TreeWidth \(\d+\) exceeds the node count", command.stdout)


@pytest.mark.any_system
@pytest.mark.parametrize("failing, samples, note", [("3", 2, "A run was repeated"), ("3|4", 0, "no comparison")])
def test_bench_outlives_failures_of_stock(cluster, failing, samples, note):
    # This srun has our plugin under stock's name too, and fails that name's chosen steps.
    cluster.write("srun", f"""#!/bin/bash
        [[ $1 != --mpi=list ]] || exec printf '\\t%s\\n' pmix pmix_custom
        if [[ " $* " == *" --mpi=pmix "* ]]; then
            echo >>steps
            case $(wc -l <steps) in {failing}) echo "out of luck" >&2; exit 1 ;; esac
        fi
        exec {REAL_SRUN} "${{@/%--mpi=pmix/--mpi=pmix_custom}}"
        """)
    command = cluster.run(f"PATH=$PWD:$PATH {BENCH} --json --runs 2")
    report = json.loads(command.stdout)
    collect = report["measures"]["collect"]
    assert (command.returncode, len(collect["ours"]["samples_ms"])) == (0, 2)
    assert len(collect["stock"]["samples_ms"] if report["stock"] else []) == samples
    assert note in report["notes"][0] and "out of luck" in report["notes"][0]


@pytest.mark.any_system
def test_bench_reports_a_failed_step(cluster):
    command = cluster.run("pmix-custom bench --json", env={"SLURM_PMIX_TMPDIR": "/absent"})
    assert command.returncode == 1 and "/absent" in json.loads(command.stdout)["errors"][0], command
