/** A step that is held for a person. */

import { sleep, unlessAborted } from "./abort.js";
import { type Client, defaultClient } from "./client.js";
import { Failed, Stopped, Unavailable } from "./errors.js";
import type { Failure } from "./wire.js";

const POLL_MS = 20_000;

/** How a wait ended. The last three are empty unless a person decided. */
export interface Decision {
  state: "decided" | "expired" | "moot";
  choice: string;
  by: string;
  text: string;
}

const UNDECIDED = { choice: "", by: "", text: "" };

/** The step is held for a person, and has not failed. Call the tool again once they decide. */
export class Waiting extends Stopped {
  readonly #client: Client | undefined;

  constructor(failure: Failure, options: ErrorOptions & { client?: Client } = {}) {
    super(failure, options);
    this.#client = options.client;
  }

  /** Resolves when the request is decided or expires, or with nothing after `timeoutMs`. It outlasts a restart of the server. */
  async wait(options: { timeoutMs?: number; signal?: AbortSignal } = {}): Promise<Decision | undefined> {
    const deadline = performance.now() + (options.timeoutMs ?? Number.POSITIVE_INFINITY);
    for (;;) {
      const holdMs = Math.ceil(Math.min(POLL_MS, Math.max(0, deadline - performance.now())));
      const decision = await unlessAborted(() => this.#poll(holdMs, options.signal), options.signal);
      if (decision || performance.now() >= deadline) return decision;
    }
  }

  async #poll(holdMs: number, signal: AbortSignal | undefined): Promise<Decision | undefined> {
    if (this.escalationId === undefined) {
      // The step is held up by another one, so only calling it again can tell.
      await sleep(Math.min(1000, holdMs), signal);
      return { state: "moot", ...UNDECIDED };
    }
    const client = this.#client ?? defaultClient();
    const request = { escalation_id: this.escalationId, timeout_ms: holdMs };
    try {
      const options = { run: this.runId, patient: false, holdMs, cancel: signal };
      const reply = await client.post<Decision | { state: "open" }>("/v1/steps/wait", request, options);
      return reply.state === "open" ? undefined : { ...UNDECIDED, ...reply };
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      await sleep(Math.min(500, holdMs), signal);
      return undefined;
    }
  }
}

export function stoppedBy(failure: Failure, client: Client, options: ErrorOptions): Stopped {
  return failure.waiting ? new Waiting(failure, { ...options, client }) : new Failed(failure, options);
}
