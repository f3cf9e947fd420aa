"""Restarts a remote server under a running gateway. `run` supplies the arguments and the home."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from client import Call, check_call

ECHO = Call(tool="remote__echo", arguments={"message": "naïve 日本語"}, pattern="^Echo: naïve 日本語$")


@contextmanager
def serving(command: list[str], port: int) -> Iterator[int]:
    """Starts the server and yields its port, which refuses connections until the server is up."""
    with socket.socket() as bound:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(("127.0.0.1", port))
        port = bound.getsockname()[1]
        environment = {"PATH": os.environ["PATH"], "SOCKET_FD": str(bound.fileno())}
        with Path(os.environ["HERMES_HOME"], "server.log").open("a") as log:
            process = subprocess.Popen(
                command, env=environment, pass_fds=[bound.fileno()], stdout=log, stderr=log
            )
    try:
        yield port
    finally:
        process.kill()
        process.wait()


def wait_until_up(port: int) -> None:
    deadline = time.monotonic() + 60
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.05)


async def check(binary: str, revision: str, path: str, command: list[str]) -> None:
    with ExitStack() as server:
        port = server.enter_context(serving(command, 0))
        wait_until_up(port)
        config = {
            "hermes_mcp": {"startup_wait": "50s"},
            "mcp_servers": {"remote": {"url": f"http://127.0.0.1:{port}{path}"}},
        }
        Path(os.environ["HERMES_HOME"], "config.yaml").write_text(json.dumps(config))
        launch = StdioServerParameters(command=binary, args=["run"], env=dict(os.environ))
        async with Client(launch, read_timeout_seconds=60) as client:
            await check_call(client, ECHO)
            # The next call comes once the server is back, and then while it is still starting.
            for waits in (True, False):
                server.close()
                server.enter_context(serving(command, port))
                if waits:
                    wait_until_up(port)
                assert status(binary)["state"] != "parked"
                await check_call(client, ECHO)
                assert status(binary)["protocol_version"] == revision, status(binary)


def status(binary: str) -> dict[str, object]:
    rows = json.loads(subprocess.check_output([binary, "status", "--json"], timeout=60))
    return dict(rows[0])


if __name__ == "__main__":
    binary, revision, path, *command = sys.argv[1:]
    asyncio.run(check(binary, revision, path, command))
