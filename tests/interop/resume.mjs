// Calls through a proxy that cuts all its connections when the server asks its question. `resume` supplies the URL.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";

import { Client as Client2, StreamableHTTPClientTransport as Transport2 } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const gateway = new URL(process.argv[2]);
const call = { name: "test_elicitation", arguments: { message: "Who?" } };
const answer = { action: "accept", content: { username: "ada", email: "ada@example.com" } };

const sockets = [];
const proxy = createServer((near) => {
  const far = connect(Number(gateway.port), gateway.hostname);
  near.pipe(far).pipe(near);
  near.on("data", (bytes) => /^last-event-id:/imu.test(bytes) && proxy.emit("resumed"));
  sockets.push(...[near, far].map((socket) => socket.on("error", () => {})));
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const url = new URL(gateway);
url.port = proxy.address().port;

function cut() {
  sockets.splice(0).forEach((socket) => socket.destroy());
}

async function check(name, Client, Transport, elicitation) {
  const client = new Client({ name: "interop", version: "1.0.0" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(elicitation, async () => {
    cut();
    await once(proxy, "resumed");
    return answer;
  });
  await client.connect(new Transport(url));
  assert.match((await client.callTool(call)).content[0].text, /ada@example/u);
  await client.close();
  console.log(`ok      ${name} gets the result of a call whose connection was cut`);
}

await check("version 1", Client1, Transport1, ElicitRequestSchema);
await check("version 2", Client2, Transport2, "elicitation/create");
cut();
proxy.close();
