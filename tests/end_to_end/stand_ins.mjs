// A stand-in for OpenClaw and one for the server, for the faults that the real ones do not make.
import { createHmac } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

export const KEY = "test-key";
const { PLUGIN_DIR, SCRATCH_DIR } = process.env;
export const load = (name) => import(join(PLUGIN_DIR, name));

export async function listen(t, answer) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const path = request.url.replace("/api/v1/", "");
    const body = await json(request).catch(() => null);
    seen.push({ path, body });
    const reply = answer(path, body, response);
    if (reply) response.end(JSON.stringify(reply));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  const bodies = (part) => seen.filter(({ path }) => path.includes(part)).map(({ body }) => body);
  const close = () => new Promise((resolve) => server.close(resolve));
  return { url: `http://127.0.0.1:${server.address().port}`, seen, bodies, close };
}

/** A fresh gateway process, on a new state folder or on `state`. */
export async function startHost(options, { config = {}, state, sessions = {} } = {}) {
  state ??= mkdtempSync(join(SCRATCH_DIR, "state-"));
  const [home, workspace] = [join(state, "memdock"), join(state, "workspace")];
  const rootDir = join(home, "plugin");
  mkdirSync(workspace, { recursive: true });
  cpSync(PLUGIN_DIR, rootDir, { recursive: true });
  writeFileSync(join(home, "key"), KEY);
  const { configSchema } = JSON.parse(readFileSync(join(rootDir, "openclaw.plugin.json")));
  const defaults = Object.entries(configSchema.properties).map(([k, v]) => [k, v.default]);
  const host = { state, home, workspace, rootDir, hooks: {}, methods: {}, tools: {} };
  const api = {
    rootDir,
    config,
    pluginConfig: { ...Object.fromEntries(defaults), nodeName: "here", ...options },
    logger: { warn() {} },
    runtime: {
      state: { resolveStateDir: () => state },
      config: { current: () => config, mutateConfigFile: async ({ mutate }) => mutate(config) },
      agent: {
        resolveAgentWorkspaceDir: () => workspace,
        session: { getSessionEntry: ({ sessionKey }) => sessions[sessionKey] },
      },
    },
    on: (name, handler) => Object.assign(host.hooks, { [name]: handler }),
    registerGatewayMethod: (name, handler) => Object.assign(host.methods, { [name]: handler }),
    registerContextEngine: (_id, createEngine) => Object.assign(host, { createEngine }),
    registerTool: (create, { name }) => Object.assign(host.tools, { [name]: create }),
    registerCommand() {},
    registerService() {},
  };
  delete globalThis[Symbol.for("memdock.shared.1")];
  (await load("index.js")).default.register(api);
  const plugin = (await load("runtime.js")).openPlugin(api);
  const spool = join(home, "spool");
  return Object.assign(host, {
    plugin,
    spooled: () => (existsSync(spool) ? readdirSync(spool) : []),
    call: (name, params) =>
      new Promise((resolve) =>
        host.methods[`memdock.${name}`]({ params, respond: (_, ok, no) => resolve(ok ?? no) }),
      ),
  });
}

export function sign(id, command, payload, { key = KEY, at = new Date() } = {}) {
  const [timestamp, full] = [at.toISOString(), { node_name: "here", ...payload }];
  const text = `${id}:${command}:${timestamp}:${JSON.stringify(full)}`;
  const signature = createHmac("sha256", key).update(text).digest("hex");
  return { id, command, payload: full, timestamp, signature };
}
