// Where a turn or a tool call comes from, also when another conversation's agent began it.
import { sessionOf, warn } from "./runtime.js";

/** @import { Origin, Plugin } from "./runtime.js" */

const MAY_BE_SPAWNED = /^agent:[^:]+:(?:dashboard|subagent):/;

/** @param {any} ctx The context of a turn's hook. @returns {Origin} */
export function originOf(ctx) {
  return {
    session_key: ctx.sessionKey,
    agent_id: ctx.agentId,
    channel: ctx.channel ?? ctx.messageProvider,
    sender_id: ctx.senderId,
    chat_id: ctx.chatId,
    trigger: ctx.trigger,
    provenance: ctx.inputProvenance?.kind,
  };
}

/** Notes who begins a turn, and returns whose memory it uses.
 * @param {Plugin} plugin @param {any} ctx */
export function beginTurn(plugin, ctx) {
  const origin = originOf(ctx);
  const { sourceTool, sourceSessionKey } = ctx.inputProvenance ?? {};
  if (sourceTool === "sessions_send") {
    const source = latestOrigin(plugin, sourceSessionKey);
    origin.sent_from = source?.sent_from ?? source ?? {};
  }
  sessionOf(plugin, ctx.sessionKey).origin = origin;
  return completeOrigin(plugin, origin);
}

/** Tools and the engine are told less than the hooks, so they take what the turn's hook saw.
 * @param {Plugin} plugin @param {Origin} known @returns {Origin} */
export function completeOrigin(plugin, known) {
  const { origin } = sessionOf(plugin, known.session_key);
  const parents = inheritedBy(plugin, known.session_key);
  const own = origin && origin.sender_id === known.sender_id ? origin : known;
  return { ...(parents ?? own), sent_from: origin?.sent_from ?? parents?.sent_from };
}

/** A subagent works in its parent's memory.
 * @param {Plugin} plugin @param {string | undefined} parentKey @param {string} childKey */
export function inherit(plugin, parentKey, childKey) {
  const origin = latestOrigin(plugin, parentKey);
  if (origin) sessionOf(plugin, childKey).inherited ??= { ...origin, trigger: "subagent" };
}

/** @param {Plugin} plugin @param {string | undefined} sessionKey */
function latestOrigin(plugin, sessionKey) {
  const { origin, inherited } = sessionOf(plugin, sessionKey);
  const latest = origin ?? (inherited && { session_key: sessionKey });
  return latest && completeOrigin(plugin, latest);
}

/** A subagent that is spawned `visible` fires no hook and has a key like the owner's web chat, so
 * OpenClaw's record of the session decides. One whose parent is unknown has no memory.
 * @param {Plugin} plugin @returns {Origin | undefined} */
export function inheritedBy(plugin, sessionKey = "") {
  const session = sessionOf(plugin, sessionKey);
  if (session.inherited || !MAY_BE_SPAWNED.test(sessionKey)) return session.inherited;
  try {
    const entry = plugin.api.runtime.agent.session.getSessionEntry({ sessionKey });
    if (entry?.createdVia !== "spawn") return undefined;
    inherit(plugin, entry.spawnedBy ?? entry.parentSessionKey, sessionKey);
  } catch (error) {
    warn(plugin, "could not tell who began a session", error);
  }
  return session.inherited ?? { trigger: "subagent" };
}
