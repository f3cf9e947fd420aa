// An authorization server, and MCP servers that trust it. All are on loopback and end with the process.

import assert from "node:assert/strict";
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { calculateJwkThumbprint, EmbeddedJWK, generateKeyPair, jwtVerify, SignJWT } from "jose";
import { errors, Provider } from "oidc-provider";
import { validateDpop } from "oidc-provider/lib/helpers/grants.js";

const SCOPE = "tools";
const METADATA_PATH = "/.well-known/oauth-protected-resource/mcp";
const INSPECTOR = { client_id: "inspector", client_secret: "inspector-secret" };
const NO_REDIRECTS = { redirect_uris: [], response_types: [] };
const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ID_JAG = "urn:ietf:params:oauth:token-type:id-jag";

// Every provider trusts this key, for workloads and for identity providers alike.
const trusted = await generateKeyPair("ES256");

export function assertion(claims, typ = "JWT") {
  const jwt = new SignJWT({ jti: randomUUID(), ...claims }).setProtectedHeader({ alg: "ES256", typ });
  return jwt.setExpirationTime("5m").sign(trusted.privateKey);
}

// RFC 7523, with each assertion good for one token.
async function jwtBearer(context) {
  const { provider, client, params } = context.oidc;
  const proof = await validateDpop(provider, context);
  const { payload } = await jwtVerify(params.assertion, trusted.publicKey, { audience: provider.issuer });
  if (!(await provider.ReplayDetection.unique("assertion", payload.jti, payload.exp))) throw new errors.InvalidGrant();
  assert.equal(payload.resource ?? params.resource, params.resource);
  const token = new provider.ClientCredentials({ client, scope: payload.scope ?? params.scope });
  token.resourceServer = { audience: params.resource, accessTokenFormat: "opaque" };
  token.extra = { subject: payload.sub };
  if (proof) token.setThumbprint("jkt", proof.thumbprint);
  context.body = { access_token: await token.save(), token_type: token.tokenType, expires_in: token.expiration };
}

// RFC 8693, from one of the provider's own ID tokens to an ID-JAG.
async function tokenExchange(context) {
  const { provider, client, params } = context.oidc;
  assert.equal(params.requested_token_type, ID_JAG);
  const { payload } = await provider.IdToken.validate(params.subject_token, client);
  const claims = { sub: payload.sub, aud: params.audience, resource: params.resource, scope: params.scope };
  const grant = await assertion(claims, "oauth-id-jag+jwt");
  context.body = { access_token: grant, issued_token_type: ID_JAG, token_type: "N_A" };
}

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

// `keys` has a public JWK for each client that logs in as itself, by its id. `settings` win over ours.
export async function startProvider(keys = {}, settings = {}) {
  const { server, origin: issuer } = await listen();
  const resources = new Set();
  const inspector = { ...INSPECTOR, grant_types: [], ...NO_REDIRECTS };
  const jobs = Object.entries(keys).map(([id, key]) => ({
    client_id: id,
    grant_types: ["client_credentials"],
    token_endpoint_auth_method: "private_key_jwt",
    jwks: { keys: [key] },
    ...NO_REDIRECTS,
  }));
  const oidc = new Provider(issuer, {
    clients: [
      inspector,
      ...jobs,
      { client_id: "workload", token_endpoint_auth_method: "none", grant_types: [JWT_BEARER], ...NO_REDIRECTS },
      { client_id: "agent", client_secret: "agent-secret", grant_types: [JWT_BEARER], ...NO_REDIRECTS },
      {
        client_id: "desktop",
        client_secret: "desktop-secret",
        application_type: "native",
        grant_types: ["authorization_code", "refresh_token", TOKEN_EXCHANGE],
        redirect_uris: ["http://127.0.0.1/callback"],
      },
    ],
    extraTokenClaims: (_context, token) => token.extra,
    enabledJWA: { clientAuthSigningAlgValues: ["ES256", "ES384", "EdDSA", "RS256"] },
    pkce: { required: () => true },
    // A refresh token that is used twice then ends the whole login.
    rotateRefreshToken: true,
    scopes: ["openid", "offline_access", SCOPE],
    features: {
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      dPoP: { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => true },
      introspection: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo(_context, resource) {
          if (!resources.has(resource)) throw new errors.InvalidTarget();
          return { scope: SCOPE, audience: resource, accessTokenFormat: "opaque" };
        },
      },
    },
    ...settings,
  });
  oidc.registerGrantType(JWT_BEARER, jwtBearer, ["assertion", "resource", "scope"]);
  const exchanged = ["subject_token", "requested_token_type", "audience", "resource", "scope"];
  oidc.registerGrantType(TOKEN_EXCHANGE, tokenExchange, exchanged);

  const exchanges = [];
  oidc.use(async (context, next) => {
    await next();
    const { route, body: request } = context.oidc ?? {};
    if (!["registration", "device_authorization", "token", "revocation"].includes(route)) return;
    const exchange = { route, request: { ...request }, status: context.status, reply: context.body };
    exchanges.push(exchange);
    console.log(JSON.stringify(exchange));
  });
  server.on("request", oidc.callback());

  return {
    issuer,
    oidc,
    resources,
    seen: (route) => exchanges.filter((exchange) => exchange.route === route),
    async inspect(token) {
      const body = new URLSearchParams({ ...INSPECTOR, token });
      return (await fetch(oidc.urlFor("introspection"), { method: "POST", body })).json();
    },
  };
}

// Returns the URL of a server whose tool `whoami` says whose token it was given. With no provider it needs none.
// With `dpop` it takes only bound tokens, and wants a nonce that it replaces at every fifth request.
export async function startServer(provider, { dpop = false } = {}) {
  const { server, origin } = await listen();
  const url = `${origin}/mcp`;
  provider?.resources.add(url);
  const scheme = dpop ? "DPoP" : "Bearer";
  const proofIds = new Set();

  server.on("request", async (request, response) => {
    if (provider && request.url === METADATA_PATH) {
      const metadata = { resource: url, authorization_servers: [provider.issuer], scopes_supported: [SCOPE] };
      if (dpop) metadata.dpop_bound_access_tokens_required = true;
      return response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(metadata));
    }
    if (request.url !== "/mcp") return response.writeHead(404).end();
    if (!provider) return serve("anyone", request, response);

    const refuse = (error) => {
      const challenge = `${scheme} ${error ? `error="${error}", ` : ""}resource_metadata="${origin}${METADATA_PATH}"`;
      return response.writeHead(401, { "WWW-Authenticate": challenge }).end();
    };
    const [given, token] = request.headers.authorization?.split(" ") ?? [];
    if (given !== scheme) return refuse();
    const claims = await provider.inspect(token);
    if (!claims.active || claims.aud !== url || !claims.scope?.split(" ").includes(SCOPE)) return refuse("invalid_token");
    if (dpop) {
      const { payload, protectedHeader } = await jwtVerify(request.headers.dpop, EmbeddedJWK, {
        typ: "dpop+jwt",
        maxTokenAge: 60,
      });
      const hash = createHash("sha256").update(token).digest("base64url");
      assert.deepEqual([payload.htm, payload.htu, payload.ath], [request.method, url, hash]);
      assert.equal(await calculateJwkThumbprint(protectedHeader.jwk), claims.cnf.jkt);
      assert.ok(!proofIds.has(payload.jti));
      const nonce = Math.floor(proofIds.add(payload.jti).size / 5);
      response.setHeader("DPoP-Nonce", nonce);
      // As RFC 9449 intends, the one before is still good.
      if (![nonce, nonce - 1].includes(Number(payload.nonce))) return refuse("use_dpop_nonce");
    }
    return serve(claims.subject ?? claims.sub ?? claims.client_id, request, response);
  });
  return url;
}

async function serve(caller, request, response) {
  if (request.method !== "POST") {
    response.writeHead(405).end();
    return;
  }
  const server = new McpServer({ name: "interop", version: "1.0.0" });
  server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: caller }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}
