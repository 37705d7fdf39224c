// Memdock's OpenClaw plugin. It carries messages; the server decides what they mean.
import { createEngine } from "./engine.js";
import { heartbeat, registerMethods } from "./fleet.js";
import { lendModel } from "./model.js";
import { inherit } from "./origins.js";
import { ID, openPlugin, remember, warn } from "./runtime.js";
import { deliver, deliverBriefly } from "./spool.js";
import { registerChatCommand, registerTools } from "./tools.js";
import { captureAtAgentEnd, flush, recall } from "./turns.js";

/** @import { Api, Plugin } from "./runtime.js" */

const RETRY_MS = 5000;
const MEMORY_PROMPT = [
  "## Memory",
  "Memdock remembers conversations and recalls what bears on each message. Use memory_recall to " +
    "look for more, and memory_write for a fact or decision that should last.",
];

/** @param {Plugin} plugin */
function registerHooks(plugin) {
  const { api, shared } = plugin;
  api.on("before_prompt_build", (event, ctx) => recall(plugin, event, ctx));
  api.on("agent_end", async (event, ctx) => {
    await captureAtAgentEnd(plugin, event, ctx);
    if (!shared.serving) await deliverBriefly(plugin);
  });
  api.on("message_received", ({ senderId, metadata }, ctx) => {
    const name = metadata?.senderName;
    if (name) remember(shared.names, `${ctx.channelId}:${senderId}`, String(name).slice(0, 200));
  });
  api.on("before_compaction", (_event, ctx) => flush(plugin, ctx.sessionKey));
  api.on("session_end", (_event, ctx) => flush(plugin, ctx.sessionKey));
  api.on("subagent_spawned", (event, ctx) => {
    inherit(plugin, ctx.requesterSessionKey, event.childSessionKey);
  });
}

/** The heartbeat and the spool's retries. @param {Plugin} plugin */
function registerService(plugin) {
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  let generation = 0;
  /** @param {number} mine */
  async function beat(mine) {
    let pause = plugin.options.heartbeatSeconds * 1000;
    deliver(plugin);
    await heartbeat(plugin).catch((error) => {
      warn(plugin, "the heartbeat failed", error);
      pause = Math.min(pause, RETRY_MS);
    });
    if (mine === generation) timer = setTimeout(beat, pause, mine).unref();
  }
  plugin.api.registerService({
    id: ID,
    start() {
      plugin.shared.serving = true;
      beat(++generation);
    },
    async stop() {
      generation++;
      clearTimeout(timer);
      for (const key of [...plugin.shared.sessions.keys()]) await flush(plugin, key);
      await deliverBriefly(plugin);
    },
  });
}

export default {
  id: ID,
  name: "Memdock",
  /** @param {Api} api */
  register(api) {
    const plugin = openPlugin(api);
    const slots = api.config.plugins?.slots;
    registerHooks(plugin);
    registerTools(plugin);
    registerChatCommand(plugin);
    registerMethods(plugin);
    registerService(plugin);
    if (plugin.options.lendModel) lendModel(plugin);
    if (slots?.contextEngine === ID) api.registerContextEngine(ID, () => createEngine(plugin));
    // With no `runtime`, OpenClaw keeps MEMORY.md and USER.md in the prompt.
    if (slots?.memory === ID) api.registerMemoryCapability({ promptBuilder: () => MEMORY_PROMPT });
  },
};
