// Plays the user of `login`, `call` and `logout`, and checks what the authorization server saw of it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash, generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { assertion, startProvider, startServer } from "./provider.mjs";

const [binary, check] = process.argv.slice(2);
const home = process.env.HERMES_HOME;
const LOGIN_NEEDED = 4;

// Only so that a hang ends with a log.
setTimeout(() => assert.fail("the check hangs"), 120_000);

function configure(servers) {
  writeFileSync(join(home, "config.yaml"), JSON.stringify({ mcp_servers: servers }));
}

// `attend` is given each address that the command asks the user to open.
async function hermes(words, attend = (address) => assert.fail(`asked to open ${address}`)) {
  console.log("$ hermes-mcp", ...words);
  const child = spawn(binary, [...words, "--json"], { cwd: home });
  const stop = () => child.kill();
  process.once("exit", stop);
  const ended = Promise.all([text(child.stdout), once(child, "close")]);
  let notes = "";
  for await (const line of createInterface(child.stderr)) {
    console.log(line);
    notes += `${line}\n`;
    if (/^\s+http:\S+$/u.test(line)) await attend(line.trim());
  }
  const [output, [status]] = await ended;
  process.off("exit", stop);
  console.log(output);
  return { status, notes, json: JSON.parse(output) };
}

async function succeed(words, attend) {
  const { status, json } = await hermes(words, attend);
  assert.equal(status, 0);
  return json;
}

const logIn = (target, attend) => succeed(["login", target, "--no-browser"], attend);
const whoami = async (server) => (await succeed(["call", `${server}.whoami`])).content[0].text;
const loggedIn = (name) => ({ name, logged_in: true, tools: 1 });

async function assertNeedsLogin(server) {
  const { status, json } = await hermes(["call", `${server}.whoami`]);
  assert.equal(status, LOGIN_NEEDED);
  assert.equal(json.code, "login_needed");
}

// Follows redirects and submits each page's form as `user`. Returns the prompts that it answered.
async function browse(address, user) {
  const cookies = new Map();
  const prompts = [];
  async function visit(url, body) {
    assert.equal(url.hostname, "127.0.0.1");
    const headers = { Cookie: Array.from(cookies, (pair) => pair.join("=")).join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(...cookie.match(/^([^=]+)=([^;]*)/u).slice(1));
    }
    const page = await response.text();
    if (response.headers.has("Location")) return visit(new URL(response.headers.get("Location"), url));
    assert.equal(response.status, 200, `${url}\n${page}`);

    const action = page.match(/<form[^>]* action="([^"]+)"/u)?.[1];
    if (!action) return prompts;
    const hidden = page.matchAll(/type="hidden" name="([^"]+)" value="([^"]*)"/gu);
    const form = new URLSearchParams(Array.from(hidden, (match) => match.slice(1)));
    if (form.has("prompt")) prompts.push(form.get("prompt"));
    if (form.get("prompt") === "login") {
      form.set("login", user);
      form.set("password", "any");
    }
    // The provider shows the page again if it refuses the form.
    assert.doesNotMatch(page, /<p class="red">/u);
    return visit(new URL(action, url), form);
  }
  return visit(new URL(address));
}

const signInAs = (user) => async (address) => assert.deepEqual(await browse(address, user), ["login", "consent"]);

function only(exchanges) {
  assert.equal(exchanges.length, 1);
  return exchanges[0];
}

// Configures one server, `notes`.
async function setUp(oauth = {}) {
  const provider = await startProvider();
  const url = await startServer(provider);
  configure({ notes: { url, oauth } });
  return { provider, url };
}

// Behind the client's back, so that only the server's 401 tells it.
async function expire(model, token) {
  await (await model.find(token)).destroy();
}

function areActive(provider, ...tokens) {
  return Promise.all(tokens.map(async (token) => (await provider.inspect(token)).active));
}

async function assertRenews(provider, user) {
  const before = provider.seen("token");
  const old = before.at(-1).reply;
  await expire(provider.oidc.AccessToken, old.access_token);
  assert.equal(await whoami("notes"), user);
  const { request, reply } = only(provider.seen("token").slice(before.length));
  assert.equal(request.grant_type, "refresh_token");
  assert.equal(request.refresh_token, old.refresh_token);
  assert.deepEqual(await areActive(provider, old.refresh_token, reply.refresh_token), [false, true]);
}

async function browser() {
  const { provider, url } = await setUp();
  await assertNeedsLogin("notes");
  assert.deepEqual(provider.seen("registration"), []);

  let asked;
  const result = await logIn("notes", (address) => {
    asked = new URL(address).searchParams;
    return signInAs("ada")(address);
  });
  assert.deepEqual(result, loggedIn("notes"));
  assert.equal(await whoami("notes"), "ada");

  const client = only(provider.seen("registration")).reply;
  const { request } = only(provider.seen("token"));
  assert.equal(client.token_endpoint_auth_method, "none");
  assert.equal(asked.get("client_id"), client.client_id);
  assert.equal(asked.get("code_challenge_method"), "S256");
  assert.equal(asked.get("code_challenge"), createHash("sha256").update(request.code_verifier).digest("base64url"));
  assert.deepEqual([asked.get("resource"), request.resource], [url, url]);
}

async function renewal() {
  const { provider } = await setUp();
  await logIn("notes", signInAs("ada"));
  await assertRenews(provider, "ada");
  // This one works only if the first stored its new refresh token.
  await assertRenews(provider, "ada");

  const last = provider.seen("token").at(-1).reply;
  await expire(provider.oidc.AccessToken, last.access_token);
  await expire(provider.oidc.RefreshToken, last.refresh_token);
  await assertNeedsLogin("notes");
  assert.equal(provider.seen("token").at(-1).reply.error, "invalid_grant");
}

async function logout() {
  const { provider } = await setUp();
  await logIn("notes", signInAs("ada"));
  const { access_token: access, refresh_token: refresh } = only(provider.seen("token")).reply;
  assert.deepEqual(await areActive(provider, access, refresh), [true, true]);

  assert.deepEqual(await succeed(["logout", "notes"]), { name: "notes", logged_out: true, revoked: true });
  assert.deepEqual(await areActive(provider, access, refresh), [false, false]);
  await assertNeedsLogin("notes");
  // A token that was left on disk would have been tried.
  only(provider.seen("token"));
  assert.deepEqual(await succeed(["logout", "notes"]), { name: "notes", logged_out: false, revoked: false });
}

async function device() {
  const { provider } = await setUp({ flow: "device" });
  const polled = once(provider.oidc, "grant.error");
  const { status, notes, json } = await hermes(["login", "notes", "--no-browser"], async (address) => {
    // The user is slower than the first poll.
    await polled;
    await signInAs("grace")(address);
  });
  assert.deepEqual([status, json], [0, loggedIn("notes")]);
  assert.ok(notes.includes(`Enter the code ${only(provider.seen("device_authorization")).reply.user_code} `));
  const polls = provider.seen("token");
  assert.equal(polls[0].reply.error, "authorization_pending");
  assert.equal(polls.at(-1).request.grant_type, "urn:ietf:params:oauth:grant-type:device_code");
  assert.equal(await whoami("notes"), "grace");
  await assertRenews(provider, "grace");
}

async function credentials() {
  const pairs = Object.entries({
    p256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
    p384: generateKeyPairSync("ec", { namedCurve: "P-384" }),
    ed25519: generateKeyPairSync("ed25519"),
    rsa: generateKeyPairSync("rsa", { modulusLength: 2048 }),
  });
  const provider = await startProvider(
    Object.fromEntries(pairs.map(([id, { publicKey }]) => [id, publicKey.export({ format: "jwk" })])),
  );
  const url = await startServer(provider);
  function useKey(id, privateKey) {
    const file = join(home, "key.pem");
    writeFileSync(file, privateKey.export({ type: "pkcs8", format: "pem" }));
    const oauth = { flow: "client_credentials", client_id: id, private_key: file, issuer: provider.issuer };
    configure({ job: { url, oauth } });
  }

  for (const [id, { privateKey }] of pairs) {
    useKey(id, privateKey);
    const before = provider.seen("token").length;
    assert.equal(await whoami("job"), id);
    const { request, reply } = only(provider.seen("token").slice(before));
    assert.equal(request.grant_type, "client_credentials");
    assert.equal(request.client_assertion_type, "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");

    // The provider takes each assertion once.
    await expire(provider.oidc.ClientCredentials, reply.access_token);
    assert.equal(await whoami("job"), id);
    const renewed = only(provider.seen("token").slice(before + 1)).reply.access_token;
    assert.deepEqual(await succeed(["logout", "job"]), { name: "job", logged_out: true, revoked: true });
    assert.deepEqual(await areActive(provider, renewed), [false]);
  }

  useKey("p256", generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey);
  await assertNeedsLogin("job");
  assert.equal(provider.seen("token").at(-1).reply.error, "invalid_client");
}

const granted = (provider) => provider.seen("token").filter(({ status }) => status === 200);

async function dpop() {
  const provider = await startProvider();
  const url = await startServer(provider, { dpop: true });
  for (const flow of ["browser", "device"]) {
    configure({ notes: { url, oauth: { flow } } });
    await assertNeedsLogin("notes");
    await logIn("notes", (address) => {
      // The provider then gives the code's tokens to no other key.
      assert.equal(new URL(address).searchParams.has("dpop_jkt"), flow === "browser");
      return signInAs("ada")(address);
    });
    const before = granted(provider);
    assert.equal(before.at(-1).reply.token_type, "DPoP");

    await expire(provider.oidc.AccessToken, before.at(-1).reply.access_token);
    assert.deepEqual(await Promise.all(["notes", "notes", "notes"].map(whoami)), ["ada", "ada", "ada"]);
    const { request, reply } = only(granted(provider).slice(before.length));
    assert.deepEqual([request.grant_type, reply.token_type], ["refresh_token", "DPoP"]);

    assert.deepEqual(await succeed(["logout", "notes"]), { name: "notes", logged_out: true, revoked: true });
    assert.deepEqual(await areActive(provider, reply.access_token, reply.refresh_token), [false, false]);
  }
  assert.ok(provider.seen("token").some(({ reply }) => reply.error === "use_dpop_nonce"));
}

async function workload() {
  const provider = await startProvider();
  const url = await startServer(provider, { dpop: true });
  const file = join(home, "identity.jwt");
  configure({ job: { url, oauth: { flow: "workload_identity", client_id: "workload", assertion_file: file } } });
  for (const sub of ["first", "second"]) {
    writeFileSync(file, await assertion({ sub, aud: provider.issuer }));
    assert.equal(await whoami("job"), sub);
    await expire(provider.oidc.ClientCredentials, granted(provider).at(-1).reply.access_token);
  }
  await assertNeedsLogin("job");
  assert.equal(provider.seen("token").at(-1).reply.error, "invalid_grant");
}

async function enterprise() {
  // Its ID tokens are so short-lived that each use needs a refresh.
  const [idp, provider] = await Promise.all([startProvider({}, { ttl: { IdToken: 20 } }), startProvider()]);
  const [mail, notes] = await Promise.all([startServer(provider), startServer(provider, { dpop: true })]);
  const oauth = {
    flow: "enterprise",
    client_id: "agent",
    client_secret: "agent-secret",
    idp_issuer: idp.issuer,
    idp_client_id: "desktop",
    idp_client_secret: "desktop-secret",
  };
  configure({ mail: { url: mail, oauth }, notes: { url: notes, oauth } });
  await assertNeedsLogin("mail");
  assert.deepEqual(await logIn("--all", signInAs("ada")), [loggedIn("mail"), loggedIn("notes")]);
  const ofType = (type) => granted(idp).filter(({ request }) => request.grant_type === type);
  only(ofType("authorization_code"));

  await Promise.all(granted(provider).map(({ reply }) => expire(provider.oidc.ClientCredentials, reply.access_token)));
  assert.deepEqual(await Promise.all(["mail", "notes"].map(whoami)), ["ada", "ada"]);

  assert.deepEqual(await succeed(["logout", "mail"]), { name: "mail", logged_out: true, revoked: true });
  assert.deepEqual(await areActive(idp, ofType("refresh_token").at(-1).reply.refresh_token), [false]);
  await assertNeedsLogin("mail");
}

async function all() {
  const provider = await startProvider();
  const [mail, open, notes] = await Promise.all([startServer(provider), startServer(), startServer(provider)]);
  configure({ mail: { url: mail }, open: { url: open }, notes: { url: notes } });
  const users = { [mail]: "ada", [notes]: "grace" };
  const signIn = (address) => signInAs(users[new URL(address).searchParams.get("resource")])(address);

  assert.deepEqual(await logIn("--all", signIn), [loggedIn("mail"), loggedIn("notes")]);
  assert.deepEqual(await Promise.all(["mail", "open", "notes"].map(whoami)), ["ada", "anyone", "grace"]);
  assert.deepEqual(await logIn("--all"), []);
  assert.equal(provider.seen("token").length, 2);
}

await { browser, renewal, logout, device, credentials, dpop, workload, enterprise, all }[check]();
process.exit();
