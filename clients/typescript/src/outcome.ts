/** What a function returned or threw, as facts for the server. The contract judges them. */

import { within } from "./abort.js";
import { ToolError } from "./errors.js";
import type { Requests } from "./requests.js";
import { Encoded, field, stringify } from "./values.js";
import type { Outcome } from "./wire.js";

const MAX_RESULT = 8 << 20;
const MAX_TEXT = 64 << 10;
const BODY_MS = 1000;

// Other headers may hold credentials, and say nothing about recovery.
const HEADERS = ["retry-after", "retry-after-ms", "x-should-retry", "stripe-should-retry", "x-amzn-errortype"];

/** What a framework returned for a tool, and the tool's own result within that. */
export class Recorded {
  constructor(
    readonly native: unknown,
    readonly output: unknown = native,
  ) {}
}

/** A framework has turned the arguments away before the tool's function ran. */
export class NotCalled extends Error {}

/** Stands for an HTTP error that a function returned, as fetch does. */
export class ErrorResponse extends Error {
  constructor(readonly response: unknown) {
    super(`HTTP ${statusOf(response)}`);
  }
}

/** Throws for a fetch response with an error status. Data that has a status is none. */
export function throwIfErrorResponse(value: unknown): void {
  const result = value instanceof Recorded ? value.output : value;
  if (isResponse(result) && statusOf(result)) throw new ErrorResponse(result);
}

function isResponse(value: unknown): value is Response {
  return field(value, "ok") !== undefined && typeof field(value, "clone") === "function";
}

/** A result that is too large, or has no JSON form, is reported without its content. */
export function ofResult(value: unknown): Outcome {
  const result = value instanceof Recorded ? value.output : value;
  try {
    const text = isResponse(result) ? undefined : stringify(result);
    return text && text.length <= MAX_RESULT ? { output: new Encoded(text) } : {};
  } catch {
    return {};
  }
}

export async function ofError(error: unknown, requests: Requests): Promise<Outcome> {
  if (error instanceof ToolError) {
    const { message, errorClass, effect, retryAfterMs } = error;
    const retry_after_ms = retryAfterMs && Math.max(0, Math.round(retryAfterMs));
    return { error: message.slice(0, MAX_TEXT) || "ToolError", error_class: errorClass, effect, retry_after_ms };
  }
  if (error instanceof NotCalled) return { error: error.message, error_class: "schema_error", skipped: true };
  const chain = causes(error);
  const exception = {
    types: [...new Set(chain.flatMap(typesOf))],
    method: requests.method,
    redirected: chain.some((cause) => field(cause, "response", "redirected") || field(cause, "redirected")),
    writes_sent: requests.writesSent,
  };
  const reply = chain.flatMap((cause) => [field(cause, "response"), cause]).find(statusOf);
  return { error: chain.map(describe).join(": ").slice(0, MAX_TEXT), exception, ...(await httpFacts(reply)) };
}

/** The outcome of an attempt that its caller gave up on while it was out. */
export function aborted(): Outcome {
  const exception = { types: ["CancelledError"] };
  return { error: "the caller's signal was aborted", error_class: "cancelled", final: true, exception };
}

/** The outcome of an attempt for which the function was never called. */
export function skipped(reason: string, final: boolean): Outcome {
  return { error: reason, error_class: final ? "cancelled" : "transient_infrastructure", skipped: true, final };
}

/** Lists what was thrown and what that wraps. Stripe's errors keep theirs in `detail`. */
export function causes(error: unknown): unknown[] {
  const chain = [error];
  for (;;) {
    const inner = ["cause", "detail"].map((name) => field(chain.at(-1), name)).find((v) => v && typeof v === "object");
    if (inner === undefined || chain.includes(inner)) return chain;
    chain.push(inner);
  }
}

function typesOf(error: unknown): string[] {
  const names = [field(error, "name"), field(error, "code")];
  for (let at = error; at && typeof at === "object"; at = Object.getPrototypeOf(at)) {
    names.push(field(at, "constructor", "name"));
  }
  return names.filter((name): name is string => typeof name === "string" && name !== "Object");
}

function describe(error: unknown): string {
  if (error instanceof Error) return [error.name, error.message].filter(Boolean).join(": ");
  return (isResponse(error) ? `HTTP ${error.status}` : asText(error)) || "an empty error";
}

export function asText(value: unknown): string {
  try {
    return typeof value === "string" ? value : stringify(value);
  } catch {
    return String(value);
  }
}

/** Its HTTP status, if that is an error. */
function statusOf(reply: unknown): number | undefined {
  const statuses = [field(reply, "status"), field(reply, "statusCode")];
  return statuses.find((n): n is number => Number.isInteger(n) && Number(n) >= 400 && Number(n) <= 599);
}

async function httpFacts(reply: unknown): Promise<Outcome> {
  if (reply === undefined) return {};
  const given = field(reply, "headers") ?? {};
  const pairs = Symbol.iterator in Object(given) ? [...(given as Headers)] : Object.entries(given);
  const kept = pairs.map(([name, value]) => [name.toLowerCase(), String(value)] as const);
  const headers = Object.fromEntries(kept.filter(([name]) => HEADERS.includes(name)));
  return { http_status: statusOf(reply), headers, output: (await bodyOf(reply))?.slice(0, MAX_TEXT) };
}

async function bodyOf(reply: unknown): Promise<string | undefined> {
  if (!isResponse(reply)) {
    const body = field(reply, "data") ?? field(reply, "body") ?? field(reply, "error");
    return body === undefined ? undefined : asText(body);
  }
  // A copy leaves the body for whoever gets the response, and one that never ends holds nothing up.
  return within(BODY_MS, undefined, () => reply.clone().text()).catch(() => undefined);
}

/** What a real tool would have thrown for an outcome that a drill injected, if anything. */
export function asError(outcome: Outcome): Error | undefined {
  const { error = "", http_status: status = 0, retry_after_ms: delay } = outcome;
  if (status >= 400) {
    const headers = { ...(delay && { "retry-after": String(Math.ceil(delay / 1000)) }), ...outcome.headers };
    const response = new Response(asText(outcome.output ?? error), { status, headers });
    return Object.assign(new Error(error || `HTTP ${status}`), { status, response });
  }
  if (!error) return undefined;
  return outcome.error_class === "timeout" ? new DOMException(error, "TimeoutError") : new Error(error);
}
