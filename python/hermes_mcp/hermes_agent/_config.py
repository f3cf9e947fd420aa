"""Turns Hermes Agent's config, as Hermes Agent has read it, into a hub's.

The file is not read again. So profiles, secrets and safe mode mean what they do without the plugin, and
`mcp-servers.yaml` stays with the gateway that `connect hermes` has put in the config.
"""

import json
from collections.abc import Mapping
from typing import Any

from hermes_cli.config import load_config

Entry = Mapping[str, Any]
Entries = Mapping[str, Entry]


def settings() -> str:
    """The text of a config without servers."""
    config = load_config()
    ours = config.get("hermes_mcp") or {}
    if isinstance(ours, dict):
        # Hermes Agent cuts no name, and has a search of its own. Ours would hide every toolset.
        ours = {"max_name_length": 0, **ours, "tool_search": False}
    return json.dumps(
        {"mcp_servers": {}, "hermes_mcp": ours, "timeouts": config.get("timeouts")}, default=str
    )


def value(entry: Entry, *path: str) -> object:
    """What the entry, or else `hermes_mcp.defaults`, has there."""
    own = _at(entry, *path)
    return _at(load_config(), "hermes_mcp", "defaults", *path) if own is None else own


def seconds(entry: Entry, section: str, default: float) -> float:
    """A limit for one of Hermes Agent's functions. The hub keeps the configured one, however it is written."""
    timeout = value(entry, section, "timeout")
    return timeout if isinstance(timeout, int | float) and timeout > 0 else default


def is_guarded(entry: Entry) -> bool:
    """Whether it asks for checks that Hermes Agent's own client would ignore."""
    has_rules = bool(_at(load_config(), "hermes_mcp", "rules"))
    return has_rules or value(entry, "trust") not in (None, "full") or bool(value(entry, "pin_tools"))


def unfiltered(entry: Entry) -> Entry:
    """The entry with all of its server's own tools, and no others."""
    tools = {"include": ["*"], "exclude": [], "resources": False, "prompts": False}
    return {**entry, "tools": tools, "lazy": False}


def _at(node: object, *path: str) -> object:
    for key in path:
        node = node.get(key) if isinstance(node, Mapping) else None
    return node
