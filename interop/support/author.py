"""Runs toolspan's own client, whose exit status is part of what is checked."""

import subprocess
from collections.abc import Sequence

from support.processes import PATIENCE, Sandbox


def finish(sandbox: Sandbox, command: Sequence[str], status: int | None = 0) -> tuple[int, str]:
    """Gives the exit status, which must be `status` if that is set, and stdout with stderr."""
    done = subprocess.run(
        command,
        cwd=sandbox.home,
        env=sandbox.environment | {"TOOLSPAN_NO_OTLP": "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    )
    assert status in (None, done.returncode), f"{command} gave {done.returncode}:\n{done.stdout}"
    return done.returncode, done.stdout
