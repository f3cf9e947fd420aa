// Answers a server's question through the gateway's HTTP endpoint, with an official TypeScript client.

import assert from "node:assert/strict";

import { Client as Client2, StreamableHTTPClientTransport as Transport2 } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [sdk, revision, url] = process.argv.slice(2);
const identity = { name: "interop", version: "1.0.0" };
const capabilities = { elicitation: {} };
const options = { requestInit: { headers: { Authorization: `Bearer ${process.env.HERMES_MCP_TOKEN}` } } };

const asked = [];
function answer({ params }) {
  asked.push(params.message);
  return { action: "accept", content: { username: "ada", email: "ada@example.com" } };
}

async function connect() {
  if (sdk === "typescript-1") {
    const client = new Client1(identity, { capabilities });
    const transport = new Transport1(new URL(url), options);
    client.setRequestHandler(ElicitRequestSchema, answer);
    await client.connect(transport);
    return { client, agreed: transport.protocolVersion };
  }
  const mode = revision === "2026-07-28" ? "auto" : "legacy";
  const client = new Client2(identity, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", answer);
  await client.connect(new Transport2(new URL(url), options));
  return { client, agreed: client.getNegotiatedProtocolVersion() };
}

const { client, agreed } = await connect();
try {
  assert.equal(agreed, revision);
  const result = await client.callTool({ name: "test_elicitation", arguments: { message: "Who?" } });
  assert.deepEqual(asked, ["Who?"]);
  assert.match(result.content[0].text, /ada@example\.com/u);

  const { resources } = await client.listResources();
  const { contents } = await client.readResource({ uri: resources[0].uri });
  assert.match(contents[0].text, /static text/u);
  const { messages } = await client.getPrompt({ name: "test_simple_prompt" });
  assert.match(messages[0].content.text, /simple prompt/u);
} finally {
  await client.close();
}
