"""Installs the pinned build tools under target/packaging."""

import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

from targets import Target

PACKAGING = Path(__file__).resolve().parent
CHECKOUT = PACKAGING.parent


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise SystemExit(f"Building the packages needs {name} on the PATH.")
    return path


def installed(name: str, pins: str, install: Callable[[Path], object]) -> Path:
    """Returns the tool's folder, which `install` fills anew whenever `pins` has changed."""
    folder = CHECKOUT / "target/packaging" / name
    done = folder / "pins.done"
    if not done.exists() or done.read_text() != pins:
        print(f"Installing {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        # This is written last, so that a broken install is retried.
        done.write_text(pins)
    return folder


def maturin(target: Target) -> Path:
    requirements = PACKAGING / "requirements.txt"
    scripts = "Scripts" if target.os == "win32" else "bin"

    def install(folder: Path) -> None:
        venv.create(folder, with_pip=True)
        pip = [str(folder / scripts / target.executable("pip")), "--disable-pip-version-check"]
        subprocess.check_call([*pip, "install", "--quiet", "--requirement", str(requirements)])

    folder = installed("maturin", requirements.read_text(), install)
    return folder / scripts / target.executable("maturin")
