"""A user's machine: it has Node, Python and their installers, but no Rust and no registry."""

import shutil
import sys
from pathlib import Path

from support.processes import INSTALLED, Sandbox

SYSTEM_PROGRAMS = ("cat", "gzip", "node", "npm", "npx", "sh", "sha256sum", "sleep", "tar")


class Machine(Sandbox):
    def __post_init__(self) -> None:
        super().__post_init__()
        programs = {name: Path(shutil.which(name) or name) for name in SYSTEM_PROGRAMS}
        programs |= {name: INSTALLED / "installers/bin" / name for name in ("pipx", "uv", "uvx")}
        programs["python3"] = Path(sys.executable).resolve()
        (self.home / "bin").mkdir()
        for name, path in programs.items():
            (self.home / "bin" / name).symlink_to(path.resolve(strict=True))

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": f"{self.home}/.local/bin:{self.home}/bin",
            # A package of our name on a registry would be a stranger's.
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(INSTALLED / "installers/wheels"),
            "UV_OFFLINE": "1",
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
            # The caches are moved, so that toolspan cannot know them by their usual paths.
            "PIPX_HOME": str(self.home / "pipx"),
            "UV_CACHE_DIR": str(self.home / "moved/uv"),
            "npm_config_cache": str(self.home / "moved/npm"),
        }
