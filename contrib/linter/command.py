"""The command line: sorts files by language, and runs each language's tools in parallel."""
import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .alone import check_alone, groups
from .layers import check_layers
from .manual import check_length, check_links
from .tidy import QUICK_ANALYSIS, Tidy, families, preprocessor_flags
from .tools import CHECKOUT, Verdict, run, shell

LANGUAGES = {".c": "c", ".cpp": "c", ".h": "c", ".py": "python", ".sh": "shell", ".bash": "shell"}
COLUMNS = 120

Check = tuple[str, Callable[[], Verdict]]


def language(file: Path) -> str | None:
    if file.suffix:
        return LANGUAGES.get(file.suffix)
    with open(CHECKOUT / file, errors="replace") as text:
        first_line = text.readline()
    if first_line.startswith("#!") and "python" in first_line:
        return "python"
    return "shell" if first_line.startswith(("#!/bin/sh", "#!/bin/bash", "# shellcheck")) else None


def line_lengths(files: list[Path]) -> Verdict:
    complaints = [f"{file}:{number}: longer than {COLUMNS} columns\n" for file in files
                  for number, line in enumerate((CHECKOUT / file).read_text().splitlines(), 1) if len(line) > COLUMNS]
    return Verdict(not complaints, "".join(complaints))


def tidy_checks(files: list[Path], flags: list[str], deep: bool) -> Iterator[Check]:
    # A C header is checked as part of the programs that include it.
    units = [file for file in files if file.suffix != ".h" or file.parent.name != "programs"]
    tidy = Tidy(flags + ([] if deep else QUICK_ANALYSIS))
    for family in families(units):
        name = f"clang-tidy {family[0]}" + (f" to {family[-1]}" if family[1:] else "")
        yield name, partial(tidy.check, family)


def alone_checks(files: list[Path], flags: list[str]) -> Iterator[Check]:
    for shared, group in groups(files):
        name = f"{len(group)} alone" + (f", of those that include {shared}" if shared else "")
        yield name, partial(check_alone, flags, shared, group)


def quick_checks(c_files: list[Path], scripts: list[Path], python_files: list[Path]) -> Iterator[Check]:
    if c_files:
        yield "clang-format", partial(run, "clang-format", "--dry-run", "--Werror", *c_files)
        yield "layers", partial(check_layers, c_files)
    if scripts:
        yield "shellcheck", partial(run, "shellcheck", *scripts)
        yield "line lengths", partial(line_lengths, scripts)
    if python_files:
        yield "flake8", partial(run, sys.executable, "-m", "flake8", *python_files)
    if annotated := [file for file in python_files if file.parts[0] != "tests"]:
        yield "mypy", partial(run, sys.executable, "-m", "mypy", *annotated)


def perform(check: Check) -> bool:
    name, work = check
    start = time.monotonic()
    verdict = work()
    outcome = "ok" if verdict.ok else f"{verdict.output}FAILED"
    print(f"{outcome}: {name} ({time.monotonic() - start:.0f} s)\n", end="", flush=True)
    return verdict.ok


def main() -> int:
    parser = argparse.ArgumentParser(prog="contrib/lint", description=(
        "Runs clang-format and clang-tidy on C and C++, shellcheck on shell, and flake8 and mypy on Python. Checks the "
        "order of the layers, that each of the product's files compiles alone, and the manual's links and length. "
        "Missing Debian packages are installed first, which needs root. $JOBS limits the parallelism."))
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders (default: all that git would add)")
    parser.add_argument("--quick", action="store_true", help="leave out clang-tidy and the compiler")
    parser.add_argument("--deep", action="store_true", help="give clang's static analyser its full time")
    options = parser.parse_args()
    for path in options.paths:
        if not (Path(path).exists() and Path(path).resolve().is_relative_to(CHECKOUT)):
            parser.error(f"{path} is not in the checkout")

    try:
        shell("contrib/install-packages git lint" + ("" if options.quick else " build fabrics cluster test"))
        listed = subprocess.check_output(
            ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--",
             *map(os.path.realpath, options.paths)], cwd=CHECKOUT, text=True).split("\0")
        files = sorted({Path(name) for name in listed if (CHECKOUT / name).is_file()})
        c_files, scripts, python_files = ([file for file in files if language(file) == wanted]
                                          for wanted in ("c", "shell", "python"))
        checks: list[Check] = []
        if c_files and not options.quick:
            flags = preprocessor_flags()
            checks += [*tidy_checks(c_files, flags, options.deep), *alone_checks(c_files, flags)]
        checks += quick_checks(c_files, scripts, python_files)
        if files:
            checks += [("links", partial(check_links, files)), ("the manual's length", check_length)]
    except subprocess.CalledProcessError:
        return 1  # it has said why
    if not checks:
        parser.error("there is nothing to check in that")
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        return 0 if all(list(pool.map(perform, checks))) else 1
