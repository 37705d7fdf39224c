// The heartbeat, the commands that come back with it, and the same actions as gateway methods.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { deploy, installedHash } from "./deploy.js";
import { educate } from "./educate.js";
import { ID, ifMissing, reason, writeDurably } from "./runtime.js";
import { isSigned, request } from "./server.js";
import { checkAllowList, fixAllowList, nodeName, report } from "./status.js";

/** @import { Plugin } from "./runtime.js" */
/** @typedef {{status: string, result: Record<string, unknown>}} Outcome */

const SIGNATURE_MS = 120_000;
const REMEMBERED_MS = 2 * 86_400_000; // longer than any command lives

/** @type {Record<string, (plugin: Plugin, payload: any) => Promise<Record<string, unknown>>>} */
const ACTIONS = {
  ping: async ({ api }) => ({ pong: true, plugin_version: api.version }),
  educate,
  deploy,
  async restart({ api, options }) {
    if (!options.allowRestart) throw new Error("this gateway does not set allowRestart");
    if (api.runtime.config.current().commands?.restart === false || process.platform === "win32") {
      throw new Error("this gateway takes no restart signal");
    }
    return { restarting: true };
  },
};

/** One at a time, also across a reload of the plugin.
 * @template T @param {Plugin} plugin @param {() => Promise<T>} work */
function inTurn({ shared }, work) {
  const done = shared.commands.then(work);
  shared.commands = done.catch(() => {});
  return done;
}

/** @param {Plugin} plugin @param {string} name @param {unknown} payload @returns {Promise<Outcome>} */
async function run(plugin, name, payload) {
  try {
    const action = Object.hasOwn(ACTIONS, name) && ACTIONS[name];
    if (!action) throw new Error("unknown command");
    const result = await action(plugin, payload);
    return { status: result.ok === false ? "failed" : "done", result };
  } catch (error) {
    return { status: "failed", result: { error: reason(error) } };
  }
}

/** @param {Outcome} outcome */
function restartIfAsked({ result }) {
  if (result.restarting) process.kill(process.pid, "SIGUSR2");
}

/** @param {Plugin} plugin @param {any} command */
function faultOf(plugin, { id, command, payload, timestamp, signature }) {
  const text = `${id}:${command}:${timestamp}:${JSON.stringify(payload)}`;
  if (!isSigned(plugin, text, signature)) return "the signature is missing or wrong";
  if (payload?.node_name !== nodeName(plugin)) return "it is for another node";
  const age = Math.abs(Date.now() - Date.parse(timestamp));
  return age <= SIGNATURE_MS ? null : "the signature has expired, or the clocks differ";
}

/** @param {Plugin} plugin
 * @returns {Promise<Record<string, {at: number, command: string, outcome: Outcome}>>} */
const readRecord = async ({ home }) =>
  JSON.parse(await readFile(join(home, "commands.json"), "utf8").catch(ifMissing("{}")));

/** @param {Plugin} plugin @param {{id: string, command: string}} command @param {Outcome} outcome */
async function record(plugin, { id, command }, outcome) {
  const at = Date.now();
  const kept = Object.entries(await readRecord(plugin)).filter(
    ([, entry]) => at - entry.at < REMEMBERED_MS,
  );
  const text = JSON.stringify({ ...Object.fromEntries(kept), [id]: { at, command, outcome } });
  await writeDurably(join(plugin.home, "commands.json"), text);
}

/** A command is on record before it runs, so one that comes again only gets its answer again.
 * @param {Plugin} plugin @param {any} command @param {string | null} fault */
async function obey(plugin, command, fault) {
  const path = `fleet/commands/${encodeURIComponent(command.id)}/result`;
  if (fault) return request(plugin, path, { status: "rejected", result: { error: fault } });
  const known = (await readRecord(plugin))[command.id];
  if (known) return request(plugin, path, known.outcome);
  await record(plugin, command, { status: "failed", result: { error: "the gateway stopped" } });
  const outcome = await run(plugin, command.command, command.payload);
  await record(plugin, command, outcome);
  return request(plugin, path, outcome).finally(() => restartIfAsked(outcome));
}

/** @param {Plugin} plugin */
export async function heartbeat(plugin) {
  const { commands } = await request(plugin, "fleet/heartbeat", await report(plugin));
  // Checked on arrival, since a slow command would outlast the signatures of those behind it.
  const faults = commands.map((/** @type {unknown} */ command) => faultOf(plugin, command));
  for (const [index, command] of commands.entries()) {
    await inTurn(plugin, () => obey(plugin, command, faults[index]));
  }
}

/** @param {Plugin} plugin */
export function registerMethods(plugin) {
  /** @param {string} name @param {"operator.read" | "operator.admin"} scope
   * @param {(params: any) => unknown} answer */
  const method = (name, scope, answer) =>
    plugin.api.registerGatewayMethod(
      `${ID}.${name}`,
      async ({ params, respond }) => {
        try {
          respond(true, await answer(params));
        } catch (error) {
          respond(false, undefined, { code: "UNAVAILABLE", message: reason(error) });
        }
      },
      { scope },
    );
  const packagedHash = async () => (await request(plugin, "openclaw/plugin")).sha256;

  method("status", "operator.read", async () => {
    const server = await packagedHash().then(() => "ok", reason);
    return { ...(await report(plugin)), server };
  });
  method("educate", "operator.admin", (params) => inTurn(plugin, () => educate(plugin, params)));
  method("deploy", "operator.admin", async () => {
    const payload = { sha256: await packagedHash() };
    const outcome = await inTurn(plugin, () => run(plugin, "deploy", payload));
    setTimeout(restartIfAsked, 500, outcome); // once the answer is out
    return outcome;
  });
  method("deploy.status", "operator.read", async () => {
    const [installed, packaged] = [await installedHash(plugin), await packagedHash()];
    const last = Object.values(await readRecord(plugin)).findLast((e) => e.command === "deploy");
    return { installed, packaged, up_to_date: installed === packaged, last_command: last?.outcome };
  });
  method("allowlist.check", "operator.read", () => checkAllowList(plugin));
  method("allowlist.fix", "operator.admin", () => fixAllowList(plugin));
}
