// Lends the gateway's model to the server as a chat-completions route, with no tools or session.
import { json } from "node:stream/consumers";
import { ID, warn } from "./runtime.js";
import { isSigned } from "./server.js";

/** @import { Plugin } from "./runtime.js" */

const MAX_BODY_BYTES = 8 * 2 ** 20;

/** @param {Plugin} plugin @param {import("node:http").IncomingMessage} request
 * @returns {Promise<[number, object]>} */
async function complete(plugin, request) {
  const token = request.headers.authorization?.replace("Bearer ", "");
  if (!isSigned(plugin, "lend-model", token)) return [401, {}];
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) return [413, {}];
  const body = /** @type {any} */ (await json(request).catch(() => null));
  /** @type {any[]} */
  const messages = body?.messages;
  if (!Array.isArray(messages)) return [400, {}];
  const system = messages.filter((message) => message.role === "system");
  const { text, model, usage } = await plugin.api.runtime.llm.complete({
    systemPrompt: system.map((message) => message.content).join("\n\n"),
    messages: messages.filter((message) => message.role !== "system"),
    temperature: body.temperature,
    maxTokens: body.max_tokens,
    purpose: ID,
  });
  const choice = { index: 0, message: { role: "assistant", content: text }, finish_reason: "stop" };
  const tokens = { prompt_tokens: usage.inputTokens, completion_tokens: usage.outputTokens };
  return [200, { object: "chat.completion", model, choices: [choice], usage: tokens }];
}

/** @param {Plugin} plugin */
export function lendModel(plugin) {
  plugin.api.registerHttpRoute({
    path: `/${ID}/v1/chat/completions`,
    auth: "plugin", // a token of its own, as the gateway's would give the server operator rights
    async handler(request, response) {
      const [status, body] = await complete(plugin, request).catch((error) => {
        warn(plugin, "the lent model failed", error?.code ?? error?.name);
        return /** @type {const} */ ([502, {}]);
      });
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
      return true;
    },
  });
}
