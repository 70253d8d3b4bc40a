#!/usr/bin/env python3
"""Makes the Linux binary run on an old glibc, and checks that it will.

A binary needs the symbol versions of the glibc that it was linked against. So the machine's own
compiler is pointed at conda-forge's copy of an old one. Run as a program, this prints the flags for
C code. Other builds that use the same flags share their compiled crates with the packages.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from targets import Target, this_machine
from tools import installed, program

VERSION = (2, 28)
RELEASE = ".".join(map(str, VERSION))
MANYLINUX = f"manylinux_{VERSION[0]}_{VERSION[1]}"


@dataclass(frozen=True)
class Sysroot:
    root: Path
    # The machine's own libgcc_s may need a newer glibc, so conda-forge's is used.
    libgcc: Path

    @property
    def c_flags(self) -> str:
        return f"--sysroot={self.root}"

    @property
    def rustc_flags(self) -> list[str]:
        # Debian's compiler looks in its own folders before it looks in a sysroot.
        libraries = self.root / "usr/lib64"
        flags = [f"--sysroot={self.root}", f"-B{libraries}", f"-L{libraries}", f"-L{self.libgcc}"]
        return [f"-Clink-arg={flag}" for flag in flags]


def sysroot(target: Target) -> Sysroot:
    platform = {"x64": "linux-64", "arm64": "linux-aarch64"}[target.cpu]
    pins = [f"sysroot_{platform}={RELEASE}", f"kernel-headers_{platform}=4.18.0", "libgcc=13.3.0"]

    def install(folder: Path) -> None:
        create = [program("micromamba"), "create", "--quiet", "--yes", "--no-deps"]
        channel = ["--override-channels", "--channel=conda-forge"]
        subprocess.check_output([*create, f"--prefix={folder}", *channel, *pins])

    folder = installed("glibc", " ".join(pins), install)
    [root] = folder.glob("*-conda-linux-gnu/sysroot")
    return Sysroot(root, folder / "lib")


def check(binary: Path, wheel: Path, target: Target) -> None:
    """Exits if the binary needs a newer glibc, or if the wheel's tag says otherwise."""
    listing = subprocess.check_output([program("readelf"), "--version-info", binary], text=True)
    needed = set(re.findall(r"Name: GLIBC_(\S+)", listing))
    if not needed:
        raise SystemExit(f"readelf lists no glibc versions for {binary}.")
    if too_new := sorted(filter(_is_too_new, needed)):
        raise SystemExit(f"The binary needs more than glibc {RELEASE} has: {', '.join(too_new)}.")
    tag = f"py3-none-{MANYLINUX}_{target.triple.partition('-')[0]}"
    if not wheel.stem.endswith(f"-{tag}"):
        raise SystemExit(f"{wheel.name} should have the tag {tag}.")


def _is_too_new(version: str) -> bool:
    """Versions with a name, such as ABI_DT_RELR, are all recent or private."""
    parts = version.split(".")
    return not all(map(str.isdigit, parts)) or tuple(map(int, parts)) > VERSION


if __name__ == "__main__":
    print(sysroot(this_machine()).c_flags)
