// Setback's hook for OpenCode. "setback hook install" writes this file, and "setback hook uninstall" removes it.
// It tells the command what the agent does, and carries out the answer: deny (with halt), context or prompt, and tell.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";

// biome-ignore format: Setback reads the next line as JSON.
const hookCommand = [];
const timeoutMs = 30_000;
const toastMs = 20_000;

// OpenCode refuses a call if a plugin throws, so a fault must count as no answer.
function safely(work) {
  return async (...input) => {
    try {
      return await work(...input);
    } catch {
      return undefined;
    }
  };
}

function run(input) {
  return new Promise((resolve, reject) => {
    const text = JSON.stringify(input);
    const options = { cwd: input.cwd, timeout: timeoutMs, killSignal: "SIGKILL", windowsHide: true };
    const child = execFile(hookCommand[0], hookCommand.slice(1), options, (error, output) =>
      error ? reject(error) : resolve(output),
    );
    // A command that exits without reading still has its exit code to tell.
    child.stdin.on("error", () => {});
    child.stdin.end(text);
  });
}

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");

const keyOf = ({ sessionID, callID }) => `${sessionID} ${callID}`;

const withNotes = (text, notes) => [text, ...notes].filter(Boolean).join("\n\n");

class Guard {
  /** Each session's root session. */
  roots = new Map();
  /** Each root session's turn: who answers it, and the latest reply. */
  turns = new Map();
  /** The calls that were let through and have not ended, by session and id. */
  running = new Map();
  /** What to tell the model with each failed call, by the id of its part. */
  notes = new Map();
  /** OpenCode does not wait for an event's handler, so whatever comes next waits for this. */
  reported = Promise.resolve();
  /** The refused calls after which the agent must stop. */
  halting = new Set();
  /** The MCP servers' names, as they start their tools' names. The longest is first. */
  servers = [];
  closing = false;

  constructor(client, directory) {
    this.client = client;
    this.directory = directory;
  }

  configured({ mcp = {} }) {
    this.servers = Object.keys(mcp).map((name) => name.replace(/[^\w-]/g, "_"));
    this.servers.sort((a, b) => b.length - a.length);
  }

  async rootOf(id) {
    if (!this.roots.has(id)) {
      const { data } = await this.client.session.get({ path: { id } });
      this.roots.set(id, data.parentID ? await this.rootOf(data.parentID) : id);
    }
    return this.roots.get(id);
  }

  /** Returns the command's answer, or undefined. */
  send = safely(async (event, session, fields) => {
    const root = await this.rootOf(session);
    const agent = session === root ? undefined : session;
    const answer = JSON.parse(await run({ hook_event_name: event, session_id: root, agent_id: agent, cwd: this.directory, ...fields }));
    if (answer.tell) await this.show(answer.tell);
    return answer;
  });

  show = safely((message) => this.client.tui.showToast({ body: { title: "Setback", message, variant: "warning", duration: toastMs } }));

  inOrder(work) {
    this.reported = this.reported.then(safely(work));
  }

  async prompted({ sessionID }, { message, parts }) {
    if ((await this.rootOf(sessionID)) !== sessionID) return;
    this.turns.set(sessionID, { message, reply: [], finished: false });
    const prompt = textOf(parts);
    if (!prompt) return;
    await this.reported;
    await this.send("UserPromptSubmit", sessionID, { prompt });
  }

  /** Returns the reason to refuse the call, if there is one. */
  async before(input, { args }) {
    await this.reported;
    const server = this.servers.find((name) => input.tool.startsWith(`${name}_`));
    const call = { tool_name: input.tool, mcp_server: server, tool_input: args, tool_use_id: input.callID };
    const answer = await this.send("PreToolUse", input.sessionID, call);
    if (!answer?.deny) this.running.set(keyOf(input), { call, note: answer?.context });
    else if (answer.halt) this.halting.add(keyOf(input));
    return answer?.deny;
  }

  end(input) {
    const started = this.running.get(keyOf(input));
    this.running.delete(keyOf(input));
    return started;
  }

  async after(input, result) {
    const started = this.end(input);
    if (!started) return;
    const isMCP = Array.isArray(result.content);
    const response = { output: isMCP ? textOf(result.content) : result.output, metadata: result.metadata };
    const answer = await this.send("PostToolUse", input.sessionID, { ...started.call, tool_response: response });
    const notes = [started.note, answer?.context].filter(Boolean);
    if (notes.length === 0) return;
    if (isMCP) result.content.push({ type: "text", text: withNotes("", notes) });
    else result.output = withNotes(result.output, notes);
  }

  failed(part) {
    // Only now is the refusal's reason in the session.
    if (this.halting.delete(keyOf(part))) this.inOrder(() => this.client.session.abort({ path: { id: this.roots.get(part.sessionID) } }));
    const started = this.end(part);
    if (!started) return;
    const failure = { ...started.call, error: part.state.error, is_interrupt: part.state.metadata?.interrupted };
    this.inOrder(async () => {
      const answer = await this.send("PostToolUseFailure", part.sessionID, failure);
      if (started.note || answer?.context) this.notes.set(part.id, [started.note, answer?.context]);
    });
  }

  /** No hook can change a failed call's result, so its note goes into each request to the model. */
  async addNotes(_input, { messages }) {
    await this.reported;
    for (const part of messages.flatMap((message) => message.parts)) {
      const notes = this.notes.get(part.id);
      if (notes) part.state = { ...part.state, error: withNotes(part.state.error, notes) };
    }
  }

  observe({ event: { type, properties } }) {
    const part = type === "message.part.updated" ? properties.part : undefined;
    if (part?.type === "tool" && part.state.status === "error") this.failed(part);
    const session = part?.sessionID ?? properties.sessionID;
    const turn = this.turns.get(session);
    if (!turn) return;
    if (part?.type === "step-start") Object.assign(turn, { reply: [], finished: false });
    if (part?.type === "text" && part.time?.end) turn.reply.push(part);
    if (part?.type === "step-finish") turn.finished = part.reason === "stop";
    if (type !== "session.idle") return;
    this.turns.delete(session);
    // A session is also idle after an error, or when the person interrupts it.
    if (turn.finished) this.inOrder(() => this.stopped(session, turn));
  }

  async stopped(id, { message, reply }) {
    const answer = await this.send("Stop", id, { last_assistant_message: textOf(reply) });
    // "opencode run" closes as soon as it is idle, and would leave the prompt unanswered.
    if (!answer?.prompt || this.closing) return;
    // Left out, these would be OpenCode's defaults: a turn that may only plan would go on to edit.
    const { agent, model, system, format } = message;
    const parts = [{ type: "text", text: answer.prompt, synthetic: true }];
    await this.client.session.promptAsync({ path: { id }, body: { agent, model, variant: model?.variant, system, format, parts } });
  }

  async close() {
    this.closing = true;
    await this.reported;
  }
}

export const Setback = async ({ client, directory }) => {
  const guard = new Guard(client, directory);
  // The user and the project may each have this plugin. The project's loads last, and serves if its program is here.
  const key = Symbol.for(`setback ${directory}`);
  if (!globalThis[key] || existsSync(hookCommand[0])) globalThis[key] = guard;
  const handler = (method) => safely((...input) => (globalThis[key] === guard ? method.apply(guard, input) : undefined));
  const before = handler(guard.before);
  return {
    config: safely((config) => guard.configured(config)),
    "chat.message": handler(guard.prompted),
    "tool.execute.before": async (input, output) => {
      const reason = await before(input, output);
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": handler(guard.after),
    "experimental.chat.messages.transform": handler(guard.addNotes),
    event: handler(guard.observe),
    dispose: async () => {
      await guard.close();
      if (globalThis[key] === guard) delete globalThis[key];
    },
  };
};
