// Runs tasks through the gateway with the official TypeScript clients. `tasks` supplies the binary and the home.

import assert from "node:assert/strict";

import { Client as Client2 } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport as Transport2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const identity = { name: "interop", version: "1.0.0" };
const gateway = { command: process.argv[2], args: ["run"], env: process.env };
const answer = { action: "accept", content: { interpretation: "historical", ok: true } };

// Each of them asks a question on its way.
const research = { name: "old__simulate_research_query", arguments: { topic: "Oslo", ambiguous: true } };
const deletion = { name: "new__confirm_delete", arguments: {} };

function check(what, result, words) {
  assert.match(result.content[0].text, words);
  console.log(`ok      ${what}`);
}

async function withExtension() {
  const tasks = new TasksClientExtension();
  const options = { capabilities: { elicitation: {} }, extensions: [tasks], versionNegotiation: { mode: "auto" } };
  const client = new Client2(identity, options);
  async function onUpdate({ taskId, inputRequests }) {
    if (inputRequests) {
      await tasks.update(taskId, Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answer])));
    }
  }
  async function run(call) {
    const { kind, task } = await tasks.callTool(call);
    assert.equal(kind, "task");
    return (await tasks.waitFor(task.taskId, { onUpdate })).result;
  }
  await client.connect(new Transport2(gateway));
  try {
    check("the extension, with a server that has it", await run(deletion), /Deleted/u);
    check("the extension, with a 2025-11-25 server", await run(research), /historical/u);
  } finally {
    await client.close();
  }
}

async function withHandshake() {
  const client = new Client1(identity, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => answer);
  await client.connect(new Transport1(gateway));
  try {
    await client.listTools();
    const messages = [];
    for await (const message of client.experimental.tasks.callToolStream(research)) {
      messages.push(message);
    }
    assert.equal(messages[0].type, "taskCreated");
    check("a task of 2025-11-25", messages.at(-1).result, /historical/u);
    check("a plain call, with a 2025-11-25 server", await client.callTool(research), /historical/u);
    check("a plain call, with a server that has the extension", await client.callTool(deletion), /Deleted/u);
  } finally {
    await client.close();
  }
}

await withExtension();
await withHandshake();
