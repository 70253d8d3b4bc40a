#!/usr/bin/env python3
"""Builds the wheel, the npm packages and the archive for this machine's platform.

maturin compiles the binary, once. The other packages take it out of the wheel.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import archive
import glibc
import npm
import tools
from project import read_project
from targets import Target, this_machine


def build_wheel(source: Path, target: Target, profile: str, out: Path) -> Path:
    command = [str(tools.maturin(target)), "build", "--locked", f"--profile={profile}"]
    command += [f"--target-dir={tools.CHECKOUT / 'target'}", f"--out={out}"]
    environment = dict(os.environ)
    if target.os == "linux":
        sysroot = glibc.sysroot(target)
        environment["HOST_CFLAGS"] = sysroot.c_flags
        command += [f"--compatibility={glibc.MANYLINUX}", "--auditwheel=check"]
        # These flags reach only the last crate, so the others need not be compiled again.
        command += ["--", *sysroot.rustc_flags]
    subprocess.check_call(command, cwd=source, env=environment)
    [wheel] = out.glob("*.whl")
    return wheel


def extract_binary(wheel: Path, target: Target, folder: Path) -> Path:
    binary = folder / target.executable("toolspan")
    with ZipFile(wheel) as members:
        [member] = (name for name in members.namelist() if name.endswith(f"/{binary.name}"))
        binary.write_bytes(members.read(member))
    binary.chmod(0o755)
    return binary


def write_checksums(folder: Path) -> None:
    files = sorted(folder.iterdir())
    lines = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    (folder / "SHA256SUMS").write_text("".join(lines), newline="\n")


def build(source: Path, profile: str, out: Path) -> None:
    # A missing program is reported before the long compile, and not after it.
    tools.program("rustc")
    tools.program("npm")
    target = this_machine()
    project = read_project(source)
    with TemporaryDirectory() as scratch:
        # Nothing reaches `out` unless every package is built and checked.
        packages = Path(scratch, "packages")
        wheel = build_wheel(source, target, profile, packages)
        binary = extract_binary(wheel, target, Path(scratch))
        if target.os == "linux":
            glibc.check(binary, wheel, target)
        npm.pack_launcher(project, packages)
        npm.pack_binary(project, target, binary, packages)
        archive.pack(project, target, binary, packages)
        write_checksums(packages)
        out.mkdir(parents=True, exist_ok=True)
        for file in sorted(packages.iterdir()):
            print(shutil.copy(file, out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="dist", help="Cargo's profile (default: dist)")
    parser.add_argument(
        "--out",
        type=Path,
        default=tools.CHECKOUT / "target/packages",
        help="the folder to write to (default: target/packages)",
    )
    parser.add_argument(
        "--source",
        type=Path,
        default=tools.CHECKOUT,
        help="the folder of toolspan's Cargo.toml (default: this checkout)",
    )
    options = parser.parse_args()
    try:
        build(options.source.resolve(), options.profile, options.out)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"{error.cmd[0]} failed with status {error.returncode}.") from None


if __name__ == "__main__":
    main()
