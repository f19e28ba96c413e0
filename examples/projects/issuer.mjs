// The example's OAuth server: npm's oidc-provider with a sign-in form. Any name
// signs in with DEMO_PASSWORD, and consents to whatever a client asks for.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const require = createRequire(new URL("../../.ci/", import.meta.url));
const { default: Provider } = await import(require.resolve("oidc-provider"));

const {
  ISSUER = "http://127.0.0.1:9000",
  APP = "http://127.0.0.1:8080",
  CLIENT_CALLBACK = "http://127.0.0.1:7000/callback",
  TOKEN_FORMAT = "jwt", // or opaque, for introspection
  DEMO_PASSWORD,
  GUARD_SECRET,
} = process.env;
if (!DEMO_PASSWORD || !GUARD_SECRET) throw new Error("set DEMO_PASSWORD and GUARD_SECRET");

const publicClient = (client_id) => ({ client_id, token_endpoint_auth_method: "none", redirect_uris: [CLIENT_CALLBACK] });

const provider = new Provider(ISSUER, {
  clients: [
    publicClient("assistant"),
    publicClient("mobile"),
    { client_id: "guard", client_secret: GUARD_SECRET, redirect_uris: [`${APP}/.yett/callback`] },
  ],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  // RFC 9470 needs auth_time in access tokens.
  extraTokenClaims: (ctx) => ({ auth_time: ctx.oidc.entities.AuthorizationCode?.authTime }),
  features: {
    devInteractions: { enabled: false },
    introspection: { enabled: true, allowedPolicy: (_, client) => client.clientId === "guard" },
    revocation: { enabled: true },
    resourceIndicators: {
      defaultResource: (_, client) => (client.clientId === "guard" ? undefined : APP),
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ audience: APP, scope: "tasks:write export:bulk", accessTokenFormat: TOKEN_FORMAT }),
    },
  },
});

async function interact(req, res) {
  const { prompt, params, session } = await provider.interactionDetails(req, res);
  if (prompt.name === "consent") {
    const grant = new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
    grant.addOIDCScope("openid");
    grant.addResourceScope(APP, params.scope);
    return provider.interactionFinished(req, res, { consent: { grantId: await grant.save() } });
  }
  const form = new URLSearchParams(await text(req));
  if (form.get("user") && form.get("password") === DEMO_PASSWORD) {
    return provider.interactionFinished(req, res, { login: { accountId: form.get("user") } });
  }
  res.setHeader("Content-Type", "text/html; charset=utf-8");
  res.end(`<!doctype html><title>Issuer</title><h1>Sign in to the issuer</h1>
    <form method="post"><label>Name <input name="user" id="user" required></label>
    <label>Password <input name="password" id="password" type="password"></label> <button id="signin">Sign in</button></form>`);
}

const { hostname, port } = new URL(ISSUER);
const serve = provider.callback();
// A POST that met the closing of an idle connection would not be sent again.
createServer({ keepAliveTimeout: 0 }, (req, res) =>
  req.url.startsWith("/interaction/") ? interact(req, res).catch((e) => res.writeHead(400).end(e.name)) : serve(req, res),
).listen(port, hostname);
