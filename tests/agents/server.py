"""A handshake-era MCP server that writes each call into `~/calls`.

Usage: server.py NAME [--roots] [WORD...]

It does not answer while `~/NAME.hold` exists.
If `~/NAME.fragile` exists, it writes its process id there at the first call, answers, and exits.
With `--roots` it asks for the client's roots, and names in each answer those that it has by then.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

NAME = sys.argv[1]
HOME = Path.home()
FRAGILE = HOME / f"{NAME}.fragile"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {
        "name": f"{verb}-note",
        "description": f"Can {verb} a note.",
        "inputSchema": SCHEMA,
        "annotations": {
            "readOnlyHint": verb == "read",
            "destructiveHint": verb == "delete",
            "openWorldHint": False,
        },
    }
    for verb in ("read", "write", "delete")
]
RESULTS: dict[str, object] = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        "serverInfo": {"name": NAME, "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": TOOLS},
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}


def call(params: dict[str, Any], roots: list[str]) -> object:
    with (HOME / "calls").open("a") as calls:
        print(f"{NAME}.{params['name'].removesuffix('-note')}", file=calls)
    text = params["arguments"]["text"]
    answer = f"Noted: {text}" if text else "The text is empty."
    return {"content": [{"type": "text", "text": " ".join([answer, *roots])}], "isError": not text}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main() -> None:
    roots: list[str] = []
    fragile = FRAGILE.exists()
    while (HOME / f"{NAME}.hold").exists():
        time.sleep(0.02)
    for count, line in enumerate(sys.stdin):
        message = json.loads(line)
        method = message.get("method")
        if method is None:
            roots = [root["uri"] for root in message.get("result", {}).get("roots", [])]
        elif method in ("notifications/initialized", "notifications/roots/list_changed"):
            if "--roots" in sys.argv:
                send(id=count, method="roots/list")
        elif method == "tools/call":
            if fragile:
                FRAGILE.write_text(str(os.getpid()))
            send(id=message["id"], result=call(message["params"], roots))
            if fragile:
                sys.exit(1)
        elif method in RESULTS:
            send(id=message["id"], result=RESULTS[method])
        elif "id" in message:
            send(id=message["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()
