// Replaces this plugin with the server's packaged one.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { promisify } from "node:util";
import { ID, writeDurably } from "./runtime.js";
import { request } from "./server.js";

/** @import { Plugin } from "./runtime.js" */

const PLAIN_PATH = /^(?:\w[\w.-]*\/)*\w[\w.-]*$/;
const INSPECT_TIMEOUT_MS = 180_000;

/** The server computes the same in bundle.py. @param {Record<string, string>} files */
function hashOf(files) {
  const hash = createHash("sha256");
  for (const name of Object.keys(files).sort()) hash.update(`${name}\0${files[name]}\0`);
  return hash.digest("hex");
}

/** @param {Plugin} plugin */
export async function installedHash({ root }) {
  /** @type {Record<string, string>} */
  const files = {};
  for (const entry of await readdir(root, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile())
      files[relative(root, path).replaceAll(sep, "/")] = await readFile(path, "utf8");
  }
  return hashOf(files);
}

/** Has OpenClaw load the files in a process of its own, with this gateway's configuration. */
async function checkThatItLoads() {
  const command = [process.argv[1] ?? "", "plugins", "inspect", ID, "--runtime", "--json"];
  const { stdout } = await promisify(execFile)(process.execPath, command, {
    timeout: INSPECT_TIMEOUT_MS,
  }).catch(() => ({ stdout: "{}" }));
  if (JSON.parse(stdout).plugin?.status !== "loaded") {
    throw new Error("OpenClaw could not load the new plugin; the old one is back in place");
  }
}

/** @param {Plugin} plugin @param {{sha256?: unknown}} payload */
export async function deploy(plugin, { sha256 }) {
  const { root, options } = plugin;
  if (!options.allowDeploy) throw new Error("this gateway does not set allowDeploy");
  const { files } = await request(plugin, "openclaw/plugin");
  if (hashOf(files) !== sha256 || !Object.keys(files).every((name) => PLAIN_PATH.test(name))) {
    throw new Error("the server's files do not have the hash that the command names");
  }
  if ((await installedHash(plugin)) === sha256) return { changed: false, sha256 };
  const [fresh, previous] = [`${root}.new`, `${root}.previous`];
  const remove = (/** @type {string} */ path) => rm(path, { recursive: true, force: true });
  await Promise.all([remove(fresh), remove(previous)]);
  for (const [name, text] of Object.entries(files)) await writeDurably(join(fresh, name), text);
  await rename(root, previous);
  try {
    await rename(fresh, root);
    await checkThatItLoads();
  } catch (error) {
    await remove(root);
    await rename(previous, root);
    throw error;
  }
  await remove(previous);
  return { changed: true, sha256, restarting: options.allowRestart };
}
