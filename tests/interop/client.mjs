// Drives the gateway with an official TypeScript client. `run` supplies the arguments and the home.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Transport2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/stdio.js";

const [sdk, revision, victim, binary, callsFile] = process.argv.slice(2);
const calls = JSON.parse(readFileSync(callsFile, "utf8"));

async function connect() {
  const identity = { name: "interop", version: "1.0.0" };
  // The SDKs would otherwise keep HERMES_HOME from the gateway.
  const launch = { command: binary, args: ["run"], env: process.env };
  if (sdk === "typescript-1") {
    const client = new Client1(identity);
    const transport = new Transport1(launch);
    // This SDK tells only its transport which revision was agreed.
    let agreed;
    transport.setProtocolVersion = (version) => (agreed = version);
    await client.connect(transport);
    return { client, agreed };
  }
  const mode = revision === "2026-07-28" ? "auto" : "legacy";
  const client = new Client2(identity, { versionNegotiation: { mode } });
  await client.connect(new Transport2(launch));
  return { client, agreed: client.getNegotiatedProtocolVersion() };
}

async function checkCall(client, { tool, arguments: args, pattern }) {
  const result = await client.callTool({ name: tool, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  assert.match(result.content[0].text, new RegExp(pattern, "u"));
}

function pidOf(server) {
  const rows = JSON.parse(execFileSync(binary, ["status", "--json"], { encoding: "utf8" }));
  const { pid } = rows.find((row) => row.name === server);
  assert.ok(pid > 1, `${server} has no process`);
  return pid;
}

const { client, agreed } = await connect();
try {
  assert.equal(agreed, revision);
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  for (const call of Object.values(calls)) {
    assert.ok(names.includes(call.tool), `${call.tool} is not among ${names}`);
    await checkCall(client, call);
  }

  const killed = pidOf(victim);
  process.kill(killed, "SIGKILL");
  await checkCall(client, calls[victim]);
  assert.notEqual(pidOf(victim), killed);
} finally {
  await client.close();
}
