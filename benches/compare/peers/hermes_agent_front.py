"""Hermes Agent's MCP client behind the thinnest of stdio fronts, for the command in the arguments."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tools.mcp_tool import register_mcp_servers
from tools.registry import registry

server = {"command": sys.argv[1], "args": sys.argv[2:], "supports_parallel_tool_calls": True}
names = register_mcp_servers({"s0": server})
writing = threading.Lock()


def result_of(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "hermes-agent", "version": "0"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        return {"tools": [{"name": it, "inputSchema": registry.get_schema(it)["parameters"]} for it in names]}
    return {"content": [{"type": "text", "text": registry.dispatch(params["name"], params["arguments"])}]}


def answer(request: dict[str, Any]) -> None:
    result = result_of(request["method"], request["params"])
    line = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
    with writing:
        print(line, flush=True)


with ThreadPoolExecutor(32) as pool:
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            pool.submit(answer, message)
