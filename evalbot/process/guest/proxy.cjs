// Makes `fetch` obey HTTPS_PROXY in a Node that does not know NODE_USE_ENV_PROXY. It is loaded by NODE_OPTIONS.
"use strict";

function isExempt({ hostname, port }) {
  const host = hostname.replace(/^\[|\]$/g, "");
  const entries = (process.env.no_proxy || process.env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  return entries.some((entry) => {
    const name = entry.replace(new RegExp(`:${port || 443}$`), "").replace(/^[*.]+/, "");
    return entry === "*" || (name !== "" && `.${host}`.endsWith(`.${name}`));
  });
}

function connectThrough(proxy) {
  const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
  return ({ hostname, port, servername }, done) => {
    const target = `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port || 443}`;
    const headers = { host: target, "proxy-authorization": `Basic ${login}` };
    const options = { host: proxy.hostname, port: proxy.port, method: "CONNECT", path: target, headers, agent: false };
    const request = require("node:http").request(options);
    request.once("error", done);
    request.once("connect", ({ statusCode }, socket) => {
      if (statusCode !== 200) {
        socket.destroy();
        return done(new Error(`evalbot's proxy answered ${statusCode} for ${target}`));
      }
      const name = servername || (require("node:net").isIP(hostname) ? undefined : hostname);
      socket.setNoDelay(true);
      const secure = require("node:tls").connect({ socket, host: hostname, servername: name });
      secure.once("error", done);
      secure.once("secureConnect", () => done(null, secure.off("error", done)));
    });
    request.end();
  };
}

function install(proxy) {
  new Response(); // loads Node's own undici, which has no public name
  const direct = globalThis[Symbol.for("undici.globalDispatcher.1")];
  if (direct?.constructor.name !== "Agent") return;
  const proxied = new direct.constructor({ connect: connectThrough(proxy) });
  const dispatch = direct.dispatch.bind(direct);
  direct.dispatch = (options, handler) => {
    const origin = new URL(options.origin);
    const isProxied = origin.protocol === "https:" && !isExempt(origin);
    return isProxied ? proxied.dispatch(options, handler) : dispatch(options, handler);
  };
}

const address = process.env.https_proxy || process.env.HTTPS_PROXY || "";
const isOurs = address.endsWith(`@${process.env.EVALBOT_PROXY?.replace("http://", "")}`);
const isBuiltIn = process.allowedNodeEnvironmentFlags.has("--use-env-proxy") && process.env.NODE_USE_ENV_PROXY === "1";
if (isOurs && !isBuiltIn && typeof Response === "function") install(new URL(address));
