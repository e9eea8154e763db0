/** Where Setback is, and how a request gets its answer. */

import type { AgentOptions } from "node:https";
import { setImmediate } from "node:timers/promises";
import { sleep } from "./abort.js";
import { Engine } from "./engine.js";
import { RequestError, Unavailable } from "./errors.js";
import { type Link, type Reply, refusalOf, TIMEOUT_MS } from "./link.js";
import { Server } from "./server.js";
import { parse, stringify } from "./values.js";

export interface ClientOptions {
  /** The default is SETBACK_URL. */
  url?: string;
  /** The default is SETBACK_TOKEN. */
  token?: string;
  /** How long a request is repeated for while Setback cannot be reached. The default is 30 seconds. */
  patienceMs?: number;
  /** Such as the `ca` to trust. */
  tls?: AgentOptions;
  /** The private engine's contract and ledger, in place of the default ones. */
  contract?: string;
  ledger?: string;
}

export interface PostOptions {
  run: string;
  patient?: boolean;
  /** How long the server may hold the request. */
  holdMs?: number;
  /** Ends the repeats. A request that is out still gets its reply, unless this is also `cancel`. */
  signal?: AbortSignal;
  cancel?: AbortSignal;
}

/** Where Setback is. With no URL, or with a `contract` or a `ledger`, it starts a private engine. */
export class Client {
  readonly #link: Link;
  readonly #patienceMs: number;
  readonly #unanswered = new Set<Promise<unknown>>();

  constructor(options: ClientOptions = {}) {
    this.#link = linkFor(options);
    this.#patienceMs = options.patienceMs ?? 30_000;
  }

  /** Ends the private engine, or the idle connections. The end of the program does so too. */
  async close(): Promise<void> {
    await this.awaitReplies();
    await this.#link.close();
  }

  /**
   * Sends a request until it is answered. Every route may be repeated.
   * @internal
   */
  async post<T>(path: string, message: object, options: PostOptions): Promise<T> {
    const { run, patient = true, holdMs = 0, signal, cancel } = options;
    const request = { path, body: stringify(message), run, timeoutMs: TIMEOUT_MS + holdMs, cancel };
    const deadline = performance.now() + (patient ? this.#patienceMs : 0);
    for (let backoffMs = 50; ; backoffMs = Math.min(2 * backoffMs, 1000)) {
      let problem: string;
      let delayMs = (backoffMs * (1 + Math.random())) / 2;
      try {
        const reply = await this.#link.exchange(request);
        const askAgain = reply.status >= 500 || reply.status === 408 || reply.status === 429;
        if (!askAgain) return this.#read(reply) as T;
        problem = problemOf(reply);
        delayMs += reply.retryAfterMs ?? 0;
      } catch (error) {
        if (error instanceof RequestError) throw error;
        problem = String(error);
      }
      if (performance.now() + delayMs > deadline) {
        throw new Unavailable(`${this.#link.name} cannot be reached (${problem})`);
      }
      await sleep(delayMs, signal);
    }
  }

  /**
   * Sends a request whose reply nobody needs, and that may be lost.
   * @internal
   */
  postSoon(path: string, message: object, run: string): void {
    const posted = setImmediate()
      .then(() => this.post(path, message, { run, patient: false }))
      .catch(() => {})
      .finally(() => this.#unanswered.delete(posted));
    this.#unanswered.add(posted);
  }

  /** @internal */
  async awaitReplies(): Promise<void> {
    await Promise.all(this.#unanswered);
  }

  #read(reply: Reply): unknown {
    if (reply.status !== 200) {
      throw new RequestError(`Setback refused the request (${problemOf(reply)})`, { code: refusalOf(reply).code });
    }
    try {
      if (reply.body.startsWith("{")) return parse(reply.body);
    } catch {}
    throw new RequestError(`${this.#link.name} does not answer as Setback does`);
  }
}

function linkFor({ url, token, tls, contract, ledger }: ClientOptions): Link {
  const flags = Object.entries({ contract, ledger }).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
  if (flags.length > 0) {
    if (url || token) throw new RequestError("a server has its own contract and ledger, so give those or a URL");
    return new Engine(flags);
  }
  url ||= process.env.SETBACK_URL;
  token ||= process.env.SETBACK_TOKEN;
  if (url) return new Server(url, token?.trim() ?? "", tls);
  if (token) throw new RequestError("SETBACK_URL is not set, though there is a token for a server");
  return new Engine([]);
}

function problemOf(reply: Reply): string {
  return [`HTTP ${reply.status}`, refusalOf(reply).message].filter(Boolean).join(": ");
}

const SETTINGS = ["SETBACK_URL", "SETBACK_TOKEN", "SETBACK_CONTRACT", "SETBACK_LEDGER"];
let shared: { settings: string; client: Client } | undefined;

/** The client that the environment describes now. */
export function defaultClient(): Client {
  const settings = SETTINGS.map((name) => process.env[name]).join("\n");
  if (shared?.settings !== settings) shared = { settings, client: new Client() };
  return shared.client;
}
