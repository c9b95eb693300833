"""Runs clang-tidy on many files at the price of few.

Most of its time goes into the standard library's headers, once for each translation unit. So many C++ files are
included into one unit. Files whose private names clash with another's wait for the next unit.
"""
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .tools import CHECKOUT, Verdict, run, shell

FILES_PER_UNIT = 64
ENTRY_POINTS = ("main", "LLVMFuzzerTestOneInput")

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


def family(file: Path) -> Path:
    """Files of one family may share a unit. Every plugin defines the same names."""
    if file.suffix == ".c":
        return file
    return file.parent if file.parts[0] == "plugins" else Path()


def batches(files: Iterable[Path]) -> list[list[Path]]:
    """The largest first, so that the last one doesn't run alone."""
    groups: dict[Path, list[Path]] = {}
    for file in files:
        groups.setdefault(family(file), []).append(file)
    pieces = (group[at:at + FILES_PER_UNIT] for group in groups.values() for at in range(0, len(group), FILES_PER_UNIT))
    return sorted(pieces, key=len, reverse=True)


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
        verdicts = []
        while files:
            files, verdict = self._check_some(files)
            verdicts.append(verdict)
        return Verdict(all(each.ok for each in verdicts), "".join(each.output for each in verdicts if not each.ok))

    def _check_some(self, files: list[Path]) -> tuple[list[Path], Verdict]:
        """Checks as many files as compile together, and returns the others."""
        together = list(files)
        with tempfile.TemporaryDirectory() as directory:
            # With this name, clang's static analyser treats the included files as it would the main one.
            unit = Path(directory) / "UnifiedSource.cpp"
            while True:
                unit.write_text(unit_text(together))
                verdict = self._tidy(unit, ["-std=c++20", "-Wno-return-type", "-ferror-limit=0"])
                blamed = re.findall(r"^(\S+):\d+:\d+: error: .*\[clang-diagnostic-error", verdict.output, re.MULTILINE)
                if not blamed or len(together) == 1:
                    return [file for file in files if file not in together], verdict
                innocent = [file for file in together if str(CHECKOUT / file) not in blamed]
                together = innocent if 0 < len(innocent) < len(together) else together[:len(together) // 2]

    def _tidy(self, unit: Path, language: list[str]) -> Verdict:
        ours = f"^{re.escape(str(CHECKOUT))}/(src|plugins|tests|contrib)/"
        return run("clang-tidy", "--quiet", "--config-file=.clang-tidy", f"--header-filter={ours}", unit,
                   "--", *language, *self.flags)
