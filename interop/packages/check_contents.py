"""What the packages hold."""

import json
import subprocess
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest

from packages.files import ARCHIVE, FOLDER, NAMES, NPM_BINARY, NPM_LAUNCHER, WHEEL
from support.processes import INTEROP, Sandbox


def read_tar(path: str) -> dict[str, bytes]:
    """Each file's bytes, by its path below the top folder."""
    with tarfile.open(path) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive)
        return {name.partition("/")[2]: file.read() for name, file in files if file}


@pytest.fixture(scope="module")
def archive() -> dict[str, bytes]:
    return read_tar(ARCHIVE)


def test_each_package_has_its_checksum() -> None:
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=FOLDER, text=True)
    assert checked.count(": OK") == len(NAMES) == 4


def test_all_hold_the_same_binary_and_the_licences(archive: dict[str, bytes]) -> None:
    with ZipFile(WHEEL) as members:
        wheel = {Path(name).name: members.read(name) for name in members.namelist()}
    npm = read_tar(NPM_BINARY)
    assert len({archive["toolspan"], wheel["toolspan"], npm["bin/toolspan"]}) == 1
    for package in (archive, wheel, npm, read_tar(NPM_LAUNCHER)):
        assert {"LICENSE-MIT", "LICENSE-APACHE"} <= set(package)


def test_the_archive_has_the_manual_and_completions(archive: dict[str, bytes]) -> None:
    assert b".TH toolspan 1" in archive["man/toolspan.1"]
    assert b"dry" in archive["man/toolspan-install.1"]
    for name in ("toolspan.bash", "toolspan.elv", "toolspan.fish", "_toolspan", "_toolspan.ps1"):
        assert b"dry-run" in archive[f"completions/{name}"]


def test_npm_can_choose_the_binarys_package_with_no_script() -> None:
    launcher, binary = (
        json.loads(read_tar(package)["package.json"]) for package in (NPM_LAUNCHER, NPM_BINARY)
    )
    assert not {"scripts", "dependencies"} & {*launcher, *binary}
    assert binary["name"] == f"@toolspan/{binary['os'][0]}-{binary['cpu'][0]}"
    assert binary["name"] in launcher["optionalDependencies"]
    assert set(launcher["optionalDependencies"].values()) == {binary["version"]}


def test_a_wrapper_runs_on_glibc_2_28(archive: dict[str, bytes], sandbox: Sandbox) -> None:
    binary = sandbox.home / "toolspan"
    binary.write_bytes(archive["toolspan"])
    binary.chmod(0o755)
    glibc = INTEROP.parent / "target/packaging/glibc"
    [loader] = glibc.glob("*-conda-linux-gnu/sysroot/lib64/ld-2.28.so")
    command = [str(loader), "--library-path", f"{loader.parent}:{glibc}/lib", str(binary)]

    wrapped = ["sh", "-c", 'cat "/proc/$PPID/maps"']
    libraries = sandbox.run("maps", [*command, "--no-otlp", "--", *wrapped])
    assert f"{loader.parent.resolve()}/libc-2.28.so" in libraries

    call = ["call", "--no-otlp", "search_errors", "query=x", "--", *command, "demo-server"]
    sandbox.run("call", [*command, *call])
    tools = json.loads(sandbox.run("report", [*command, "report", "--json"]))["tools"]
    assert [(it["tool"], it["calls"]) for it in tools if it["calls"]] == [("search_errors", 1)]
