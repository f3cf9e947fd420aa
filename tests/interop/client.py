"""Drives the gateway with the official Python client. `run` supplies the arguments and the home."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, TypedDict

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


class Call(TypedDict):
    """A row of calls.json: a call, and a pattern that its text must match."""

    tool: str
    arguments: dict[str, Any]
    pattern: str


async def check_call(client: Client, call: Call) -> None:
    result = await client.call_tool(call["tool"], call["arguments"])
    assert not result.is_error, result
    block = result.content[0]
    assert isinstance(block, TextContent), block
    assert re.search(call["pattern"], block.text), block.text


def pid_of(binary: str, server: str) -> int:
    rows = json.loads(subprocess.check_output([binary, "status", "--json"], timeout=60))
    pid: int = next(row["pid"] for row in rows if row["name"] == server)
    assert pid > 1, f"{server} has no process"
    return pid


async def check(revision: str, victim: str, binary: str, calls: dict[str, Call]) -> None:
    # The SDK would otherwise keep HERMES_HOME from the gateway.
    launch = StdioServerParameters(command=binary, args=["run"], env=dict(os.environ))
    mode = "auto" if revision == "2026-07-28" else "legacy"
    async with Client(launch, mode=mode, read_timeout_seconds=60) as client:
        assert client.protocol_version == revision, client.protocol_version
        names = [tool.name for tool in (await client.list_tools()).tools]
        for call in calls.values():
            assert call["tool"] in names, f"{call['tool']} is not among {names}"
            await check_call(client, call)

        killed = pid_of(binary, victim)
        os.kill(killed, signal.SIGKILL)
        await check_call(client, calls[victim])
        assert pid_of(binary, victim) != killed


if __name__ == "__main__":
    revision, victim, binary, calls_file = sys.argv[1:]
    asyncio.run(check(revision, victim, binary, json.loads(Path(calls_file).read_bytes())))
