const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");

const pluginPath = process.argv[2];
const call = { tool: "bash", sessionID: "root", callID: "1" };

async function start(output, { exit = 0, get = async () => ({ data: {} }) } = {}) {
  const directory = fs.mkdtempSync(path.join(path.dirname(pluginPath), "project"));
  fs.writeFileSync(path.join(directory, "answer"), JSON.stringify({ output, exit }));
  fs.writeFileSync(path.join(directory, "log"), "");
  const prompts = [];
  const toasts = [];
  const client = {
    session: { get, promptAsync: async (prompt) => prompts.push(prompt) },
    tui: { showToast: async ({ body }) => toasts.push(body.message) },
  };
  const hooks = await (await import(pathToFileURL(pluginPath))).Setback({ client, directory });
  const emit = (type, properties) => hooks.event({ event: { type, properties } });
  return {
    hooks,
    prompts,
    toasts,
    part: (part) => emit("message.part.updated", { part: { sessionID: "root", ...part } }),
    idle: () => emit("session.idle", { sessionID: "root" }),
    settle: () => hooks["experimental.chat.messages.transform"]({}, { messages: [] }),
    told: () => fs.readFileSync(path.join(directory, "log"), "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line)),
  };
}

async function playTurn(plugin, reason) {
  const message = { agent: "plan", model: { providerID: "p", modelID: "m" } };
  await plugin.hooks["chat.message"]({ sessionID: "root" }, { message, parts: [{ type: "text", text: "Go.", synthetic: true }] });
  for (const text of ["Looking.", "Done."]) {
    plugin.part({ type: "step-start" });
    plugin.part({ type: "text", text, time: { end: 1 } });
    plugin.part({ type: "step-finish", reason });
  }
  plugin.idle();
}

test("no fault refuses a call or changes its result", async () => {
  const deny = '{"deny": "No."}';
  const broken = [
    await start("not JSON"),
    await start("null"),
    await start(deny, { exit: 2 }),
    await start(deny, { get: async () => ({ error: "not found" }) }),
  ];
  for (const { hooks } of broken) {
    const result = { output: "ran" };
    await hooks["tool.execute.before"](call, { args: {} });
    await hooks["tool.execute.after"](call, result);
    assert.deepEqual(result, { output: "ran" });
  }
  const { hooks } = await start(deny);
  await assert.rejects(hooks["tool.execute.before"](call, { args: {} }), { message: "No." });
  for (const hook of Object.values(hooks)) await hook();
});

test("a failure is told once, and before the next call", async () => {
  const plugin = await start("");
  await plugin.hooks["tool.execute.before"](call, { args: {} });
  const failure = { ...call, type: "tool", state: { status: "error", error: "No match." } };
  plugin.part(failure);
  plugin.part(failure);
  await plugin.hooks["tool.execute.before"]({ ...call, callID: "2" }, { args: {} });
  assert.deepEqual(plugin.told().map((input) => input.hook_event_name), ["PreToolUse", "PostToolUseFailure", "PreToolUse"]);
});

test("the person is shown what is meant for them", async () => {
  const plugin = await start('{"tell": "Look at this."}');
  await plugin.hooks["tool.execute.before"](call, { args: {} });
  assert.deepEqual(plugin.toasts, ["Look at this."]);
});

test("a stop is sent back to the same agent and model", async () => {
  const plugin = await start('{"prompt": "Run the tests."}');
  await playTurn(plugin, "stop");
  await plugin.settle();
  assert.deepEqual(plugin.told().map((input) => input.last_assistant_message), ["Done."]);
  assert.deepEqual(JSON.parse(JSON.stringify(plugin.prompts)), [
    {
      path: { id: "root" },
      body: { agent: "plan", model: { providerID: "p", modelID: "m" }, parts: [{ type: "text", text: "Run the tests.", synthetic: true }] },
    },
  ]);
});

test("a turn that was cut short is no stop", async () => {
  const plugin = await start('{"prompt": "Run the tests."}');
  await playTurn(plugin, "tool-calls");
  await plugin.settle();
  assert.deepEqual(plugin.told(), []);
});

test("a stop is told, but not sent back, when OpenCode closes", async () => {
  const plugin = await start('{"prompt": "Run the tests."}');
  await playTurn(plugin, "stop");
  await plugin.hooks.dispose();
  assert.equal(plugin.told().length, 1);
  assert.deepEqual(plugin.prompts, []);
});
