// Uses server-everything's richer tools through the gateway. `run` supplies the binary and the home.

import assert from "node:assert/strict";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";

const capabilities = { sampling: {}, elicitation: {}, roots: {} };
const client = new Client({ name: "interop", version: "1.0.0" }, { capabilities });
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  role: "assistant",
  model: "scripted",
  content: { type: "text", text: "Oslo" },
}));
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Lyon" } }));
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///srv/kyoto" }] }));

async function call(tool, args, options) {
  const result = await client.callTool({ name: `everything__${tool}`, arguments: args }, undefined, options);
  assert.ok(!result.isError, JSON.stringify(result));
  return result.content;
}

await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["run"], env: process.env }));
try {
  await client.listTools();
  assert.match(JSON.stringify(await call("trigger_sampling_request", { prompt: "A city?" })), /Oslo/u);
  assert.match(JSON.stringify(await call("trigger_elicitation_request", {})), /Lyon/u);
  assert.match(JSON.stringify(await call("get_roots_list", {})), /srv\/kyoto/u);

  const image = (await call("get_tiny_image", {})).find((block) => block.type === "image");
  assert.equal(Buffer.from(image.data, "base64").toString("latin1", 1, 4), "PNG");
  const links = await call("get_resource_links", { count: 2 });
  assert.equal(links.filter((block) => block.type === "resource_link").length, 2);

  const steps = [];
  await call("trigger_long_running_operation", { duration: 1, steps: 4 }, { onprogress: (step) => steps.push(step.progress) });
  // The SDK drops a last report that it reads together with the result.
  assert.deepEqual(steps.slice(0, 2), [1, 2]);
} finally {
  await client.close();
}
