"""What both hubs have in common: how they start, and whatever needs no waiting."""

from __future__ import annotations

import copy
import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native, _process
from ._native import Operation, Tool, ToolOutput
from ._types import Arguments, HubOptions, Path, Provider

if TYPE_CHECKING or sys.version_info >= (3, 11):
    from typing import Self, Unpack


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def arguments_json(arguments: Arguments) -> str:
    if isinstance(arguments, str):
        return arguments.encode(errors="replace").decode().strip() or "{}"
    return "{}" if arguments is None else to_json(arguments)


class BaseHub:
    _owner: BaseHub | None = None

    def __init__(self, **options: Unpack[HubOptions]) -> None:
        """Starts the servers of the default config: `config.yaml` in `HERMES_HOME`, or in `~/.hermes`."""
        self._start({}, options)

    @classmethod
    def from_file(cls, path: Path, **options: Unpack[HubOptions]) -> Self:
        """Starts the servers of this file, which may be another MCP client's."""
        return cls.__new__(cls)._start({"file": os.fspath(path)}, options)

    @classmethod
    def from_text(cls, text: str = "", **options: Unpack[HubOptions]) -> Self:
        """Starts the servers of a config in YAML or JSON. Without one, there are only the `servers` given."""
        if not isinstance(text, str):
            raise TypeError(f"the config must be a str, not {type(text).__name__}")
        return cls.__new__(cls)._start({"text": text}, options)

    def _start(self, source: Mapping[str, object], options: HubOptions) -> Self:
        if unknown := options.keys() - HubOptions.__optional_keys__:
            raise TypeError(f"a hub has no option {min(unknown)!r}")
        home, roots = options.get("home"), options.get("roots")
        self._hooks = {"prompt": options.get("prompter"), "sample": options.get("sampler")}
        native = {
            **source,
            "home": home or None,
            "without_home": home is False,
            "profile": options.get("profile"),
            "environment": options.get("environment"),
            "own_command": shutil.which("hermes-mcp") or "hermes-mcp",
            "servers": options.get("servers") or {},
            "roots": None if roots is None else _listed(roots),
            "reserved_names": _listed(options.get("reserved_names") or ()),
            "agent": options.get("agent"),
            "history": bool(options.get("history")),
            "has_prompter": self._hooks["prompt"] is not None,
            "has_sampler": self._hooks["sample"] is not None,
        }
        self._native = _native.Hub(to_json(native))
        _process.adopt(self._native)
        return self

    def user(self, id: str, headers: Mapping[str, Mapping[str, str]] | None = None) -> Self:
        """The same servers for one person, with their own logins, and their `headers` for each remote server."""
        if not all(isinstance(own, Mapping) for own in (headers or {}).values()):
            raise TypeError("headers are by server: {server: {name: value}}")
        hub = copy.copy(self)
        hub._native = self._native.user(id, {server: dict(own) for server, own in (headers or {}).items()})
        # A user's hub is shut down at exit along with this one, which must therefore last.
        hub._owner = self
        return hub

    def tools(self) -> list[Tool]:
        """The tools on offer now."""
        return self._native.tools()

    def definitions(self, provider: Provider = "mcp") -> list[dict[str, Any]]:
        """Those tools, as that provider's API takes them."""
        return self._native.definitions(provider)

    def is_parallel_safe(self, tool: str) -> bool:
        """Whether calls of this tool will overlap with others."""
        return self._native.is_parallel_safe(tool)

    def is_available(self, tool: str) -> bool:
        """Whether this tool is on offer now."""
        return self._native.is_available(tool)

    def instructions(self, server: str) -> str | None:
        """What a server says about using it, for a system prompt."""
        return self._native.instructions(server)

    def warnings(self) -> list[str]:
        """What is amiss in the config."""
        return self._native.warnings()

    def set_roots(self, folders: Iterable[Path]) -> None:
        """Changes the `roots` that the hub was started with, and tells the servers."""
        self._native.set_roots(_listed(folders))

    def _begin_call(
        self,
        tool: str,
        arguments: Arguments,
        timeout: float | None,
        meta: Mapping[str, Any] | None,
        headers: Mapping[str, str] | None,
        conversation: int,
    ) -> Operation[ToolOutput]:
        options = None
        if timeout is not None or meta or headers or conversation:
            options = to_json(
                {"timeout": timeout, "meta": meta, "headers": headers, "conversation": conversation}
            )
        return self._native.call(tool, arguments_json(arguments), options)


def _listed(folders: Iterable[Path]) -> list[str]:
    """A lone string is iterable too, and would fall apart into its characters."""
    return [os.fspath(it) for it in ([folders] if isinstance(folders, str | os.PathLike) else folders)]
