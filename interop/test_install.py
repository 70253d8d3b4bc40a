"""From a host's config to spans in a collector, by way of `install`."""

import json
import shutil

from support.collector import run_collector
from support.commands import EVERYTHING_SERVER, toolspan
from support.processes import INTEROP, eventually


def test_an_installed_entry_gives_spans_with_no_environment(sandbox):
    config = sandbox.home / ".cursor/mcp.json"
    config.parent.mkdir()
    with run_collector(sandbox) as collector:
        # All that the wrapper gets. They keep it from the real home and the default collector.
        env = {
            "TOOLSPAN_STATE_DIR": str(sandbox.home / "state"),
            "TOOLSPAN_OTLP_ENDPOINT": collector.http_url,
        }
        entry = {"command": shutil.which("node"), "args": EVERYTHING_SERVER, "env": env}
        original = json.dumps({"mcpServers": {"everything": entry}}, indent=2)
        config.write_text(original)

        sandbox.run("install", toolspan(sandbox, "install", "--yes"))
        sandbox.run("host", ["node", str(INTEROP / "peers/ts_host.mjs"), str(config), "everything"])
        doctor = toolspan(sandbox, "doctor", f"--otlp-endpoint={collector.http_url}")
        assert "everything: wrapped; last ran" in sandbox.run("doctor", doctor)

        def arrived():
            return {(span.service, span.name) for span in collector.received}

        expected = {
            ("everything", "initialize"),
            ("everything", "execute_tool echo"),
            ("toolspan-doctor", "toolspan doctor"),
        }
        eventually(lambda: expected <= arrived())
    assert expected <= arrived()

    sandbox.run("uninstall", toolspan(sandbox, "uninstall", "--yes"))
    assert config.read_text() == original


def test_doctor_tells_a_real_collectors_two_ports_apart(sandbox):
    def doctor(*options):
        # It fails, as it should.
        command = ["sh", "-c", '! "$@"', "sh", *toolspan(sandbox, "doctor", *options)]
        return sandbox.run("doctor", command)

    with run_collector(sandbox) as collector:
        assert "That is a gRPC port" in doctor(f"--otlp-endpoint={collector.grpc_url}")
        assert "That is an HTTP port" in doctor(
            f"--otlp-endpoint={collector.http_url}", "--otlp-protocol=grpc"
        )
