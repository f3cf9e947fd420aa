"""Lists and calls tools as Hermes Agent does for its model. `run` supplies the arguments and the home."""

import json
import os
import signal
import subprocess
import sys
from importlib import import_module

# Hermes Agent has no type hints to check against.
client = import_module("tools.mcp_tool")
registry = import_module("tools.registry").registry


def call(tool: str, **arguments: object) -> object:
    return json.loads(registry.dispatch(tool, arguments))


def check_tools(server: str, prefix: str) -> None:
    names = client.discover_mcp_tools()
    connected = [(row["name"], row["connected"]) for row in client.get_mcp_status()]
    assert connected == [(server, True)], connected
    own = sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))
    assert own == ["add", "echo"], names

    assert registry.get_schema(f"{prefix}add")["parameters"]["required"] == ["a", "b"]
    assert call(f"{prefix}add", a=2, b=3) == {"result": "5"}
    assert call(f"{prefix}echo", text="naïve 日本語") == {"result": "naïve 日本語"}
    assert call(f"{prefix}add", a=2) == {"error": "`a` and `b` must be numbers"}


def server_pid(binary: str) -> int:
    [row] = json.loads(subprocess.check_output([binary, "status", "--json"], timeout=60))
    return int(row["pid"])


def check_gateway(binary: str) -> None:
    check_tools("hermes", "mcp__hermes__demo__")
    killed = server_pid(binary)
    os.kill(killed, signal.SIGKILL)
    assert call("mcp__hermes__demo__echo", text="again") == {"result": "again"}
    assert server_pid(binary) != killed


def main() -> None:
    try:
        if sys.argv[1] == "connected":
            check_gateway(sys.argv[2])
        else:
            check_tools("demo", "mcp__demo__")
    finally:
        client.shutdown_mcp_servers()


if __name__ == "__main__":
    main()
