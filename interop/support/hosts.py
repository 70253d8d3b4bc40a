"""The real hosts: how each is configured and started, and how the model calls its tools."""

import json
import os
import platform
from abc import ABC, abstractmethod
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from peers.model_script import Arguments
from peers.network import API_KEY, AWS_KEY_ID, AWS_REGION, AWS_SECRET, BEDROCK_HOST, VERTEX_REGION
from support.processes import INSTALLED, INTEROP, PATIENCE

ToolCall = tuple[str, Arguments]
# Each MCP server's name, and its URL or its command.
Servers = Mapping[str, str | Sequence[str]]

AWS_VARIABLES = {
    "AWS_REGION": AWS_REGION,
    "AWS_ACCESS_KEY_ID": AWS_KEY_ID,
    "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
    "AWS_EC2_METADATA_DISABLED": "true",
}


def search_path() -> str:
    """It has the real `claude`, which only an install script would link, and a newer Node."""
    processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    claude = INSTALLED / f"node_modules/@anthropic-ai/claude-code-linux-{processor}"
    return os.pathsep.join([str(claude), str(INSTALLED / "conda/bin"), os.environ["PATH"]])


@dataclass(frozen=True)
class Host(ABC):
    program: str
    model_host: str
    variables: dict[str, str] = field(repr=False)

    @abstractmethod
    def configure(self, home: Path, project: Path, servers: Servers, sandboxed: bool) -> None:
        """Writes the files of a user who has used the host before, and trusts the project."""

    @abstractmethod
    def headless(self, prompt: str) -> list[str]:
        """The arguments with which the host answers one prompt, and exits."""

    @abstractmethod
    def resuming(self, prompt: str) -> list[str]:
        """The same, but the prompt continues the last conversation."""

    @abstractmethod
    def mcp_call(self, server: str, tool: str, arguments: dict[str, Any]) -> ToolCall: ...

    @abstractmethod
    def shell_call(self, command: str) -> ToolCall: ...


class ClaudeCode(Host):
    def configure(self, home: Path, project: Path, servers: Servers, sandboxed: bool) -> None:
        state = {
            "mcpServers": {name: _entry(server, type="http") for name, server in servers.items()},
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [API_KEY]},
            "projects": {str(project): {"hasTrustDialogAccepted": True}},
        }
        _write(home / ".claude.json", json.dumps(state))
        allowed = ["Bash", *(f"mcp__{name}" for name in servers)]
        settings = {
            "permissions": {"defaultMode": "default", "allow": allowed},
            "sandbox": {
                "enabled": sandboxed,
                "failIfUnavailable": True,
                "network": {"allowedDomains": ["*.example.test", self.model_host]},
            },
        }
        _write(home / ".claude/settings.json", json.dumps(settings))

    def headless(self, prompt: str) -> list[str]:
        return ["-p", prompt]

    def resuming(self, prompt: str) -> list[str]:
        return ["--continue", *self.headless(prompt)]

    def mcp_call(self, server: str, tool: str, arguments: dict[str, Any]) -> ToolCall:
        return f"mcp__{server}__{tool}", arguments

    def shell_call(self, command: str) -> ToolCall:
        return "Bash", {"command": command}


@dataclass(frozen=True)
class Codex(Host):
    uses_chatgpt: bool = False

    def configure(self, home: Path, project: Path, servers: Servers, sandboxed: bool) -> None:
        mode = "workspace-write" if sandboxed else "danger-full-access"
        settings: dict[str, Any] = {
            "approval_policy": "never",
            "sandbox_mode": mode,
            "sandbox_workspace_write.network_access": True,
            "check_for_update_on_startup": False,
            f'projects."{project}".trust_level': "trusted",
        }
        for name, server in servers.items():
            # Codex does not wait for a server unless it is required.
            waiting = {"required": True, "startup_timeout_sec": PATIENCE}
            entry = {**_entry(server), **waiting, "default_tools_approval_mode": "approve"}
            settings |= {f"mcp_servers.{name}.{key}": value for key, value in entry.items()}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        _write(home / ".codex/config.toml", "".join(lines))
        auth = _chatgpt_sign_in() if self.uses_chatgpt else {"OPENAI_API_KEY": API_KEY}
        _write(home / ".codex/auth.json", json.dumps(auth))

    def headless(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", prompt]

    def resuming(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", "resume", "--last", prompt]

    def mcp_call(self, server: str, tool: str, arguments: dict[str, Any]) -> ToolCall:
        return self._script(f"await tools.mcp__{server}__{tool}({json.dumps(arguments)})")

    def shell_call(self, command: str) -> ToolCall:
        # A login shell would reset PATH.
        arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
        # A command that outlasts the wait has a session, which the script polls.
        return self._script(
            f"""await (async () => {{
                let step = await tools.exec_command({json.dumps(arguments)});
                let output = step.output;
                while (step.session_id) {{
                    step = await tools.write_stdin({{session_id: step.session_id, chars: ""}});
                    output += step.output;
                }}
                return output;
            }})()"""
        )

    def _script(self, expression: str) -> ToolCall:
        """Codex's default model calls every other tool from a script."""
        options = json.dumps({"yield_time_ms": PATIENCE * 1000})
        return "exec", f"// @exec: {options}\ntext({expression});"


@dataclass(frozen=True)
class GeminiCli(Host):
    # Without a saved method, it goes by its environment, or asks if it has a terminal.
    has_saved_sign_in: bool = True

    def configure(self, home: Path, project: Path, servers: Servers, sandboxed: bool) -> None:
        auth = {"selectedType": "gemini-api-key"} if self.has_saved_sign_in else {}
        settings = {
            "mcpServers": {name: _entry(server, type="http") for name, server in servers.items()},
            "model": {"name": "gemini-2.5-flash"},
            "security": {"auth": auth, "toolSandboxing": sandboxed},
            "tools": {"sandboxNetworkAccess": True},
            # The sandbox hides /tmp, where the checkout may be.
            "context": {"includeDirectories": [str(INTEROP), str(INSTALLED)] if sandboxed else []},
            # It lists its built-in skills to the model in no fixed order.
            "skills": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        _write(home / ".gemini/settings.json", json.dumps(settings))

    def headless(self, prompt: str) -> list[str]:
        return ["--yolo", "-p", prompt]

    def resuming(self, prompt: str) -> list[str]:
        return ["--resume=latest", *self.headless(prompt)]

    def mcp_call(self, server: str, tool: str, arguments: dict[str, Any]) -> ToolCall:
        return f"mcp_{server}_{tool}", arguments

    def shell_call(self, command: str) -> ToolCall:
        return "run_shell_command", {"command": command}


def _entry(server: str | Sequence[str], **of_remote: str) -> dict[str, Any]:
    if isinstance(server, str):
        return {"url": server, **of_remote}
    return {"command": server[0], "args": server[1:]}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def _chatgpt_sign_in() -> dict[str, Any]:
    """Codex reads the tokens' claims, and leaves their signatures to the server."""
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy", "chatgpt_user_id": "me"}
    claims = {"email": "me@example.test", "exp": 1 << 32, "https://api.openai.com/auth": account}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned")]
    token = ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy"}
    return {
        "auth_mode": "chatgpt",
        "tokens": {**tokens, "account_id": "dummy"},
        "last_refresh": datetime.now(UTC).isoformat(),
    }


def _claude_code(model_host: str, **variables: str) -> ClaudeCode:
    waits_for_servers = {
        "MCP_CONNECTION_NONBLOCKING": "0",
        "MCP_TIMEOUT": str(PATIENCE * 1000),
        "MCP_CONNECT_TIMEOUT_MS": str(PATIENCE * 1000),
    }
    return ClaudeCode(
        "claude", model_host, {"DISABLE_AUTOUPDATER": "1", **waits_for_servers, **variables}
    )


HOSTS: dict[str, Host] = {
    "claude": _claude_code("api.anthropic.com", ANTHROPIC_API_KEY=API_KEY),
    "claude-vertex": _claude_code(
        f"{VERTEX_REGION}-aiplatform.googleapis.com",
        CLAUDE_CODE_USE_VERTEX="1",
        CLAUDE_CODE_SKIP_VERTEX_AUTH="1",
        CLOUD_ML_REGION=VERTEX_REGION,
        ANTHROPIC_VERTEX_PROJECT_ID="dummy",
        METADATA_SERVER_DETECTION="none",
    ),
    "claude-bedrock": _claude_code(BEDROCK_HOST, CLAUDE_CODE_USE_BEDROCK="1", **AWS_VARIABLES),
    "codex": Codex("codex", "api.openai.com", {}),
    "codex-chatgpt": Codex("codex", "chatgpt.com", {}, uses_chatgpt=True),
    "gemini": GeminiCli(
        "gemini",
        "generativelanguage.googleapis.com",
        {
            "GEMINI_API_KEY": API_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "METADATA_SERVER_DETECTION": "none",
        },
    ),
}
# One way to sign in for each program.
PROGRAMS = ("claude", "codex", "gemini")
