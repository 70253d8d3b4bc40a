"""The packages under test."""

import os
from fnmatch import fnmatch
from pathlib import Path

FOLDER = Path(os.environ["PACKAGES"])
# The folder may also hold the packages of earlier versions.
NAMES = (FOLDER / "SHA256SUMS").read_text().split()[1::2]


def _only(pattern: str) -> str:
    [name] = (name for name in NAMES if fnmatch(name, pattern))
    return str(FOLDER / name)


WHEEL = _only("*.whl")
NPM_LAUNCHER = _only("toolspan-[0-9]*.tgz")
NPM_BINARY = _only("toolspan-linux-*.tgz")
ARCHIVE = _only("*.tar.gz")
