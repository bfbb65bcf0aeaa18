"""Run the suite at one end of what rarefy supports: `python tools/check_versions.py END ARGS`.

`oldest` is the oldest Python with the lower bound of every dependency in pyproject.toml. `newest`
is conda-forge's newest Python with the newest packages. ARGS go to pytest. The environments are
built with micromamba and kept under RAREFY_ENVIRONMENTS, by default .environments.
"""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FEATURES = [name for extra in EXTRAS.keys() - {"all", "bench", "dev"} for name in EXTRAS[extra]]


def install(folder, oldest):
    python, pins = folder / "bin" / "python", folder / "pins.txt"
    if not python.exists():
        version = PROJECT["requires-python"].replace(">", "") if oldest else ""
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        subprocess.run([*create, f"python{version}", "uv"], check=True)
    needed = PROJECT["dependencies"]
    bounds = re.findall(r"([\w-]+)(?:\[.*])?>=([\d.]+)", "\n".join(needed + FEATURES))
    pins.write_text("".join(f"{name}=={bound}\n" for name, bound in bounds if oldest))
    pip = [folder / "bin" / "uv", "pip", "install", "-q", "-p", python, "-c", pins]
    subprocess.run([*pip, "-e", ROOT, *(FEATURES if oldest else [])], check=True)
    # A package may have no wheel for a new Python, or need a later release of a pinned one.
    # The tests that use it are then skipped.
    for name in sorted({*FEATURES, *EXTRAS["dev"]}):
        if subprocess.run([*pip, "--no-build", *needed, name]).returncode:
            print(f"Going on without {name}", flush=True)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("end", choices=["oldest", "newest"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    folder = Path(os.environ.get("RAREFY_ENVIRONMENTS", ROOT / ".environments"), options.end)
    python = install(folder.resolve(), options.end == "oldest")
    return subprocess.run([python, "-m", "pytest", *options.arguments], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
