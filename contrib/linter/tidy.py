"""Runs clang-tidy on many files at the price of few.

Most of its time goes into the standard library's templates, once for each translation unit. So all the C++ files of one
family are included into one unit, and their private names must differ.
"""
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .tools import CHECKOUT, Verdict, run, shell

ENTRY_POINTS = ("main", "LLVMFuzzerTestOneInput", "pmix_custom_transport")

# Every plugin defines the same names. The sampler needs the kernel's tcp.h, which clashes with the C library's.
FAMILIES = [Path(folder) for folder in ("plugins/mpi", "plugins/spank", "src/inspect/sampler", "src", ".")]

# The static analyser gives up on a function after this many states. Its own default, 225,000, takes many times as long.
QUICK_ANALYSIS = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=4000"]

# Asks a configured Makefile for all of its preprocessor flags.
PRINT_FLAGS = r"""
configure_build lint
make -s -C "$build" -f Makefile -f - print-flags <<'MAKE'
print-flags: ; @printf '%s\n' -I$(abs_builddir) -I$(abs_builddir)/src $(DEFS) \
    $(foreach name,$(filter %_CPPFLAGS %_CFLAGS %_CXXFLAGS,$(.VARIABLES)),$($(name)))
MAKE
pkg-config --cflags pmix ompi-c | xargs -n 1
"""


def preprocessor_flags() -> list[str]:
    words = re.sub("(-isystem|-iquote)\n", r"\1", shell(PRINT_FLAGS)).splitlines()
    # Libraries become system headers, which clang-tidy doesn't judge.
    flags = (re.sub("^-I(?=/usr/)", "-isystem", word) for word in words if word.startswith(("-I", "-D", "-i")))
    return [flag for flag in dict.fromkeys(flags) if flag != "-isystem/usr/include"]


def families(files: Iterable[Path]) -> list[list[Path]]:
    """The largest first, so that the last one doesn't run alone. A C file is a family of its own."""
    found: dict[Path, list[Path]] = {}
    for file in files:
        found.setdefault(file if file.suffix == ".c" else next(filter(file.is_relative_to, FAMILIES)), []).append(file)
    return sorted(found.values(), key=len, reverse=True)


def unit_text(files: list[Path]) -> str:
    """Each file's entry point gets a name of its own."""
    return "".join(
        "".join(f"#undef {name}\n#define {name} {name}_{number}  // NOLINT\n" for name in ENTRY_POINTS if number)
        + f'#include "{CHECKOUT / file}"  // NOLINT\n' for number, file in enumerate(files))


@dataclass(frozen=True)
class Tidy:
    flags: list[str]

    def check(self, files: list[Path]) -> Verdict:
        if files[0].suffix == ".c":
            return self._tidy(files[0], ["-std=gnu17", "-D_GNU_SOURCE"])
        with tempfile.TemporaryDirectory() as directory:
            # With this name, clang's static analyser treats the included files as it would the main one.
            unit = Path(directory) / "UnifiedSource.cpp"
            unit.write_text(unit_text(files))
            return self._tidy(unit, ["-std=c++20", "-Wno-return-type"])

    def _tidy(self, unit: Path, language: list[str]) -> Verdict:
        ours = f"^{re.escape(str(CHECKOUT))}/(src|plugins|tests|contrib)/"
        return run("clang-tidy", "--quiet", "--config-file=.clang-tidy", f"--header-filter={ours}", unit,
                   "--", *language, *self.flags)
