"""FastMCP's proxy on stdio, in front of the command in the arguments."""

import asyncio
import sys

import fastmcp
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main() -> None:
    fastmcp.settings.check_for_updates = "off"
    # A client that is already connected spares the proxy a handshake for each call.
    async with fastmcp.Client(StdioTransport(sys.argv[1], sys.argv[2:])) as client:
        await create_proxy(client).run_stdio_async(show_banner=False)


asyncio.run(main())
