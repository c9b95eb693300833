"""Checks that each folder of src/ includes only its own headers and those of the layers that come before it."""

import re
from pathlib import Path

from .tools import CHECKOUT, Verdict

# The folders of one entry know nothing of each other. A subfolder that is not listed belongs to its parent.
LAYERS = ["base", "linux", "job", "quirks inspect io", "protocol", "transport", "peer", "collective",
          "node coordinator", "modex inspect/node inspect/srun inspect/sampler", "pmi pmix clients srun",
          "keeper agent cli exec"]
HEIGHT = {folder: height for height, folders in enumerate(LAYERS) for folder in folders.split()}

# All that the program which runs as root may include.
ROOT = Path("src/keeper")
ROOT_MAY_INCLUDE = ("keeper/", "base/", "linux/", "job/ids.h", "protocol/launch.h", "protocol/slurmd_log.h",
                    "protocol/timing.h")


def layer_of(path: Path) -> str:
    """`path` is relative to src/."""
    return next((str(folder) for folder in path.parents if str(folder) in HEIGHT), path.parts[0])


def complaints_about(file: Path) -> list[str]:
    own = layer_of(file.relative_to("src"))
    if own not in HEIGHT:
        return [f"{file}: src/{own} is in no layer; add it to contrib/linter/layers.py\n"]
    complaints = []
    for number, line in enumerate((CHECKOUT / file).read_text().splitlines(), 1):
        if re.match(r"#\s*include\s*<slurm/", line):
            complaints.append(f"{file}:{number}: only plugins/ may include Slurm's headers\n")
        if re.match(r"#\s*include\s*<pmix", line) and own not in ("pmix", "clients"):
            complaints.append(f"{file}:{number}: only src/pmix and src/clients may include libpmix's headers\n")
        header = re.match(r'#\s*include\s*"(.*)"', line)
        if header and file.parent == ROOT and not header[1].startswith(ROOT_MAY_INCLUDE):
            complaints.append(f"{file}:{number}: what runs as root may not include {header[1]}\n")
        used = layer_of(Path(header[1])) if header and "/" in header[1] else own
        if used != own and HEIGHT.get(used, len(LAYERS)) >= HEIGHT[own]:
            complaints.append(f"{file}:{number}: src/{own} may not use {used}/, which is not a lower layer\n")
    return complaints


def check_layers(files: list[Path]) -> Verdict:
    complaints = [complaint for file in files if file.parts[0] == "src" for complaint in complaints_about(file)]
    return Verdict(not complaints, "".join(complaints))
