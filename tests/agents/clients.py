"""How each client is set up and started. Each is told to wait for its servers, so that load cannot matter."""

from abc import ABC, abstractmethod
from pathlib import Path

from waiting import PATIENCE
from wire import Json

INSTALLED = Path(__file__).resolve().parents[2] / "target/agents"
KEY = "made-up"
PROMPT = "Go."

# The content of config files, by their paths from the home. The project is `project/`.
Files = dict[str, Json]


class Client(ABC):
    id: str
    command: tuple[str, ...]
    user_file: str
    # For servers in a project, from its folder.
    project_file: str | None = None
    servers_key = "mcpServers"
    env_key = "env"
    has_cwd = True
    has_roots = True
    # What it hands to a server that differs from one launch to the next.
    volatile: tuple[str, ...] = ()

    @property
    def pins(self) -> list[str]:
        return [self.id, "filesystem"] if self.has_roots else [self.id]

    def entry(self, command: list[str]) -> Json:
        return {"command": command[0], "args": command[1:]}

    def servers(self, name: str, keys: Json, file: str | None = None) -> Files:
        return {file or self.user_file: {self.servers_key: {name: keys}}}

    def environment(self, model_url: str) -> dict[str, str]:
        return {}

    def settings(self, model_url: str) -> Files:
        return {}

    def allow(self, name: str, file: str | None = None) -> Files:
        """Lets all tools of the server whose entry is in `file` run without a question."""
        return {}

    def trust(self, project: Path) -> Files:
        """Lets the project's own servers run."""
        return {}

    @abstractmethod
    def impatience(self) -> Json:
        """The keys with which the client soon gives up on an entry that hangs."""


class ClaudeCode(Client):
    id = "claude-code"
    command = ("claude", "--print", PROMPT)
    user_file = ".claude.json"
    project_file = ".mcp.json"
    has_cwd = False
    volatile = (
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_SESSION_ID",
    )

    def environment(self, model_url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": model_url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": str(PATIENCE * 1000),
            "MCP_TIMEOUT": str(PATIENCE * 1000),
            "ENABLE_TOOL_SEARCH": "false",
        }

    def allow(self, name: str, file: str | None = None) -> Files:
        return {".claude/settings.json": {"permissions": {"allow": [f"mcp__{name}"]}}}

    def trust(self, project: Path) -> Files:
        return {".claude/settings.json": {"enableAllProjectMcpServers": True}}

    def impatience(self) -> Json:
        return {}


class Codex(Client):
    id = "codex"
    command = ("codex", "exec", "--skip-git-repo-check", PROMPT)
    user_file = ".codex/config.toml"
    project_file = ".codex/config.toml"
    servers_key = "mcp_servers"
    has_roots = False

    def environment(self, model_url: str) -> dict[str, str]:
        return {"SCRIPTED_KEY": KEY}

    def settings(self, model_url: str) -> Files:
        provider = {
            "name": "scripted",
            "base_url": f"{model_url}/v1",
            "env_key": "SCRIPTED_KEY",
            "wire_api": "responses",
        }
        settings = {
            "model": "scripted",
            "model_provider": "scripted",
            "mcp_optional_startup_grace_ms": PATIENCE * 1000,
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "model_providers": {"scripted": provider},
        }
        return {self.user_file: settings}

    def allow(self, name: str, file: str | None = None) -> Files:
        return self.servers(name, {"default_tools_approval_mode": "approve"}, file)

    def trust(self, project: Path) -> Files:
        return {self.user_file: {"projects": {str(project): {"trust_level": "trusted"}}}}

    def impatience(self) -> Json:
        return {"startup_timeout_sec": 1}


class Gemini(Client):
    id = "gemini"
    # With a model named, it asks no other which one to use.
    command = ("gemini", "--model", "gemini-2.5-flash", "--prompt", PROMPT)
    user_file = ".gemini/settings.json"
    project_file = ".gemini/settings.json"

    def environment(self, model_url: str) -> dict[str, str]:
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model_url}

    def settings(self, model_url: str) -> Files:
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        }
        return {self.user_file: settings}

    def allow(self, name: str, file: str | None = None) -> Files:
        return self.servers(name, {"trust": True}, file)

    def impatience(self) -> Json:
        return {"timeout": 1000}


class Opencode(Client):
    id = "opencode"
    command = ("opencode", "run", PROMPT)
    user_file = ".config/opencode/opencode.json"
    project_file = "opencode.json"
    servers_key = "mcp"
    env_key = "environment"
    volatile = ("OPENCODE_PID", "npm_config_user_agent")

    def entry(self, command: list[str]) -> Json:
        return {"type": "local", "command": command}

    def environment(self, model_url: str) -> dict[str, str]:
        return {f"OPENCODE_DISABLE_{it}": "1" for it in ("AUTOUPDATE", "DEFAULT_PLUGINS", "MODELS_FETCH")}

    def settings(self, model_url: str) -> Files:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model_url}/v1", "apiKey": KEY},
            "models": {"scripted": {}},
        }
        settings = {
            # It would add this key to the file itself.
            "$schema": "https://opencode.ai/config.json",
            "model": "scripted/scripted",
            "provider": {"scripted": provider},
            # Otherwise a refused call ends the job.
            "experimental": {"continue_loop_on_deny": True},
        }
        return {self.user_file: settings}

    def impatience(self) -> Json:
        return {"timeout": 1000}


class HermesAgent(Client):
    id = "hermes-agent"
    command = ("hermes", "chat", "--quiet", "--query", PROMPT)
    user_file = ".hermes/config.yaml"
    servers_key = "mcp_servers"
    has_cwd = False
    has_roots = False

    def settings(self, model_url: str) -> Files:
        model = {
            "provider": "custom",
            "default": "scripted",
            "base_url": f"{model_url}/v1",
            "api_key": KEY,
            "context_length": 200_000,
        }
        # It would try to download a scanner, and packages for its other tools.
        security = {"tirith_enabled": False, "allow_lazy_installs": False}
        return {self.user_file: {"model": model, "mcp_discovery_timeout": PATIENCE, "security": security}}

    def impatience(self) -> Json:
        return {"connect_timeout": 1}


CLIENTS = {client.id: client for client in (ClaudeCode(), Codex(), Gemini(), Opencode(), HermesAgent())}
