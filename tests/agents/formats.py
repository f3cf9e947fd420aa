"""Writes config files in the style that people write them."""

import json

from wire import Json

COMMENT = "# Written by hand.\n"


def merged(base: Json, more: Json) -> Json:
    """Tables are merged and lists are joined."""
    result = dict(base)
    for key, value in more.items():
        old = base.get(key)
        if isinstance(old, dict):
            result[key] = merged(old, value)
        else:
            result[key] = old + value if isinstance(old, list) else value
    return result


def render(data: Json, suffix: str) -> str:
    if suffix == ".toml":
        return COMMENT + as_toml(data, [])
    if suffix == ".yaml":
        return COMMENT + as_yaml(data, "")
    return json.dumps(data, indent=2) + "\n"


def as_toml(table: Json, path: list[str]) -> str:
    values, tables = "", ""
    for key, value in table.items():
        name = key if key.replace("-", "_").isidentifier() else json.dumps(key)
        if isinstance(value, dict):
            tables += as_toml(value, [*path, name])
        else:
            values += f"{name} = {json.dumps(value)}\n"
    header = f"\n[{'.'.join(path)}]\n" if path and values else ""
    return header + values + tables


def as_yaml(table: Json, indent: str) -> str:
    return "".join(
        f"{indent}{key}:\n{as_yaml(value, indent + '  ')}"
        if isinstance(value, dict)
        else f"{indent}{key}: {json.dumps(value)}\n"
        for key, value in table.items()
    )
