"""The shapes of the plain data that a hub takes and gives."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict

from ._hooks import Prompter, Sampler

Provider = Literal["mcp", "hermes", "openai", "anthropic", "gemini"]
Path = str | PathLike[str]
Arguments = Mapping[str, Any] | str | None
"""A string is taken for JSON, as a model wrote it."""


class HubOptions(TypedDict, total=False):
    home: Path | Literal[False] | None
    """The Hermes home. With `False` there is none: no `.env` is read, and nothing is written."""
    profile: str | None
    environment: Mapping[str, str] | None
    """In place of the process's own."""
    servers: Mapping[str, Mapping[str, Any]]
    """More servers, each written like an entry of the config."""
    roots: Iterable[Path] | None
    reserved_names: Iterable[str]
    """The names of the host's own tools, which no server's tool gets."""
    agent: str | None
    """One of `hermes_mcp.agents`, whose tools and rules the hub then has."""
    history: bool
    """Whether calls are recorded in the home's history."""
    prompter: Prompter | None
    sampler: Sampler | None


class _Always(TypedDict):
    name: str
    transport: str
    tools: int
    connected: bool
    disabled: bool
    status: str
    state: str
    tools_offered: int
    restarts: int
    calls: int
    breaker: str


class ServerStatus(_Always, total=False):
    error: str
    sampling: dict[str, int]
    elicitation: dict[str, int]
    pid: int
    sandbox: str
    protocol_version: str
    uptime_seconds: float
    last_error: str
    hint: str
    next_attempt_seconds: float
    notes: list[str]


class Changes(TypedDict):
    """What a reload did, by server name."""

    added: list[str]
    removed: list[str]
    restarted: list[str]
    updated: list[str]


class ProbeReport(TypedDict):
    server: str
    seconds: float
    tools: list[dict[str, str]]
    """The `name` and `description` of each, whatever the filters say."""
    error: str | None


class _Typed(TypedDict):
    type: str
    """`state`, `breaker`, `tools`, `prompts`, `resources`, `resource_updated`, `progress`, `log` or `missed`."""


class Event(_Typed, total=False):
    server: str
    state: str
    error: str | None
    added: list[str]
    removed: list[str]
    changed: list[str]
    uri: str
    done: float
    total: float | None
    message: str | None
    logger: str | None
    level: str
    text: str
    count: int
