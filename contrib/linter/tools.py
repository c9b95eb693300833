"""Runs one checking tool."""
import subprocess
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Verdict:
    ok: bool
    output: str


def run(*command: str | Path) -> Verdict:
    done = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace", check=False)
    return Verdict(done.returncode == 0, done.stdout)


def shell(script: str) -> str:
    """Runs bash with the functions of contrib/lib, and returns its output."""
    return subprocess.run(["bash", "-euc", f". contrib/lib/common.sh; . contrib/lib/build.sh; {script}", "lint"],
                          cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=True).stdout
