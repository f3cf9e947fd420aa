// Plays the user of `dashboard`, with real gateways behind it. Any error in a page, or breach of its policy, fails.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { chromium } from "playwright-core";

import { startProvider, startServer } from "./provider.mjs";

const { BINARY, CHROMIUM, PATH } = process.env;
const LISTED = fileURLToPath(new URL("listed.mjs", import.meta.url));
// Only a failing check waits this long.
const PATIENCE = 60_000;
const HOSTILE = `"'></title></textarea></pre><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;`;
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const browser = await chromium.launch({ executablePath: CHROMIUM });
after(async () => {
  await browser.close();
  // The provider's servers end only with the process.
  setTimeout(() => process.exit(), 100);
});

async function until(what, holds, deadline = Date.now() + PATIENCE) {
  if (await holds()) return;
  assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
  await sleep(50);
  await until(what, holds, deadline);
}

// A home, and all that a check starts in it.
class Scene {
  home = mkdtempSync(join(tmpdir(), "hermes-"));
  env = { PATH, HOME: this.home, HERMES_HOME: this.home, HERMES_MANAGED_DIR: join(this.home, "managed") };
  endings = [];
  faults = [];

  write(file, value) {
    mkdirSync(dirname(join(this.home, file)), { recursive: true });
    writeFileSync(join(this.home, file), JSON.stringify(value, null, 2));
  }

  server(file, listing) {
    this.write(file, listing);
    return { command: process.execPath, args: [LISTED, join(this.home, file)] };
  }

  // How many `starts` or `calls` the server of that file has had.
  count(file, what) {
    const tally = join(this.home, `${file}.${what}`);
    return existsSync(tally) ? readFileSync(tally).length : 0;
  }

  configure(servers, settings = {}) {
    this.write("config.yaml", { hermes_mcp: { startup_wait: "50s", ...settings }, mcp_servers: servers });
  }

  async agent(name, args = ["run"]) {
    const client = new Client({ name, version: "1" });
    this.endings.push(() => client.close());
    await client.connect(new StdioClientTransport({ command: BINARY, args, env: this.env, cwd: this.home, stderr: "ignore" }));
    client.names = async () => (await client.listTools()).tools.map((tool) => tool.name);
    await client.names();
    return client;
  }

  async open(options = {}) {
    const stdio = ["ignore", "pipe", "ignore"];
    const child = spawn(BINARY, ["dashboard", "--no-browser"], { env: this.env, cwd: this.home, stdio });
    const ended = once(child, "exit");
    this.stop = () => (child.kill(), ended);
    const [link] = await once(createInterface(child.stdout), "line");
    const context = await browser.newContext(options);
    this.endings.push(this.stop, () => context.close());
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()));
    page.on("console", (line) => line.text().includes("Content Security") && this.faults.push(line.text()));
    page.on("request", (it) => new URL(it.url()).origin === new URL(link).origin || this.faults.push(it.url()));
    await page.goto(link);
    return page;
  }
}

function check(name, play) {
  test(name, async () => {
    const scene = new Scene();
    try {
      await play(scene);
      assert.deepEqual(scene.faults, []);
    } finally {
      await Promise.all(scene.endings.map((end) => end()));
      rmSync(scene.home, { recursive: true, maxRetries: 5 });
    }
  });
}

const listing = (description) => ({ tools: [{ name: "echo", description }, { name: "other" }] });
const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
const follow = (within, name) => within.getByRole("link", { name, exact: true }).first().click();
const see = (within, text) => within.getByText(text).first().waitFor();

check("a server's text stays text on every screen, and fits a narrow window", async (scene) => {
  const [server, tool] = [`../s${HOSTILE}`, `t/../?#${HOSTILE}`];
  const properties = {
    [HOSTILE]: { type: "string", description: HOSTILE, default: HOSTILE },
    action: { enum: [HOSTILE, "b"] },
    body: { type: "string" },
  };
  const svg = { type: "image", mimeType: "image/svg+xml", data: btoa("<svg onload='alert(3)'/>") };
  const content = [{ type: "text", text: `r${HOSTILE}` }, svg, { type: "image", mimeType: "image/png", data: PIXEL }];
  const description = `d\u202E${HOSTILE}${"w".repeat(500)}`;
  const tools = [{ name: tool, description, inputSchema: { type: "object", properties }, result: { content } }];
  scene.configure(
    { [server]: scene.server("a", { tools, stderr: `l${HOSTILE}` }), down: scene.server("b", { stderr: `e${HOSTILE}`, exit: 1 }) },
    { history: "full", rules: [{ ask: "*.t*", when: { asked: "*" } }] },
  );
  const agent = await scene.agent(`a${HOSTILE}`);
  const page = await scene.open({ viewport: { width: 400, height: 800 }, colorScheme: "dark" });
  async function assertInert(...texts) {
    await Promise.all(texts.map((text) => see(page, text)));
    assert.equal(await page.locator("body script, [onerror], [src=x]").count(), 0);
    assert.doesNotMatch(await page.content(), /\u202E/u);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  }

  const [name] = await agent.names();
  const call = agent.callTool({ name, arguments: { asked: `q${HOSTILE}` } }, undefined, { timeout: PATIENCE });
  await assertInert(server, `e${HOSTILE}`, `a${HOSTILE} wants to call ${server}.${tool}`);
  await press(page, "Allow");
  await call;
  await follow(page, server);
  await assertInert(tool, `d${HOSTILE}`, `l${HOSTILE}`);
  await follow(page, tool);
  await page.getByLabel(HOSTILE, { exact: true }).fill(HOSTILE);
  await page.getByLabel("action").selectOption(HOSTILE);
  await page.getByLabel("body").fill(`${HOSTILE}\nmore`);
  await press(page, "Run");
  await press(page, "Allow");
  await assertInert(`r${HOSTILE}`);
  await until("the picture", () => page.locator(".job img").evaluate((image) => image.naturalWidth === 1));
  await page.reload();
  assert.equal(await page.getByLabel("body").inputValue(), `${HOSTILE}\nmore`);

  await follow(page, "All its calls");
  await assertInert(`a${HOSTILE}`, /^dashboard$/u);
  await follow(page, `${server}.${tool}`);
  await assertInert(`r${HOSTILE}`);
  const sent = JSON.parse(await page.locator("#contents pre").first().textContent());
  assert.deepEqual(sent, { [HOSTILE]: HOSTILE, action: HOSTILE, body: `${HOSTILE}\nmore` });
});

check("a refresh keeps focus, selection, scroll and typing, and the end is shown", async (scene) => {
  const stderr = Array.from({ length: 100 }, (_, number) => `line ${number}`).join("\n");
  scene.configure({ demo: scene.server("a", { tools: [{ name: "echo" }, { name: "other" }], stderr }) });
  const [agent, page] = [await scene.agent("tests"), await scene.open({ viewport: { width: 1000, height: 500 } })];
  const call = (tool) => agent.callTool({ name: `demo__${tool}` });
  await page.keyboard.press("Tab");
  assert.equal(await page.locator(":focus").textContent(), "Skip to the content");
  await page.getByRole("button", { name: "Restart" }).focus();
  await call("echo");
  await see(page, "1 call");
  assert.equal(await page.locator(":focus").textContent(), "Restart");

  await follow(page, "demo");
  const log = page.locator("#log-lines");
  const distanceFromEnd = () => log.evaluate((it) => Math.round(it.scrollHeight - it.scrollTop - it.clientHeight));
  await call("other");
  await see(log, "called other");
  assert.ok((await distanceFromEnd()) <= 1);
  await log.getByText("line 12", { exact: true }).selectText();
  const view = () => log.evaluate((it) => [it.scrollTop, it.getBoundingClientRect().top, String(getSelection()).trim()]);
  const before = await view();
  await call("other");
  await log.getByText("called other").nth(1).waitFor();
  assert.deepEqual([await view(), before[2]], [before, "line 12"]);

  await follow(page, "Calls");
  await page.locator("#call-2 a").focus();
  await call("other");
  await page.locator("#call-4").waitFor();
  assert.equal(await page.locator("#call-2 a:focus").count(), 1);
  await page.getByLabel("Tool").pressSequentially("ec");
  await call("echo");
  await page.locator("#call-5").waitFor();
  await page.keyboard.type("ho");
  await page.keyboard.press("Enter");
  await page.waitForURL(/\/calls\?tool=echo&token=/u);
  await page.locator("#call-1").waitFor();
  assert.equal(await page.locator(".call-table tbody tr").count(), 2);
  assert.equal(scene.count("a", "starts"), 1);

  await scene.stop();
  await page.getByRole("alert").getByText("The dashboard has stopped").waitFor();
  assert.match(await page.title(), /^Disconnected/u);
});

check("restart, disable, enable, turning a tool off and on, and approving", async (scene) => {
  scene.configure({ demo: { ...scene.server("a", listing("Echoes")), pin_tools: true } });
  const [agent, page] = [await scene.agent("tests"), await scene.open()];
  const offers = (...names) => until(`the tools ${names}`, async () => `${await agent.names()}` === `${names}`);
  await page.getByRole("button", { name: "Disable" }).press("Enter");
  await see(page.getByRole("status"), "Disabled demo.");
  await offers();
  assert.equal(await page.locator(":focus").textContent(), "Enable");
  await page.keyboard.press("Enter");
  await offers("demo__echo", "demo__other");

  await follow(page, "demo");
  const row = page.locator("#tool-table tr", { hasText: "other" });
  await press(row, "Turn off");
  await offers("demo__echo");
  await press(row, "Turn on");
  await offers("demo__echo", "demo__other");

  scene.server("a", listing(`Echoes\u200B ${HOSTILE}`));
  await press(page, "Restart");
  await see(page.locator("ins"), String.raw`Echoes\u{200b}`);
  await see(page.locator("del"), '"Echoes"');
  await offers("demo__other");
  await press(page, "Approve");
  await offers("demo__echo", "demo__other");

  await page.route("**/disable?*", (route) => route.continue({ url: route.request().url().replace("=demo", "=gone") }));
  await press(page, "Disable");
  await see(page.locator("#notice"), "There is no server 'gone'");
});

check("a wrapped server's tool is tried, questioned, cancelled and denied", async (scene) => {
  const tools = ["echo", "confirm", "hang"].map((name) => ({ name }));
  const { command, args } = scene.server("a", { tools, stderr: "How many seats?" });
  const words = ["run", "--client", "cursor", "--wrapped", "own", "--", command, ...args];
  scene.write(".cursor/mcp.json", { mcpServers: { own: { command: BINARY, args: words } } });
  scene.configure({}, { rules: [{ ask: "own.echo" }] });
  await scene.agent("cursor", words);
  const page = await scene.open();
  async function run(tool) {
    await follow(page, "own");
    await follow(page, tool);
    await press(page, "Run");
  }
  await see(page, "wrapped for Cursor");

  await run("confirm");
  await see(page, "How many seats?");
  await page.getByLabel("seats").fill("10");
  await press(page, "Send");
  await see(page.locator("#notice"), "must be at most 9");
  await page.getByLabel("seats").fill("2");
  await press(page, "Send");
  await see(page, '{"action":"accept","content":{"seats":2}}');
  await press(page, "Run");
  await press(page, "Decline");
  await see(page, '{"action":"decline"}');

  await run("hang");
  await press(page, "Cancel");
  await see(page, "cancelled");

  await run("echo");
  await until("the title", async () => (await page.title()).startsWith("(1 waiting)"));
  await press(page, "Deny");
  await see(page, "did not approve");
  assert.equal(scene.count("a", "calls"), 0);
});

check("a login at a real provider, which never learns the link", async (scene) => {
  scene.configure({ notes: { url: await startServer(await startProvider()) } });
  const [agent, page] = [await scene.agent("tests"), await scene.open()];
  const referrers = [];
  // The provider's own pages name a font on the web.
  await page.context().route((url) => url.hostname !== "127.0.0.1", (route) => route.abort());
  page.context().on("request", (it) => new URL(it.url()).port === new URL(page.url()).port || referrers.push(it.headers().referer));
  await see(page, "hermes-mcp login notes");
  await press(page, "Log in");
  const [provider] = await Promise.all([page.context().waitForEvent("page"), follow(page, "Open the login page")]);
  await provider.locator("[name=login]").fill("ada");
  await provider.locator("[name=password]").fill("any");
  await press(provider, "Sign-in");
  await press(provider, "Continue");
  await see(page, "Logged in to notes: 1 tool.");
  await until("the gateway to follow", async () => (await agent.names()).includes("notes__whoami"));
  assert.ok(referrers.length > 0);
  assert.doesNotMatch(referrers.join(" "), /token=/u);
});
