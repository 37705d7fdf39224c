// What this gateway reports of itself, and the check of its tool allow-list.
import { existsSync } from "node:fs";
import { hostname, platform, release } from "node:os";
import { join } from "node:path";
import { installedHash } from "./deploy.js";
import { ID } from "./runtime.js";
import { spooled } from "./spool.js";

/** @import { Plugin } from "./runtime.js" */

/** @param {Plugin} plugin */
export const nodeName = ({ options }) => options.nodeName ?? hostname();

/** @param {Plugin} plugin */
export function agentsOf({ api }) {
  const entries = Object.entries(api.runtime.config.current().agents?.entries ?? {});
  const agents = entries.map(([agentId, agent]) => ({ agentId, name: agent.name ?? agentId }));
  return agents.length ? agents : [{ agentId: "main", name: "main" }];
}

/** The tools that the gateway-wide tool policy keeps from agents. @param {Plugin} plugin */
export function checkAllowList({ api, tools }) {
  const { profile, allow, alsoAllow, deny } = api.runtime.config.current().tools ?? {};
  /** @param {readonly string[] | undefined} list @param {string} name */
  const covers = (list, name) =>
    list?.some((entry) =>
      entry.endsWith("*")
        ? name.startsWith(entry.slice(0, -1))
        : [name, ID, "group:plugins"].includes(entry),
    );
  const restricted = Boolean(allow?.length) || profile === "minimal";
  const names = tools.map((tool) => tool.name);
  const denied = names.filter((name) => covers(deny, name));
  const missing = names.filter(
    (name) => restricted && !covers(allow, name) && !covers(alsoAllow, name),
  );
  return { ok: !missing.length && !denied.length, missing, denied };
}

/** Adds the plugin to the allow-list. What the operator denied stays denied.
 * @param {Plugin} plugin */
export async function fixAllowList(plugin) {
  const { missing, denied } = checkAllowList(plugin);
  if (missing.length) {
    await plugin.api.runtime.config.mutateConfigFile({
      afterWrite: { mode: "auto" },
      mutate(config) {
        config.tools ??= {};
        const list = config.tools.allow?.length ? "allow" : "alsoAllow";
        config.tools[list] = [...(config.tools[list] ?? []), ID];
      },
    });
  }
  return { added: missing, denied };
}

/** @param {Plugin} plugin */
export async function report(plugin) {
  const { api, options, root, tools } = plugin;
  const { plugins, session } = api.runtime.config.current();
  const hooks = plugins?.entries?.[ID]?.hooks;
  const configured = hooks?.allowConversationAccess && hooks.allowPromptInjection !== false;
  return {
    node_name: nodeName(plugin),
    fleet_id: options.fleetId,
    hostname: hostname(),
    os_info: `${platform()} ${release()}`,
    openclaw_version: api.runtime.version,
    plugin_name: ID,
    plugin_version: api.version,
    plugin_hash: await installedHash(plugin),
    agents: agentsOf(plugin),
    tools: tools.map((tool) => tool.name),
    metadata: {
      mode: plugins?.slots?.contextEngine === ID ? "context-engine" : "hooks",
      spooled_turns: (await spooled(plugin)).length,
      setup_status: {
        plugin_loaded: true,
        tools_registered: tools.length,
        tools_allowed: checkAllowList(plugin).ok,
        fully_configured: Boolean(configured) && (session?.dmScope ?? "main") !== "main",
        agents_educated: existsSync(join(root, "skills", ID, "SKILL.md")),
      },
    },
  };
}
