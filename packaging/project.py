"""What every package says about toolspan. Cargo.toml is the only source of it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Project:
    version: str
    description: str
    keywords: list[str]
    license: str
    license_files: list[Path]
    readme: Path


def read_project(source: Path) -> Project:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=source))["packages"]
    [crate] = (package for package in packages if package["name"] == "toolspan")
    return Project(
        version=crate["version"],
        description=crate["description"],
        keywords=crate["keywords"],
        license=crate["license"],
        license_files=sorted(source.glob("LICENSE-*")),
        readme=source / crate["readme"],
    )
