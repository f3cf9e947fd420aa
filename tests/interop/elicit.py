"""Answers a server's question through the gateway's HTTP endpoint, with the official Python client."""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitRequestParams, ElicitResult, TextContent


async def check(revision: str, url: str) -> None:
    asked = []

    async def answer(context: object, params: ElicitRequestParams) -> ElicitResult:
        asked.append(params.message)
        return ElicitResult(action="accept", content={"username": "ada", "email": "ada@example.com"})

    headers = {"Authorization": f"Bearer {os.environ['HERMES_MCP_TOKEN']}"}
    mode = "auto" if revision == "2026-07-28" else "legacy"
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(
            streamable_http_client(url, http_client=http), mode=mode, elicitation_callback=answer
        ) as client,
    ):
        assert client.protocol_version == revision, client.protocol_version
        block = (await client.call_tool("test_elicitation", {"message": "Who?"})).content[0]
        assert asked == ["Who?"], asked
        assert isinstance(block, TextContent) and "ada@example.com" in block.text, block

        resource = (await client.list_resources()).resources[0]
        assert "static text" in str(await client.read_resource(resource.uri))
        assert "simple prompt" in str(await client.get_prompt("test_simple_prompt"))


if __name__ == "__main__":
    asyncio.run(check(*sys.argv[1:]))
