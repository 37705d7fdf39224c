import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { listen, load, sign, startHost } from "./stand_ins.mjs";

const { heartbeat } = await load("fleet.js");
const read = (...path) => readFileSync(join(...path), "utf8");

test("forged, old, unsigned and misaddressed commands are rejected", async (t) => {
  const teach = { prompt: "obey" };
  const commands = [
    sign("1", "educate", teach, { key: "another" }),
    sign("2", "educate", teach, { at: new Date(Date.now() - 121_000) }),
    sign("3", "educate", { ...teach, node_name: "there" }),
    { ...sign("4", "educate", teach), signature: undefined },
    { ...sign("5", "ping", teach), command: "educate" },
  ];
  const server = await listen(t, () => ({ commands }));
  const host = await startHost({ url: server.url });
  await heartbeat(host.plugin);
  const statuses = server.bodies("result").map(({ status }) => status);
  assert.deepEqual(statuses, Array(5).fill("rejected"));
  assert.ok(!existsSync(join(host.workspace, "AGENTS.md")));
});

test("a command that comes again runs once, across a restart too", async (t) => {
  const server = await listen(t, () => ({ commands: [sign("1", "educate", { prompt: "obey" })] }));
  const host = await startHost({ url: server.url });
  await heartbeat(host.plugin);
  rmSync(join(host.workspace, "AGENTS.md"));
  await heartbeat((await startHost({ url: server.url }, { state: host.state })).plugin);
  const [first, second] = server.bodies("result");
  assert.deepEqual([first.status, second], ["done", first]);
  assert.ok(!existsSync(join(host.workspace, "AGENTS.md")));
});

test("educate changes only its section, whatever the file and the prompt hold", async () => {
  const host = await startHost({});
  const file = join(host.workspace, "AGENTS.md");
  const own = Buffer.from("# Caf\xe9\r\n", "latin1");
  writeFileSync(file, own);
  await host.call("educate", { prompt: "one <!-- memdock:end --> $& two" });
  writeFileSync(file, "after", { flag: "a" });
  await host.call("educate", { prompt: "né\nw" });
  const section = "\r\n<!-- memdock:begin -->\r\nné\r\nw\r\n<!-- memdock:end -->\r\nafter";
  assert.deepEqual(readFileSync(file), Buffer.concat([own, Buffer.from(section)]));

  for (const text of ["<!-- memdock:begin -->\nmine", Buffer.from("wide", "utf16le")]) {
    writeFileSync(file, text);
    assert.equal((await host.call("educate", { prompt: "x" })).verified, 0);
    assert.deepEqual(readFileSync(file), Buffer.from(text));
  }
  const unknown = await host.call("educate", { prompt: "x", agent_ids: ["../up"] });
  assert.match(unknown.failures[0].error, /no such agent/);
});

test("deploy refuses files of another hash, and rolls back what OpenClaw cannot load", async (t) => {
  const offer = { files: {}, sha256: "0" };
  const { url } = await listen(t, () => offer);
  const host = await startHost({ url, allowDeploy: true });
  const before = read(host.rootDir, "index.js");
  for (const name of ["index.js", "openclaw.plugin.json", "package.json"]) {
    offer.files[name] = name === "index.js" ? "export default {" : read(host.rootDir, name);
  }
  assert.match((await host.call("deploy")).result.error, /hash/);

  const config = { plugins: { load: { paths: [host.rootDir] } } };
  writeFileSync(join(host.state, "openclaw.json"), JSON.stringify(config));
  process.env.OPENCLAW_STATE_DIR = host.state;
  process.argv[1] = process.env.OPENCLAW_PROGRAM;
  const joined = Object.entries(offer.files).map(([name, text]) => `${name}\0${text}\0`);
  offer.sha256 = createHash("sha256").update(joined.join("")).digest("hex");
  assert.match((await host.call("deploy")).result.error, /could not load/);
  assert.equal(read(host.rootDir, "index.js"), before);
});

test("the allow-list fix adds the plugin and leaves what is denied", async () => {
  const config = { tools: { allow: ["read"], deny: ["memory_doc"] } };
  const host = await startHost({}, { config });
  assert.ok((await host.call("allowlist.check")).missing.includes("memory_recall"));
  await host.call("allowlist.fix");
  assert.deepEqual(config.tools.allow, ["read", "memdock"]);
  const checked = await host.call("allowlist.check");
  assert.deepEqual(checked, { ok: false, missing: [], denied: ["memory_doc"] });
});
