/** Asks a model under the contract's strategies, by way of the caller's own SDK. */

import { randomUUID } from "node:crypto";
import { unlessAborted, within } from "./abort.js";
import { joinParent, signalFor } from "./context.js";
import { RequestError } from "./errors.js";
import * as outcomes from "./outcome.js";
import { Requests } from "./requests.js";
import { currentRun, type Degradation } from "./run.js";
import { field } from "./values.js";
import { stoppedBy } from "./waiting.js";
import type { Failure, Outcome, Shortfall } from "./wire.js";

/** A model's answer. */
export interface Reply {
  text: string;
  /** Each one's `arguments` is JSON, exactly as the model wrote it. */
  calls: { id: string; name: string; arguments: string }[];
  /** The reply in the API's own form, to add to the conversation. */
  items: unknown[];
  model: string;
  stop: string;
  inputTokens: number;
  outputTokens: number;
  /** How the request that was answered differs from the one that was made. A validator sees it empty. */
  degraded: Degradation[];
}

export interface AskOptions {
  api: "openai-chat" | "openai-responses" | "anthropic-messages";
  /** Rejects a reply by throwing, or by returning false or a reason, which the model is then told. */
  validate?: (reply: Reply) => unknown;
  /** A JSON Schema for the answer, if the request's own response format has none. */
  schema?: object;
  /** The step's id. */
  step?: string;
  signal?: AbortSignal;
}

interface Answered {
  reply: Omit<Reply, "inputTokens" | "outputTokens" | "degraded"> & { input_tokens: number; output_tokens: number };
  degraded?: Shortfall[];
}

type Errand = { turn: number } & (
  | { action: "send"; request: unknown; timeout_ms?: number }
  | ({ action: "validate" } & Answered)
  | ({ action: "done" } & Answered)
  | { action: "stop"; failure: Failure }
  | { action: "pause" | "pass" }
);

/** The lists are named so that a literal's are not taken as readonly, which no SDK accepts. */
interface ModelRequest {
  model?: string;
  messages?: unknown[];
  input?: string | unknown[];
  tools?: unknown[];
}

type Sender<Q> = (request: Q, options: { signal: AbortSignal | undefined }) => unknown;

/**
 * Calls `send` until a reply passes, changing the request as the contract allows.
 * @param send Calls an SDK, whose own retries should be off.
 * @param request The body, as the API defines it. It cannot ask for a stream.
 */
export function ask<const Q extends ModelRequest>(
  send: Sender<NoInfer<Q>>,
  request: Q,
  options: AskOptions,
): Promise<Reply> {
  return new Question(send as Sender<unknown>, request.model ?? "", options).perform(request);
}

class Question {
  readonly #id = randomUUID();
  readonly #run = currentRun();
  readonly #parent = joinParent(this.#run);
  readonly #signal: AbortSignal | undefined;
  #turn = 0;
  /** What the SDK or the validator threw last. */
  #thrown: { cause: unknown } | undefined;

  constructor(
    private readonly send: Sender<unknown>,
    private readonly model: string,
    private readonly options: AskOptions,
  ) {
    this.#signal = signalFor(this.#run, this.#parent, options.signal);
  }

  async perform(request: object): Promise<Reply> {
    const { api, schema, step, validate } = this.options;
    const question = { api, request, schema, step, validates: validate !== undefined };
    let told: Errand;
    try {
      told = await this.#ask("ask", { run: this.#run.spec, question, parent: this.#parent?.cursor });
      while (told.action === "send" || told.action === "validate" || told.action === "pause") {
        this.#turn = told.turn;
        const outcome = await this.#carryOut(told);
        told = await this.#ask("continue", { run_id: this.#run.id, turn: this.#turn, outcome });
      }
    } catch (error) {
      const leaving = {
        run_id: this.#run.id,
        turn: this.#turn,
        outcome: outcomes.skipped("the caller has left", true),
      };
      await this.#post("continue", leaving, false).catch(() => {});
      throw error;
    }
    return this.#conclude(told);
  }

  #post(route: string, message: object, patient: boolean): Promise<Errand> {
    return this.#run.post(
      `/v1/steps/${route}`,
      { ...message, request_id: this.#id },
      { patient, signal: this.#signal },
    );
  }

  async #ask(route: string, message: object): Promise<Errand> {
    return unlessAborted(() => this.#post(route, message, true), this.#signal);
  }

  async #carryOut(told: Errand): Promise<Outcome | undefined> {
    if (told.action === "send") return this.#attempt(told.request, told.timeout_ms);
    if (told.action === "validate") return this.#judge(this.#replyOf(told));
    return undefined;
  }

  async #attempt(request: unknown, timeoutMs: number | undefined): Promise<Outcome> {
    const requests = new Requests();
    let value: unknown;
    this.#thrown = undefined;
    try {
      value = await within(timeoutMs, this.#signal, (signal) => requests.watch(() => this.send(request, { signal })));
      outcomes.throwIfErrorResponse(value);
    } catch (cause) {
      this.#thrown = { cause };
      return outcomes.ofError(cause, requests);
    }
    const outcome = outcomes.ofResult(value);
    if (outcome.output) return outcome;
    throw new TypeError(`the model's reply, a ${field(value, "constructor", "name")}, cannot be recorded`);
  }

  async #judge(reply: Reply): Promise<Outcome> {
    let verdict: unknown;
    try {
      verdict = await unlessAborted(() => this.options.validate?.(reply), this.#signal);
    } catch (cause) {
      this.#thrown = { cause };
      verdict = (cause instanceof Error ? cause.message : outcomes.asText(cause)) || false;
    }
    if (verdict === false) return { error: "it did not pass its check" };
    return typeof verdict === "string" ? { error: verdict } : {};
  }

  #conclude(told: Errand): Reply {
    if (told.action === "done") {
      const reply = this.#replyOf(told);
      this.#run.degraded.push(...reply.degraded);
      return reply;
    }
    if (told.action !== "stop") {
      throw this.#thrown?.cause ?? new RequestError(`this client cannot carry out ${JSON.stringify(told.action)}`);
    }
    const stopped = stoppedBy(told.failure, this.#run.client, this.#thrown ?? {});
    this.#parent?.stops.set(stopped, told.failure);
    throw stopped;
  }

  #replyOf({ reply: { input_tokens, output_tokens, ...said }, degraded = [] }: Answered): Reply {
    const shortfalls = degraded.map((shortfall) => ({ tool: this.model, ...shortfall }));
    return { ...said, inputTokens: input_tokens, outputTokens: output_tokens, degraded: shortfalls };
  }
}
