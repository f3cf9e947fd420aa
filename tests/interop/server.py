"""A server on the official Python SDK. It listens on the socket that `remote.py` has bound."""

import os
import socket
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("interop")


@server.tool()
def echo(message: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Message"})]) -> str:
    """Repeats a message, which the SDK wants in a header too."""
    return f"Echo: {message}"


if __name__ == "__main__":
    config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=int(os.environ["SOCKET_FD"]))])
