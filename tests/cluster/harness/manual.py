"""The manual's own words, for tests that hold it to them."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]


def page(name: str) -> str:
    """A file in doc/. A manual page comes without its escapes."""
    return re.sub(r"\\f[BIR]", "", (CHECKOUT / "doc" / name).read_text()).replace("\\-", "-")


def commands(name: str, heading: str) -> list[str]:
    """The blocks of shell commands from a heading to the next."""
    section = page(name).partition(f"# {heading}\n")[2].partition("\n##")[0]
    blocks = re.findall(r"^```sh\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"{name} has no commands under {heading}"
    return blocks
