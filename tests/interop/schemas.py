"""Judges what `tools --format` prints. `schemas` supplies the binary, the servers' names and the home."""

import json
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from google.genai import types
from jsonschema import Draft202012Validator

Json = dict[str, Any]

TOOL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def nodes(schema: Json) -> Iterator[Json]:
    """The schema and every schema in it."""
    yield schema
    children = [schema.get(key) for key in ("items", "additionalProperties", "propertyNames", "not")]
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        children += schema.get(key, [])
    for key in ("properties", "patternProperties", "$defs"):
        children += schema.get(key, {}).values()
    for child in children:
        if isinstance(child, dict):
            yield from nodes(child)


def check_standard(schema: Json) -> None:
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and "properties" in schema, "the root is no object"
    targets = {"#", *(f"#/$defs/{name}" for name in schema.get("$defs", {}))}
    for node in nodes(schema):
        assert node.get("$ref", "#") in targets, f"a dangling reference: {node}"


def check_plain_root(schema: Json) -> None:
    check_standard(schema)
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}, "a union at the root"


def check_hermes(tool: Json) -> None:
    check_standard(tool["parameters"])


def check_openai(tool: Json) -> None:
    check_plain_root(tool["parameters"])
    for node in nodes(tool["parameters"]):
        assert "array" not in node.get("type", "") or "items" in node, f"no items: {node}"
        assert not re.search(r"\(\?<?[=!]", node.get("pattern", "")), f"lookaround: {node}"


def check_anthropic(tool: Json) -> None:
    check_plain_root(tool["input_schema"])
    for name in tool["input_schema"]["properties"]:
        assert re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name), name


def check_gemini(tool: Json) -> None:
    # Google's types refuse an unknown keyword, but only warn of an unknown `type`.
    with warnings.catch_warnings(action="error"):
        types.Schema.model_validate(tool["parameters"])
        types.FunctionDeclaration.model_validate(tool)
    for node in nodes(tool["parameters"]):
        assert node.keys() == {"anyOf"} or ("type" in node and "anyOf" not in node), f"no one type: {node}"
        assert not node.keys() & {"additionalProperties", "$ref", "$defs"}, f"a refused keyword: {node}"
        assert ("items" in node) == (node.get("type") == "array"), f"items: {node}"
        assert node.get("format") in (None, "enum", "date-time"), f"format: {node}"
        assert all(node.get("enum", [])), f"an empty value: {node}"
        assert set(node.get("required", [])) <= node.get("properties", {}).keys(), f"required: {node}"
        for name in node.get("properties", {}):
            assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name), name


CHECKS: dict[str, Callable[[Json], None]] = {
    "hermes": check_hermes,
    "openai": check_openai,
    "anthropic": check_anthropic,
    "gemini": check_gemini,
}


def main(binary: str, *servers: str) -> None:
    def listing(form: str) -> list[Json]:
        printed = subprocess.check_output([binary, "tools", "--format", form], timeout=300)
        return [tool.get("function", tool) for tool in json.loads(printed)]

    originals = listing("mcp")
    for server in servers:
        count = sum(tool["name"].startswith(f"mcp__{server}__") for tool in originals)
        assert count, f"{server} lists no tools"
        print(f"{server}: {count} tools")
    for form, check in CHECKS.items():
        for original, tool in zip(originals, listing(form), strict=True):
            try:
                assert TOOL_NAME.fullmatch(tool["name"]) and tool["name"] == original["name"], "the name"
                schema = tool.get("parameters") or tool["input_schema"]
                given = original["inputSchema"].get("properties", {})
                assert len(schema["properties"]) >= len(given), "a parameter is lost"
                check(tool)
            except Exception as error:
                error.add_note(f"in the {form} form of {tool['name']}")
                raise
        print(f"ok      {form} form of {len(originals)} tools")


if __name__ == "__main__":
    main(*sys.argv[1:])
