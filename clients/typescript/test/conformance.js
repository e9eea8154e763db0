// The agent of clients/conformance/dialogues.txt.

import { createInterface } from "node:readline";
import * as setback from "setback";
import { parse, stringify } from "../dist/values.js";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const never = new Promise(() => {});
const latest = {};

function tell(event, value = null) {
  console.log(event, stringify(value instanceof Response ? value.status : value));
}

/** Carries out orders until one ends the function that is being called. */
async function obey() {
  for (let line = await lines.next(); !line.done; line = await lines.next()) {
    const [, order, text] = /^(\S+) ?(.*)/.exec(line.value);
    const given = parse(text || "null");
    if (order in endings) return endings[order](given);
    try {
      await orders[order](given);
    } catch (error) {
      latest.error = error;
      tell(...describe(error));
    }
  }
  process.exit();
}

function describe(error) {
  if (error instanceof setback.Stopped) {
    return [error.name.toLowerCase(), { ...error.toJSON(), for_model: error.forModel(), cause: String(error.cause) }];
  }
  if (error instanceof setback.ResultLost) return ["lost", { evidence: error.evidence }];
  if (error === latest.leaving?.signal.reason) return ["left", {}];
  return [error instanceof setback.RequestError ? "refused" : "mistake", String(error)];
}

function scripted(name, { hangs = 0, ...options } = {}) {
  const attempt = (args, { key = null, number, answer = null }) => {
    if (number <= hangs) return never;
    tell("attempt", { tool: name, args, key, number, answer });
    return obey();
  };
  return setback.tool(name, attempt, options);
}

const uses = ["get_refund", "get_saved_rate", "unbook"].map((name) => scripted(name));

function leavable() {
  latest.leaving = new AbortController();
  return latest.leaving.signal;
}

const orders = {
  async call({ tool, args, options = {} }) {
    const guarded = scripted(tool, {
      ...options,
      uses,
      exclude: ["pool"],
      byModel: options.by_model,
      maxAttempts: options.max_attempts,
      onWait: options.on_wait && ((waiting) => waiting.wait()),
      onLost: options.on_lost && (() => options.on_lost),
    });
    tell("result", await guarded(args, { signal: leavable() }));
  },
  async wait(given) {
    tell("decision", await latest.error.wait({ timeoutMs: given.timeout_ms }));
  },
  charge({ usd, input, output }) {
    setback.attempt().addCost(usd);
    setback.attempt().addTokens(input, output);
    tell("result");
  },
  async ask({ schema, ...given }) {
    const send = (request) => {
      tell("send", { ...request, text: JSON.stringify(request) });
      return obey();
    };
    const validate = (reply) => {
      tell("validate", reply.text);
      return obey();
    };
    const request = { ...given, messages: [{ role: "user", content: "Add up." }] };
    const reply = await setback.ask(send, request, { api: "openai-chat", validate, schema, signal: leavable() });
    tell("reply", {
      ...reply,
      input_tokens: reply.inputTokens,
      decisions: String(reply.degraded.map((one) => one.decision)),
    });
  },
  answer: async ({ text, sources }) => tell("result", await latest.run.answer(text, sources)),
  clean_up: async () => tell("result", await setback.cleanUp(uses)),
};

const libraries = {
  fetch: (url) => fetch(url, { method: "POST", body: "{}" }),
  async stripe(url) {
    const { default: Stripe } = await import("stripe");
    const { hostname: host, port } = new URL(url);
    const stripe = new Stripe("sk_test_none", { host, port, protocol: "http" });
    return (await stripe.refunds.create({ charge: "ch_1" })).id;
  },
};

const endings = {
  return: (value) => value,
  finish() {},
  say: (content) => ({
    choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }],
    usage: { prompt_tokens: 3, completion_tokens: 1 },
  }),
  raise(kind) {
    if (typeof kind === "number") throw Object.assign(new Error(`HTTP ${kind}`), { status: kind });
    const kinds = { timeout: new DOMException("too slow", "TimeoutError"), bug: new TypeError("no such key") };
    throw kinds[kind] ?? latest.error;
  },
  refuse({ message, error_class, retry_after_ms }) {
    throw new setback.ToolError(message, { errorClass: error_class, retryAfterMs: retry_after_ms });
  },
  leave() {
    latest.leaving.abort();
    return never;
  },
  /** Sends a payment with a library's own defaults. */
  async post({ library, url, returns }) {
    const response = await libraries[library](url);
    if (!returns && response.ok === false) throw new Error("not paid", { cause: response });
    return response;
  },
};

process.removeAllListeners("warning");
await setback
  .run("task", (run) => {
    latest.run = run;
    return obey();
  })
  .catch(() => {});
tell("report", { ...latest.run.report, degraded: latest.run.degraded });
await obey();
