// Plays a host of MCP Apps and its user, with the official client, `AppBridge` and example servers. What works with the
// servers directly must work through the gateway.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import {
  AppBridge,
  getToolUiResourceUri,
  isToolVisibilityAppOnly,
  RESOURCE_MIME_TYPE,
} from "@modelcontextprotocol/ext-apps/app-bridge";
import { chromium } from "playwright-core";

const { BINARY, CHROMIUM, PATH } = process.env;
// Only a failing check waits this long.
const PATIENCE = 60_000;
const TOKEN = "a-token-for-the-apps-check";
const HOST = { name: "interop", version: "1.0.0" };
const SHOWS_APPS = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [RESOURCE_MIME_TYPE] } } };
const HANDSHAKE = { mode: "legacy" };
const STATELESS = { mode: { pin: "2026-07-28" } };
const MERGED = ["clock__get_time", "monitor__get_system_info"];

const EXAMPLES = { clock: "server-basic-vanillajs", monitor: "server-system-monitor" };
const fileOf = (server, file) =>
  fileURLToPath(new URL(`node_modules/@modelcontextprotocol/${EXAMPLES[server]}/dist/${file}`, import.meta.url));
const entryOf = (server) => ({ command: process.execPath, args: [fileOf(server, "index.js"), "--stdio"] });

const browser = await chromium.launch({ executablePath: CHROMIUM });
const profile = await browser.newContext({ offline: true });
profile.setDefaultTimeout(PATIENCE);
after(() => browser.close());

// Joins a bridge in this process to a view in a sandboxed frame. It emits `reply` for each of the view's tool calls.
class FrameTransport extends EventEmitter {
  calls = new Set();

  constructor(page, html) {
    super();
    Object.assign(this, { page, html });
  }

  async start() {
    await this.page.exposeFunction("toHost", (message) => {
      if (message.method === "tools/call") this.calls.add(message.id);
      this.onmessage(message);
    });
    await this.page.evaluate((srcdoc) => {
      addEventListener("message", ({ data }) => window.toHost(data));
      const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", srcdoc });
      document.body.append(Object.assign(frame, { width: 600, height: 680 }));
    }, this.html);
  }

  async send(message) {
    await this.page.evaluate((data) => frames[0].postMessage(data, "*"), message);
    if (!message.method && this.calls.delete(message.id)) this.emit("reply", message);
  }

  close() {
    this.onclose();
  }
}

// A home, and all that a check starts in it.
class Scene {
  home = mkdtempSync(join(tmpdir(), "hermes-"));
  env = { PATH, HOME: this.home, HERMES_HOME: this.home, HERMES_MANAGED_DIR: join(this.home, "managed") };
  endings = [];

  configure(rules = []) {
    const servers = { clock: entryOf("clock"), monitor: entryOf("monitor") };
    const config = { hermes_mcp: { startup_wait: "50s", rules }, mcp_servers: servers };
    writeFileSync(join(this.home, "config.yaml"), JSON.stringify(config));
  }

  stdio(entry) {
    return new StdioClientTransport({ ...entry, env: this.env, cwd: this.home, stderr: "ignore" });
  }

  run(...flags) {
    return this.stdio({ command: BINARY, args: ["run", ...flags] });
  }

  // Gives a function that makes a transport to a path under `/mcp`.
  async listen() {
    const options = { env: { ...this.env, HERMES_MCP_TOKEN: TOKEN }, stdio: ["ignore", "ignore", "pipe"] };
    const child = spawn(BINARY, ["run", "--listen", "127.0.0.1:0"], options);
    const ended = once(child, "exit");
    this.endings.push(() => (child.kill(), ended));
    const requestInit = { headers: { Authorization: `Bearer ${TOKEN}` } };
    for await (const line of createInterface(child.stderr)) {
      const url = line.split("is listening on ")[1];
      if (url) return (path) => new StreamableHTTPClientTransport(new URL(url + path), { requestInit });
    }
    assert.fail("the gateway ended without listening");
  }

  async connect(transport, versionNegotiation, capabilities = SHOWS_APPS) {
    const client = new Client(HOST, { capabilities, versionNegotiation });
    this.endings.push(() => client.close());
    await client.connect(transport);
    return client;
  }

  // Calls a tool as a model would, and shows the result in its view. `reply` is that to the view's first call.
  async show(client, server, name, input = {}) {
    const tool = (await client.listTools()).tools.find((it) => it.name === name);
    const [result, { contents }] = await Promise.all([
      client.callTool({ name, arguments: input }),
      client.readResource({ uri: getToolUiResourceUri(tool) }),
    ]);
    assert.equal(contents[0].mimeType, RESOURCE_MIME_TYPE);
    const html = contents[0].text;
    assert.ok(html === readFileSync(fileOf(server, "mcp-app.html"), "utf8"), "the view is not the server's");

    const page = await profile.newPage();
    const bridge = new AppBridge(client, HOST, { serverTools: {} });
    this.endings.push(() => page.close(), () => bridge.close());
    const transport = new FrameTransport(page, html);
    const reply = once(transport, "reply").then(([message]) => message);
    const initialized = new Promise((resolve) => bridge.addEventListener("initialized", resolve));
    await bridge.connect(transport);
    await initialized;
    await bridge.sendToolInput({ arguments: input });
    await bridge.sendToolResult(result);
    return { view: page.frameLocator("iframe"), result: result.structuredContent, reply };
  }
}

function check(name, play) {
  test(name, { timeout: PATIENCE }, (context) => {
    const scene = new Scene();
    context.after(async () => {
      await scene.endings.reduceRight((earlier, end) => earlier.then(end), Promise.resolve());
      rmSync(scene.home, { recursive: true, maxRetries: 5 });
    });
    return play(scene, context);
  });
}

const sees = (view, selector, hasText) => view.locator(selector, { hasText }).waitFor();
// A sandboxed frame has its own process, and Chromium can lose a mouse click on one that it has only just drawn.
const askForTime = (view) => view.getByRole("button", { name: "Get Server Time" }).dispatchEvent("click");
// The merged gateway adds tools of its own for each server's resources.
const namesOf = (tools) => tools.map((tool) => tool.name).filter((name) => !/_resources?$/u.test(name));
const listedTo = async (client) => namesOf((await client.listTools()).tools);
const offeredToModel = async (client) =>
  namesOf((await client.listTools()).tools.filter((tool) => !isToolVisibilityAppOnly(tool)));

function outputOf(reply) {
  assert.ok(reply.result?.structuredContent, `the view's call failed: ${JSON.stringify(reply)}`);
  return reply.result.structuredContent;
}

// Its button calls `get-time`, the tool that the model has called.
async function useClock(scene, client, name) {
  const { view, result, reply } = await scene.show(client, "clock", name);
  await sees(view, "#server-time", result.time);
  await askForTime(view);
  const { time } = outputOf(await reply);
  assert.notEqual(time, result.time);
  await sees(view, "#server-time", time);
}

// Once it has its result it calls `poll-system-stats`, which is only for apps.
async function useMonitor(scene, client, name) {
  const { view, reply } = await scene.show(client, "monitor", name);
  await sees(view, "#info-hostname", hostname());
  assert.ok(outputOf(await reply).memory);
  await sees(view, "#memory-percent", /\d%/u);
}

async function useMerged(scene, client) {
  assert.deepEqual(await offeredToModel(client), MERGED);
  await Promise.all([useClock(scene, client, MERGED[0]), useMonitor(scene, client, MERGED[1])]);
}

async function useMonitorAlone(scene, client) {
  assert.deepEqual(await offeredToModel(client), ["get-system-info"]);
  await useMonitor(scene, client, "get-system-info");
}

check("directly", async (scene) => {
  const connect = (server) => scene.connect(scene.stdio(entryOf(server)), HANDSHAKE);
  const [clock, monitor] = await Promise.all([connect("clock"), connect("monitor")]);
  await Promise.all([useClock(scene, clock, "get-time"), useMonitorAlone(scene, monitor)]);
});

check("merged, on stdio", async (scene) => {
  scene.configure();
  await useMerged(scene, await scene.connect(scene.run(), HANDSHAKE));
});

check("under its own names, on stdio", async (scene) => {
  scene.configure();
  await useMonitorAlone(scene, await scene.connect(scene.run("--server", "monitor"), STATELESS));
});

check("on HTTP", async (scene, context) => {
  scene.configure();
  const route = await scene.listen();
  await context.test("merged", async () => useMerged(scene, await scene.connect(route(""), STATELESS)));
  await context.test("under its own names", async () => {
    await useMonitorAlone(scene, await scene.connect(route("/monitor"), HANDSHAKE));
  });
  await context.test("a client that shows no apps is not listed their tools", async () => {
    assert.deepEqual(await listedTo(await scene.connect(route(""), HANDSHAKE, {})), MERGED);
    assert.deepEqual(await listedTo(await scene.connect(route("/monitor"), HANDSHAKE, {})), ["get-system-info"]);
  });
});

check("rules stop an app's calls", async (scene) => {
  scene.configure([{ deny: "clock.get-time", unless: { caller: "model" } }, { deny: "monitor.poll-*" }]);
  const client = await scene.connect(scene.run(), HANDSHAKE);
  const [clock, monitor] = await Promise.all([
    scene.show(client, "clock", MERGED[0], { caller: "model" }),
    scene.show(client, "monitor", MERGED[1]),
  ]);
  await sees(clock.view, "#server-time", clock.result.time);
  await askForTime(clock.view);
  assert.match(JSON.stringify(await clock.reply), /deny.*clock\.get-time/u);
  await sees(clock.view, "#server-time", "[ERROR]");
  assert.match(JSON.stringify(await monitor.reply), /deny.*monitor\.poll-\*/u);
  await sees(monitor.view, "#status-text", "Error");
});
