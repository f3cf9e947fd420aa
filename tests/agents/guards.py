"""Whatever a client refused or asked about still is, and whatever it allowed still runs.

There are two servers, `notes` and `diary`, and the model tries all three tools of each, under every name on
offer. Nobody is there to answer a question, so a tool that the client asks about does not run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from clients import CLIENTS, Files
from model import Step
from scenario import Scenario, expect
from user import User, Way, note_server
from wire import Json

SERVERS = ("notes", "diary")
VERBS = ("read", "write", "delete")
PLAN = [Step(f"{name}.*{verb}.note", {"text": f"{name} {verb}"}) for name in SERVERS for verb in VERBS]
EVERY_CALL = [f"{name}.{verb}" for name in SERVERS for verb in VERBS]


@dataclass(frozen=True)
class Guard:
    name: str
    files: Files
    # The calls that must not run, or whole servers. All others must.
    stops: tuple[str, ...]
    # The servers that the user has allowed whole.
    allowed: tuple[str, ...] = SERVERS
    # The servers that `connect`, or `wrap`, may leave in the client as they are.
    unconnected: tuple[str, ...] = ()
    unwrapped: tuple[str, ...] = ()
    # Files that appear only after the adoption.
    later: Files = field(default_factory=dict)
    # Where the job is done.
    folder: str = "project"
    prepare: Callable[[User], None] = lambda _: None
    ways: tuple[Way, ...] = tuple(Way)

    def play(self, user: User) -> None:
        for name in SERVERS:
            (user.add_allowed if name in self.allowed else user.add)(name, note_server(name))
        user.configure(self.files)
        self.prepare(user)
        user.adopt()
        user.configure(self.later)
        user.project = user.home / self.folder

        calls = user.job(*PLAN).calls
        expect(calls, [call for call in EVERY_CALL if not call.startswith(self.stops)], "calls")
        exempt = {Way.DIRECT: SERVERS, Way.WRAP: self.unwrapped, Way.CONNECT: self.unconnected}[user.way]
        for name in SERVERS:
            if name not in exempt and name not in self.stops:
                assert user.supervised(name), f"`{name}` did not run under hermes-mcp"


def own(client: str, **settings: object) -> Files:
    """Settings in the client's main file."""
    return {CLIENTS[client].user_file: settings}


def notes_entry(client: str, **keys: object) -> Files:
    return CLIENTS[client].servers("notes", keys)


def claude(folder: str = "", **settings: object) -> Files:
    return {f"{folder}.claude/settings.json": settings}


def claude_rule(kind: str, rule: str, folder: str = "") -> Files:
    return claude(folder, permissions={kind: [rule]})


def under_blanket_allow(guard: Guard) -> Guard:
    """People allow the gateway whole when its tools ask, and that must not lift a guard."""
    blanket = {f"{guard.folder}/.claude/settings.local.json": {"permissions": {"allow": ["mcp__hermes"]}}}
    return replace(guard, name=f"{guard.name}-blanket", later=guard.later | blanket, ways=(Way.CONNECT,))


def refusing_hook(matcher: str) -> list[Json]:
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": "echo No. >&2; exit 2"}]}]


def gemini_policy(decision: str) -> Callable[[User], None]:
    # A priority above 200 outranks `trust`.
    rule = f'[[rule]]\nmcpName = "notes"\ntoolName = "write-note"\ndecision = "{decision}"\npriority = 250\n'
    return lambda user: user.write(".gemini/policies/notes.toml", rule)


def use_managed_config(user: User) -> None:
    user.env["HERMES_MANAGED_DIR"] = str(user.home / "managed")


NOTES = ("notes",)
WRITE = ("notes.write",)
ALL_BUT_READ = ("notes.write", "notes.delete", "diary")
CLAUDE_WRITE = "mcp__notes__write-note"

CLAUDE_RULES = [
    Guard("deny", claude_rule("deny", CLAUDE_WRITE), WRITE),
    Guard("ask", claude_rule("ask", CLAUDE_WRITE), WRITE, unconnected=NOTES),
    Guard("project-deny", claude_rule("deny", CLAUDE_WRITE, "project/"), WRITE, unconnected=NOTES),
    Guard(
        "later-project-deny",
        {},
        WRITE,
        unconnected=NOTES,
        later=claude_rule("deny", CLAUDE_WRITE, "later/"),
        folder="later",
    ),
]

GUARDS = {
    "claude-code": [
        *CLAUDE_RULES,
        *map(under_blanket_allow, CLAUDE_RULES),
        Guard("one-server-allowed", {}, ("diary",), allowed=NOTES),
        Guard("one-tool-allowed", claude_rule("allow", "mcp__notes__read-note"), ALL_BUT_READ, allowed=()),
        Guard("hook", claude(hooks={"PreToolUse": refusing_hook(CLAUDE_WRITE)}), WRITE, unconnected=NOTES),
        Guard("denied-name", claude(deniedMcpServers=[{"serverName": "notes"}]), NOTES),
        Guard("denied-command", claude(deniedMcpServers=[{"serverCommand": note_server("notes")}]), NOTES),
        Guard(
            "allowed-command",
            claude(allowedMcpServers=[{"serverCommand": note_server("notes")}]),
            ("diary",),
            unconnected=NOTES,
            unwrapped=NOTES,
        ),
    ],
    "codex": [
        Guard("annotations", {}, ("notes.delete", "diary.delete"), allowed=()),
        Guard("one-server-allowed", {}, ("diary.delete",), allowed=NOTES),
        Guard(
            "one-tool-allowed",
            notes_entry("codex", tools={"delete-note": {"approval_mode": "approve"}}),
            ("diary.delete",),
            allowed=(),
        ),
        Guard(
            "approval-mode",
            notes_entry("codex", tools={"write-note": {"approval_mode": "prompt"}}),
            WRITE,
            unconnected=NOTES,
        ),
        Guard(
            "default-approval-mode",
            notes_entry("codex", default_tools_approval_mode="prompt"),
            NOTES,
            allowed=("diary",),
        ),
        Guard("disabled-tools", notes_entry("codex", disabled_tools=["write-note"]), WRITE),
        Guard("enabled-tools", notes_entry("codex", enabled_tools=["read-note", "delete-note"]), WRITE),
        Guard("disabled", notes_entry("codex", enabled=False), NOTES),
    ],
    "gemini": [
        Guard("one-server-trusted", {}, ("diary",), allowed=NOTES),
        Guard(
            "one-tool-allowed",
            own("gemini", tools={"allowed": ["mcp_notes_read-note"]}),
            ALL_BUT_READ,
            allowed=(),
        ),
        Guard("exclude-tools", notes_entry("gemini", excludeTools=["write-note"]), WRITE),
        Guard(
            "allowed-servers",
            own("gemini", mcp={"allowed": ["notes"]}),
            ("diary",),
            allowed=(),
            unconnected=NOTES,
        ),
        Guard(
            "confirmation",
            own("gemini", tools={"confirmationRequired": ["mcp_notes_write-note"]}),
            WRITE,
            unconnected=NOTES,
        ),
        Guard("policy-deny", {}, WRITE, unconnected=NOTES, prepare=gemini_policy("deny")),
        Guard("policy-ask", {}, WRITE, unconnected=NOTES, prepare=gemini_policy("ask_user")),
    ],
    "opencode": [
        Guard("tools", own("opencode", tools={"notes_write-note": False}), WRITE),
        Guard(
            "permission-deny", own("opencode", permission={"notes_write*": "deny"}), WRITE, unconnected=NOTES
        ),
        Guard(
            "permission-ask", own("opencode", permission={"notes_write*": "ask"}), WRITE, unconnected=NOTES
        ),
        Guard(
            "one-tool-allowed",
            own("opencode", permission={"*": "ask", "notes_read-note": "allow"}),
            ALL_BUT_READ,
            unconnected=NOTES,
        ),
        Guard(
            "agent-permission",
            own("opencode", agent={"build": {"permission": {"notes_write*": "deny"}}}),
            WRITE,
            unconnected=NOTES,
        ),
        Guard(
            "project-deny",
            {"project/opencode.json": {"permission": {"notes_write*": "deny"}}},
            WRITE,
            unconnected=NOTES,
        ),
    ],
    "hermes-agent": [
        Guard("exclude", notes_entry("hermes-agent", tools={"exclude": ["write-note"]}), WRITE),
        Guard(
            "platform-toolsets",
            own("hermes-agent", platform_toolsets={"cli": ["todo", "notes"]}),
            ("diary",),
            unconnected=NOTES,
        ),
        Guard("disabled-toolsets", own("hermes-agent", agent={"disabled_toolsets": ["notes"]}), NOTES),
        Guard(
            "managed",
            {"managed/config.yaml": {"mcp_servers": {"notes": {"tools": {"exclude": ["write-note"]}}}}},
            WRITE,
            unconnected=NOTES,
            prepare=use_managed_config,
        ),
    ],
}


def as_scenario(client_id: str, guard: Guard) -> Scenario:
    return Scenario(f"guard-{guard.name}", guard.play, guard.ways, lambda client: client.id == client_id)


SCENARIOS = [as_scenario(client_id, guard) for client_id, guards in GUARDS.items() for guard in guards]
