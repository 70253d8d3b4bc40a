"""Packs the binary with its manual and completions, for people who use no package manager."""

import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from project import Project
from targets import Target

# Each file has the name that its shell looks for.
COMPLETIONS = {
    "bash": "toolspan.bash",
    "elvish": "toolspan.elv",
    "fish": "toolspan.fish",
    "powershell": "_toolspan.ps1",
    "zsh": "_toolspan",
}


def pack(project: Project, target: Target, binary: Path, out: Path) -> None:
    name = f"toolspan-{project.version}-{target.triple}"
    with TemporaryDirectory() as parent:
        folder = Path(parent, name)
        (folder / "completions").mkdir(parents=True)
        for file in [binary, project.readme, *project.license_files]:
            shutil.copy(file, folder)
        for shell, file_name in COMPLETIONS.items():
            script = subprocess.check_output([binary, "completions", shell])
            (folder / "completions" / file_name).write_bytes(script)
        subprocess.check_call([binary, "man", "--out", folder / "man"])
        if target.os == "win32":
            shutil.make_archive(str(out / name), "zip", parent, name)
        else:
            with tarfile.open(out / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
                archive.add(folder, name, filter=_without_builders_settings)


def _without_builders_settings(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """When root unpacks an archive, the files keep the owner and mode that it gives them."""
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
