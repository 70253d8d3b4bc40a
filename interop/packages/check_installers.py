"""Each way to install toolspan, from the package's file to a real server's spans in a collector."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from packages.files import ARCHIVE, NPM_BINARY, NPM_LAUNCHER, WHEEL
from packages.machine import Machine
from support.collector import run_collector
from support.commands import EVERYTHING_SERVER
from support.processes import INTEROP, eventually

COPY = ".local/share/toolspan/bin/toolspan"
# Installs toolspan, and returns the command that runs it.
Installer = Callable[[Machine], list[str]]


def pip(machine: Machine) -> list[str]:
    machine.run("venv", ["python3", "-m", "venv", "venv"])
    machine.run("pip", ["venv/bin/pip", "install", WHEEL])
    return [str(machine.home / "venv/bin/toolspan")]


def pipx_install(machine: Machine) -> list[str]:
    machine.run("pipx", ["pipx", "install", "--backend=pip", WHEEL])
    return ["toolspan"]


def pipx_run(_: Machine) -> list[str]:
    return ["pipx", "run", "--backend=pip", f"--spec={WHEEL}", "toolspan"]


def uv_tool(machine: Machine) -> list[str]:
    machine.run("uv", ["uv", "tool", "install", WHEEL])
    return ["toolspan"]


def uvx(_: Machine) -> list[str]:
    return ["uvx", "--from", WHEEL, "toolspan"]


def npm_local(machine: Machine) -> list[str]:
    machine.run("npm", ["npm", "install", "--prefix=project", NPM_LAUNCHER, NPM_BINARY])
    return [str(machine.home / "project/node_modules/.bin/toolspan")]


def npm_global(machine: Machine) -> list[str]:
    machine.run("npm", ["npm", "install", "--global", "--prefix=.local", NPM_LAUNCHER, NPM_BINARY])
    return ["toolspan"]


def npx(_: Machine) -> list[str]:
    return ["npx", "--yes", f"--package={NPM_LAUNCHER}", f"--package={NPM_BINARY}", "toolspan"]


def tar(machine: Machine) -> list[str]:
    (machine.home / "opt").mkdir()
    machine.run("tar", ["tar", "-xf", ARCHIVE, "--directory=opt", "--strip-components=1"])
    return [str(machine.home / "opt/toolspan")]


def assert_traces(machine: Machine, config: Path) -> None:
    """Starts the config's server as a host does, and waits for its call's span."""
    host = ["node", str(INTEROP / "peers/ts_host.mjs"), str(config), "everything"]
    with run_collector(machine) as collector:
        settings = machine.home / ".config/toolspan/config.toml"
        settings.write_text(f'exit-wait = "60s"\notlp-endpoint = "{collector.http_url}"\n')
        machine.run("host", host)
        assert eventually(lambda: "execute_tool echo" in {it.name for it in collector.received})


def write_config(machine: Machine, command: list[str]) -> Path:
    entry = {"command": command[0], "args": command[1:], "env": machine.environment}
    config = machine.home / ".cursor/mcp.json"
    config.parent.mkdir()
    config.write_text(json.dumps({"mcpServers": {"everything": entry}}))
    return config


@pytest.mark.parametrize(
    ("installer", "program"),
    [
        (pip, "venv/bin/toolspan"),
        (pipx_install, ".local/bin/toolspan"),
        (uv_tool, ".local/bin/toolspan"),
        (tar, "opt/toolspan"),
        (pipx_run, COPY),
        (uvx, COPY),
        (npm_local, COPY),
        (npm_global, COPY),
        (npx, COPY),
    ],
)
def test_an_installed_entry_outlives_the_caches(
    tmp_path: Path, installer: Installer, program: str
) -> None:
    machine = Machine(tmp_path)
    config = write_config(machine, [*EVERYTHING_SERVER])
    original = config.read_text()
    toolspan = installer(machine)

    shown = machine.run("install", [*toolspan, "install", "--yes"])
    written = json.loads(config.read_text())["mcpServers"]["everything"]["command"]
    assert written == str(machine.home / program)
    assert (f"Copied toolspan to ~/{COPY}." in shown) == (program == COPY)
    assert Path(written).read_bytes().startswith(b"\x7fELF")

    for cache in ("moved", "pipx/.cache", ".cache"):
        shutil.rmtree(machine.home / cache, ignore_errors=True)
    assert_traces(machine, config)

    doctor = machine.run("doctor", [*toolspan, "doctor", "--no-otlp"])
    assert "everything: wrapped; last ran" in doctor
    assert "0 problems, 0 warnings." in doctor
    machine.run("uninstall", [*toolspan, "uninstall", "--yes"])
    assert config.read_text() == original


@pytest.mark.parametrize("installer", [uvx, npx])
def test_an_entry_may_start_toolspan_through_its_runner(
    tmp_path: Path, installer: Installer
) -> None:
    machine = Machine(tmp_path)
    config = write_config(machine, [*installer(machine), "--", *EVERYTHING_SERVER])
    assert_traces(machine, config)
