"""Follows "Debug and test your server" word for word, and then runs its CI job."""

import os
import re
from pathlib import Path

from support.author import finish
from support.processes import INSTALLED, INTEROP

GUIDE = (INTEROP.parent / "docs/guides/test-your-server.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
[JOB] = [text for language, text in BLOCKS if language == "yaml"]


def shell(sandbox, line):
    folder = Path(os.environ["TOOLSPAN"]).parent
    prelude = f"PATH={folder}:$PATH GITHUB_STEP_SUMMARY=summary.md"
    return finish(sandbox, ["bash", "-o", "pipefail", "-c", f"{prelude}; {line}"], status=None)


def follow(sandbox, transcript):
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)(?:\$ echo \$\?\n(\d)\n)?", transcript, re.M)
    for line, shown, shown_status in steps:
        status, output = shell(sandbox, line)
        assert status == int(shown_status or 0), f"{line}\n{output}"
        for expected in shown.splitlines():
            assert expected in output, line


def test_the_guide_finds_the_exception_replays_it_and_stops_a_required_argument(sandbox):
    server = sandbox.home / "server.py"
    for language, text in BLOCKS:
        if language == "python":
            server.write_text(text)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in server.read_text()
            server.write_text(server.read_text().replace(old, new))
        elif language == "console":
            follow(sandbox, text)

    job = re.findall(r"run: (toolspan .*)", JOB)
    assert shell(sandbox, job[0])[0] == 1
    assert "argument digits is new and required" in (sandbox.home / "summary.md").read_text()
    server.write_text(server.read_text().replace("digits: int", "digits: int = 2"))
    # A busy machine may start the server slowly, and that is a finding.
    results = [shell(sandbox, line) for line in job]
    assert [status for status, _ in results[:2]] == [0, 0], results
    assert results[2][0] == 0 or results[2][1].endswith("1 finding: slow_start\n"), results


def test_the_job_is_a_valid_workflow(sandbox):
    (sandbox.home / "job.yml").write_text(JOB)
    finish(sandbox, [str(INSTALLED / "conda/bin/actionlint"), "job.yml"])
