// A server whose tools are those of a JSON file, as it is at the start. Each answers with its arguments, or with the
// `result` that the file gives it. `confirm` asks the user first.
//
// Usage: node listed.mjs FILE

import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const file = process.argv[2];
const { tools, stderr = "", exit } = JSON.parse(readFileSync(file, "utf8"));
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const asText = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

appendFileSync(`${file}.starts`, ".");
console.error(stderr);
if (exit) process.exit(exit);

for await (const line of createInterface(process.stdin)) {
  const { id, method, params, result } = JSON.parse(line);
  if (id === undefined) continue;
  if (!method) {
    send({ id: Number(id.slice("for-".length)), result: asText(result) });
  } else if (method === "initialize") {
    const serverInfo = { name: "listed", version: "1" };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: tools.map((tool) => ({ inputSchema: { type: "object" }, ...tool })) } });
  } else if (method !== "tools/call") {
    send({ id, error: { code: -32601, message: "Method not found" } });
  } else if (params.name === "confirm") {
    const requestedSchema = { type: "object", properties: { seats: { type: "integer", maximum: 9 } } };
    send({ id: `for-${id}`, method: "elicitation/create", params: { message: stderr, requestedSchema } });
  } else if (params.name !== "hang") {
    appendFileSync(`${file}.calls`, ".");
    console.error(`called ${params.name}`);
    send({ id, result: tools.find((tool) => tool.name === params.name).result ?? asText(params.arguments) });
  }
}
