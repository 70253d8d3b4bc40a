"""Packs the npm packages: `toolspan`, which is a launcher, and the one with a target's binary.

`toolspan` has every target's package as an optional dependency, and npm installs the one whose `os`
and `cpu` fit. So no script runs at install time, and nothing else is downloaded.
"""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from project import Project
from targets import TARGETS, Target
from tools import PACKAGING, program


def pack_launcher(project: Project, out: Path) -> None:
    manifest = {
        "name": "toolspan",
        "description": project.description,
        "keywords": project.keywords,
        "bin": {"toolspan": "launcher.cjs"},
        "engines": {"node": ">=20"},
        "optionalDependencies": {_name(target): project.version for target in TARGETS},
    }
    files = {"launcher.cjs": PACKAGING / "launcher.cjs", "README.md": project.readme}
    _pack(project, manifest, files, out)


def pack_binary(project: Project, target: Target, binary: Path, out: Path) -> None:
    manifest = {
        "name": _name(target),
        "description": f"The toolspan binary for {target.triple}",
        "os": [target.os],
        "cpu": [target.cpu],
        **({"libc": ["glibc"]} if target.os == "linux" else {}),
        # Yarn would otherwise keep the binary in a zip file, from which it cannot be run.
        "preferUnplugged": True,
    }
    _pack(project, manifest, {f"bin/{binary.name}": binary}, out)


def _name(target: Target) -> str:
    return f"@toolspan/{target.os}-{target.cpu}"


def _pack(
    project: Project, manifest: Mapping[str, object], files: Mapping[str, Path], out: Path
) -> None:
    manifest = {**manifest, "version": project.version, "license": project.license}
    files = {**files, **{path.name: path for path in project.license_files}}
    with TemporaryDirectory() as folder:
        package = Path(folder)
        (package / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        for name, source in files.items():
            (package / name).parent.mkdir(exist_ok=True)
            shutil.copy(source, package / name)
        pack = [program("npm"), "pack", "--offline", "--loglevel=error"]
        subprocess.check_output([*pack, f"--pack-destination={out}"], cwd=package)
