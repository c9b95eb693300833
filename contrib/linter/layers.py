"""Checks that each folder of src/ includes only its own headers and those of the layers that come before it."""

import re
from pathlib import Path

from .tools import CHECKOUT, Verdict

# The folders of one entry know nothing of each other.
LAYERS = ["base", "job", "io", "protocol", "transport", "peer", "collective launch", "node coordinator srun",
          "pmi pmix clients", "agent cli exec sampler"]
HEIGHT = {folder: height for height, folders in enumerate(LAYERS) for folder in folders.split()}


def complaints_about(file: Path) -> list[str]:
    own = file.parts[1]
    if own not in HEIGHT:
        return [f"{file}: src/{own} is in no layer; add it to contrib/linter/layers.py\n"]
    complaints = []
    for number, line in enumerate((CHECKOUT / file).read_text().splitlines(), 1):
        if re.match(r"#\s*include\s*<slurm/", line):
            complaints.append(f"{file}:{number}: only plugins/ may include Slurm's headers\n")
        used = re.match(r'#\s*include\s*"([^/"]+)/', line)
        if used and used[1] != own and HEIGHT.get(used[1], len(LAYERS)) >= HEIGHT[own]:
            complaints.append(f"{file}:{number}: src/{own} may not use {used[1]}/, which is not a lower layer\n")
    return complaints


def check_layers(files: list[Path]) -> Verdict:
    complaints = [complaint for file in files if file.parts[0] == "src" for complaint in complaints_about(file)]
    return Verdict(not complaints, "".join(complaints))
