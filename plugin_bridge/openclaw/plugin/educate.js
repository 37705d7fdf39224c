// Writes the operator's text into a marked section of each agent's AGENTS.md, and nothing else.
import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing, reason, writeDurably } from "./runtime.js";
import { agentsOf } from "./status.js";

/** @import { Plugin } from "./runtime.js" */

const BEGIN = "<!-- memdock:begin -->";
const END = "<!-- memdock:end -->";

/** An empty prompt removes the section. Latin-1 carries the rest of the file byte for byte.
 * @param {Buffer} file @param {string} prompt */
function withSection(file, prompt) {
  if (file.includes(0)) throw new Error("AGENTS.md is not UTF-8 text; save it as UTF-8");
  const text = file.toString("latin1");
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const lines = prompt.trim().replaceAll("<!-- memdock:", "&lt;!-- memdock:").split(/\r?\n/);
  const section = prompt.trim() ? [BEGIN, ...lines, END].join(newline) : "";
  const bytes = Buffer.from(section).toString("latin1");
  const [begin, end] = [text.indexOf(BEGIN), text.indexOf(END)];
  if (begin < 0 && end < 0) {
    const gap = text && newline.repeat(text.endsWith("\n") ? 1 : 2);
    return Buffer.from(section ? text + gap + bytes + newline : text, "latin1");
  }
  if (begin < 0 || end < begin || begin !== text.lastIndexOf(BEGIN)) {
    throw new Error("AGENTS.md has an unpaired memdock marker; remove it");
  }
  return Buffer.from(text.slice(0, begin) + bytes + text.slice(end + END.length), "latin1");
}

/** @param {string} workspace @param {string} prompt */
async function writeSection(workspace, prompt) {
  const named = join(workspace, "AGENTS.md");
  const path = await realpath(named).catch(ifMissing(named));
  const old = await readFile(path).catch(ifMissing(Buffer.alloc(0)));
  const wanted = withSection(old, prompt);
  if (wanted.equals(old)) return;
  await writeDurably(path, wanted, (await stat(path).catch(ifMissing(null)))?.mode);
  if (!wanted.equals(await readFile(path))) throw new Error("AGENTS.md read back differently");
}

/** @param {Plugin} plugin @param {{prompt?: unknown, agent_ids?: unknown}} payload */
export async function educate(plugin, { prompt, agent_ids }) {
  if (typeof prompt !== "string") throw new Error("prompt must be text");
  const { runtime } = plugin.api;
  const known = agentsOf(plugin).map((agent) => agent.agentId);
  const ids = Array.isArray(agent_ids) && agent_ids.length ? agent_ids : known;
  const failures = [];
  for (const id of ids) {
    try {
      if (!known.includes(id)) throw new Error("this gateway has no such agent");
      const config = /** @type {any} */ (runtime.config.current());
      await writeSection(runtime.agent.resolveAgentWorkspaceDir(config, id), prompt);
    } catch (error) {
      failures.push({ agent_id: id, error: reason(error) });
    }
  }
  return { ok: !failures.length, verified: ids.length - failures.length, failures };
}
