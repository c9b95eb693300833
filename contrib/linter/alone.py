"""Checks that each source file and header of the product compiles alone, which the build's joined units don't show.

A source file that includes its own header first proves that header too. Parsing the same headers for every file would
take most of the time, so files that all reach one header share a precompiled copy of it. That hides no missing
include, since each of them gets that header anyway.
"""
import functools
import re
import tempfile
from pathlib import Path

from .tools import CHECKOUT, Verdict, run

# The benchmarks are among them, since only `make check` builds those.
FOLDERS = ("src", "plugins", "tests/scale", "contrib/p2p")

# Precompiling a header costs about as much as it saves in this many files.
FEWEST_SHARERS = 5


@functools.cache
def included_by(file: Path) -> list[Path]:
    """The project's headers that a file names, in order."""
    names = re.findall(r'^#include "(.+)"', (CHECKOUT / file).read_text(), re.MULTILINE)
    places = ([folder / name for folder in (file.parent, Path("src"), Path())] for name in names)
    return [found for place in places if (found := next((path for path in place if (CHECKOUT / path).exists()), None))]


@functools.cache
def reached_from(file: Path) -> frozenset[Path]:
    return frozenset(included_by(file)).union(*map(reached_from, included_by(file)))


def own_header(file: Path) -> Path | None:
    """The header that a source file proves, by including it before anything else."""
    first = re.search(r"^#include .(.+).$", (CHECKOUT / file).read_text(), re.MULTILINE)
    header = file.with_suffix(".h")
    return header if first and included_by(file)[:1] == [header] and Path(first[1]).name == header.name else None


def groups(files: list[Path]) -> list[tuple[Path | None, list[Path]]]:
    """The files to compile, each group with the header that it may have precompiled."""
    files = [file for file in files if any(map(file.is_relative_to, FOLDERS)) and file.suffix != ".c"]
    proved = set(map(own_header, files))
    # A header that a source proves must not see what only the rest of that source includes.
    left = {file: reached_from(own_header(file) or file) for file in files if file not in proved}
    found: list[tuple[Path | None, list[Path]]] = []
    for header in sorted(set[Path]().union(*left.values()), key=lambda header: (-len(reached_from(header)), header)):
        sharers = [file for file, reached in left.items() if header in reached]
        if len(sharers) >= FEWEST_SHARERS:
            found.append((header, sharers))
            left = {file: reached for file, reached in left.items() if file not in sharers}
    return [(None, list(left)), *found] if left else found


def check_alone(flags: list[str], shared: Path | None, files: list[Path]) -> Verdict:
    compiler = ["clang++", "-std=c++20", "-w", *flags]
    with tempfile.TemporaryDirectory() as scratch:
        if shared:
            # Through a stub, because `#pragma once` has no effect in the file that is named to the compiler.
            stub, precompiled = f"{scratch}/shared.h", f"{scratch}/shared.pch"
            Path(stub).write_text(f'#include "{CHECKOUT / shared}"\n')
            made = run(*compiler, "-fpch-instantiate-templates", "-x", "c++-header", stub, "-o", precompiled)
            if not made.ok:
                return made
            compiler += ["-include-pch", precompiled]
        return run(*compiler, "-fsyntax-only", "-x", "c++", *files)
