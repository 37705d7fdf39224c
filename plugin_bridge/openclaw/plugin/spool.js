// Every turn goes to disk first, and leaves once the server has it. The server knows a repeat.
import { randomUUID } from "node:crypto";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ifMissing, warn, writeDurably } from "./runtime.js";
import { Refusal, request } from "./server.js";

/** @import { Plugin } from "./runtime.js" */

const BLOCK_BYTES = 4096;
const LAST_CHANCE_MS = 3000;
const NEVER_ACCEPTED = [400, 409, 413, 422];

/** @param {Plugin} plugin */
const folderOf = ({ home }) => join(home, "spool");

/** Oldest first. @param {Plugin} plugin */
export const spooled = async (plugin) =>
  (await readdir(folderOf(plugin)).catch(ifMissing([]))).sort();

/** @param {Plugin} plugin @param {object} turn */
export async function spool(plugin, turn) {
  const text = JSON.stringify(turn);
  const time = Math.round((performance.timeOrigin + performance.now()) * 1000);
  const name = `${time}_${Buffer.byteLength(text)}_${randomUUID()}.json`;
  await writeDurably(join(folderOf(plugin), name), text);
  deliver(plugin);
}

/** Sends what waits, one pass at a time. It never rejects. @param {Plugin} plugin */
export function deliver(plugin) {
  const { shared } = plugin;
  if (!shared.deliveryQueued) {
    shared.deliveryQueued = true;
    shared.delivery = shared.delivery.then(async () => {
      shared.deliveryQueued = false;
      await sendAll(plugin).catch((error) => warn(plugin, "turns wait on disk", error));
      await trim(plugin).catch((error) => warn(plugin, "could not trim the spool", error));
    });
  }
  return shared.delivery;
}

/** For a process that is about to end. @param {Plugin} plugin */
export const deliverBriefly = (plugin) =>
  Promise.race([deliver(plugin), setTimeout(LAST_CHANCE_MS, undefined, { ref: false })]);

/** @param {Plugin} plugin */
async function sendAll(plugin) {
  for (const name of await spooled(plugin)) {
    if (!name.endsWith(".json")) continue;
    const path = join(folderOf(plugin), name);
    let turn;
    try {
      turn = JSON.parse(await readFile(path, "utf8").catch(ifMissing("null")));
      if (turn) await request(plugin, "openclaw/turn", turn);
      await rm(path, { force: true });
    } catch (error) {
      const status = error instanceof Refusal ? error.status : 0;
      if ((!turn && error instanceof SyntaxError) || NEVER_ACCEPTED.includes(status)) {
        await rename(path, `${path}.refused`);
      } else if (status !== 500 && status !== 403) {
        throw error; // only those two can be about this turn alone
      }
      warn(plugin, "the server refused a turn, which stays in the spool", error);
    }
  }
}

/** @param {Plugin} plugin */
async function trim(plugin) {
  let room = plugin.options.spoolMaxMegabytes * 2 ** 20;
  for (const name of (await spooled(plugin)).reverse()) {
    room -= Math.ceil((Number(name.split("_")[1]) || 0) / BLOCK_BYTES) * BLOCK_BYTES;
    if (room >= 0) continue;
    await rm(join(folderOf(plugin), name), { force: true });
    warn(plugin, "dropped the oldest waiting turns", "the spool is past spoolMaxMegabytes");
  }
}
