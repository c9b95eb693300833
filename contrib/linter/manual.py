"""Checks that every link to a page or a heading leads somewhere, and that the manual stays short."""

import re
from collections.abc import Iterator
from pathlib import Path

from .tools import CHECKOUT, Verdict

# In the pages for users and administrators. Reference belongs in doc/man, and figures in doc/performance.md.
MOST_WORDS = 10_000


def anchors(page: Path) -> set[str]:
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def targets(file: Path, line: str) -> Iterator[tuple[Path, str]]:
    """A page's links start at its own folder. A page that any file merely names starts at the checkout."""
    if file.suffix == ".md":
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", line):
            yield (file.parent / path if path else file), anchor
    for path, anchor in re.findall(r"(?<![\w/])(doc/[\w/.-]+\.(?:md|\d))\b#?([\w-]*)", line):
        yield CHECKOUT / path, anchor


def check_links(files: list[Path]) -> Verdict:
    complaints = []
    for file in files:
        for number, line in enumerate((CHECKOUT / file).read_text(errors="replace").splitlines(), 1):
            for page, anchor in targets(CHECKOUT / file, line):
                if not page.exists():
                    complaints.append(f"{file}:{number}: there is no {page.name}\n")
                elif anchor and anchor not in anchors(page):
                    complaints.append(f"{file}:{number}: {page.name} has no heading for #{anchor}\n")
    return Verdict(not complaints, "".join(complaints))


def check_length() -> Verdict:
    pages = [CHECKOUT / "README.md", *(CHECKOUT / "doc").glob("*.md")]
    words = sum(len(page.read_text().split()) for page in pages if page.name != "performance.md")
    return Verdict(words <= MOST_WORDS, f"the manual has {words} words, and may have {MOST_WORDS}\n")
