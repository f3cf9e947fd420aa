"""Writes gateway.ld beside this file, from the functions that a gateway on stdio runs. Needs valgrind.

Usage: python3 link/record.py target/release/hermes-mcp
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# Of a function's name. The rest would make the file twice as large, and spare few pages.
NAME_LENGTH = 50

# Parts of names that run, though not under valgrind, or only with other timing or input.
UNSEEN = ["sha2", "pidfd", "io12registration", "3std4time", "serde_json", "jsonc_parser7scanner", "5Roots"]
UNSEEN += ["BalancingContext", "driftsort_main", "defragmentPage", "pager", "pcache"]

# By then the history has been written, and its thread has ended.
LINGER_SECONDS = 4

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"roots": {}},
    "clientInfo": {"name": "c", "version": "1"},
}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
RESULTS = {
    "initialize": {**HELLO, "capabilities": {"tools": {}}, "serverInfo": HELLO["clientInfo"]},
    "tools/list": {"tools": [{"name": "echo", "description": "Repeats a text.", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "text"}]},
    "ping": {},
}


def serve() -> None:
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = RESULTS.get(request["method"])
            outcome = {"error": {"code": -32601, "message": "no"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def use(command: list[str], home: Path) -> None:
    profiler = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    profiler.append(f"--callgrind-out-file={home}/profile.%p")
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "HERMES_HOME": str(home)}
    with subprocess.Popen(
        profiler + command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as gateway:

        def send(**message: Any) -> Any:
            assert gateway.stdout
            print(json.dumps({"jsonrpc": "2.0", **message}), file=gateway.stdin, flush=True)
            replies = (reply for reply in map(json.loads, gateway.stdout) if "method" not in reply)
            return next(replies)["result"] if "id" in message else None

        send(id=0, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        tool = send(id=0, method="tools/list")["tools"][0]["name"]
        # Enough to fill a block of the history.
        for number in range(5000):
            send(id=number, method="tools/call", params={"name": tool, "arguments": {"text": "text"}})
        time.sleep(LINGER_SECONDS)


def names_run_by(binary: str) -> set[str]:
    server = [sys.executable, str(Path(__file__).resolve()), "--serve"]
    with tempfile.TemporaryDirectory() as folder:
        home, entry = Path(folder), {"command": server[0], "args": server[1:]}
        config = {"mcp_servers": {"a": entry}, "hermes_mcp": {"startup_wait": 60}}
        (home / "config.yaml").write_text(json.dumps(config))
        # Each runs without a cache, and then with one.
        for arguments in [[], ["--client", "claude-code", "--wrapped", "b", "--", *server]] * 2:
            use([binary, "run", *arguments], home)
        lines = (line for profile in home.glob("profile.*") for line in profile.read_text().splitlines())
        # Callgrind marks a recursive call with a quote.
        ran = {line.removeprefix("fn=").partition("'")[0] for line in lines if line.startswith("fn=")}
    return ran & set(subprocess.check_output(["nm", "--defined-only", "-j", binary], text=True).split())


def pattern(name: str) -> str:
    """Without the hashes, which each build changes."""
    return re.sub(r"(17h[0-9a-f]{16}E|\.llvm\.).*", "", name)[:NAME_LENGTH]


def main() -> None:
    sections = sorted({f".text*.{pattern(name)}*\n" for name in names_run_by(sys.argv[1])})
    sections += [f".text*{part}*\n" for part in UNSEEN]
    head = "/* Written by record.py. */\nSECTIONS { .text.gateway : { *(\n"
    Path(__file__).with_name("gateway.ld").write_text(
        f"{head}{''.join(sections)}) }} }} INSERT BEFORE .text;\n"
    )


if __name__ == "__main__":
    serve() if sys.argv[1] == "--serve" else main()
