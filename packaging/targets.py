"""The platforms that have packages."""

import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    triple: str
    # Node's `process.platform` and `process.arch`
    os: str
    cpu: str

    def executable(self, name: str) -> str:
        return f"{name}.exe" if self.os == "win32" else name


TARGETS = (
    Target("x86_64-unknown-linux-gnu", "linux", "x64"),
    Target("aarch64-unknown-linux-gnu", "linux", "arm64"),
    Target("x86_64-apple-darwin", "darwin", "x64"),
    Target("aarch64-apple-darwin", "darwin", "arm64"),
    Target("x86_64-pc-windows-msvc", "win32", "x64"),
)


def this_machine() -> Target:
    triple = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    for target in TARGETS:
        if target.triple == triple:
            return target
    raise SystemExit(f"There are no packages for {triple}. `cargo install` may still work.")
