/** One call of a tool: asks the server what to do, does it, and reports. */

import { randomUUID } from "node:crypto";
import { debuglog } from "node:util";
import { sleep, unlessAborted, within } from "./abort.js";
import { Attempt, type Frame, joinParent, signalFor, surroundings } from "./context.js";
import { RequestError, ResultLost, SetbackError, Unavailable, warn, warnThat } from "./errors.js";
import * as outcomes from "./outcome.js";
import { Requests } from "./requests.js";
import type { Run } from "./run.js";
import { Encoded, parse, stringify } from "./values.js";
import { stoppedBy, Waiting } from "./waiting.js";
import type { Arguments, Call, Cursor, Done, Failure, Instruction, Outcome, Send } from "./wire.js";

const debug = debuglog("setback");

/** The size of arguments past which the server is asked not to echo them. */
const LARGE = 4096;

export type Implementation = (args: Arguments, attempt: Attempt) => unknown;

export interface CallOptions {
  /** Ends the call. A write that is out then has an unknown effect. */
  signal?: AbortSignal;
  /** The step's id, for this call. */
  step?: string;
}

export interface StepSpec {
  run: Run;
  /** Its arguments, and the names of the other tools, are filled in. */
  call: Omit<Call, "arguments" | "tools">;
  args: Arguments;
  /** The step's own tool, and those for status checks and fallbacks. */
  tools: ReadonlyMap<string, Implementation>;
  signal?: AbortSignal;
  exclude?: readonly string[];
  revive?: (stored: unknown) => unknown;
  onWait?: (waiting: Waiting) => unknown;
  onLost?: (lost: ResultLost) => unknown;
  /** An adapter makes the step. */
  adapted?: boolean;
}

/** What a function returned or threw. Either may be undefined. */
interface Ending {
  value?: unknown;
  thrown?: { cause: unknown };
}

export class Step {
  /** What a model that chose the call should be told with its result. */
  note = "";
  readonly #spec: StepSpec;
  readonly #name: string;
  readonly #recorded = new Map<string, Encoded>();
  readonly #parent: Frame | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #unacknowledged: Cursor[];
  #askedAt = 0;
  #latest: Ending = {};

  constructor(spec: StepSpec) {
    this.#spec = spec;
    this.#name = spec.call.tool;
    this.#parent = joinParent(spec.run);
    this.#unacknowledged = this.#parent?.unacknowledged ?? [];
    this.#signal = signalFor(spec.run, this.#parent, spec.signal);
    for (const [name, value] of Object.entries(spec.args)) {
      if (value !== undefined && !spec.exclude?.includes(name)) this.#recorded.set(name, this.#record(name, value));
    }
  }

  #record(name: string, value: unknown): Encoded {
    try {
      return new Encoded(stringify(value));
    } catch (cause) {
      const why = `its argument ${JSON.stringify(name)} cannot be recorded: ${(cause as Error).message}`;
      throw new TypeError(
        `${this.#name} was not called, because ${why}. If it is no part of the request, list it in exclude`,
      );
    }
  }

  /** The wait that the call would meet. Any approval that it needs is asked for. */
  async peek(): Promise<Waiting | undefined> {
    const { run, call } = this.#opening();
    const { failure } = await this.#post<{ failure?: Failure }>("peek", { run, call });
    return failure && new Waiting(failure, { client: this.#spec.run.client });
  }

  async perform(): Promise<unknown> {
    const isRead = this.#spec.call.effect === "read";
    let told: Instruction;
    try {
      told = await this.#ask("begin", this.#opening(), !isRead);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (!isRead) throw new Unavailable(`${this.#name} was not called: ${error.message}`);
      warn(`${this.#name} runs once, unguarded: ${error.message}`);
      return this.#invoke(this.#frame({ tool: this.#name }, this.#signal), this.#name, this.#spec.args);
    }
    for (;;) {
      if (told.injected) this.#takeInjected(told.injected);
      switch (told.action) {
        case "send":
        case "check":
          told = await this.#attempt(told);
          break;
        case "pause":
          debug("%s: %s", this.#name, told.progress ?? "paused");
          await sleep(told.delay_ms ?? 0, this.#signal);
          told = await this.#resume(told.cursor);
          break;
        case "done":
          return this.#finish(told);
        case "pass":
          if (this.#latest.thrown && !this.#returnedError()) throw this.#latest.thrown.cause;
          return this.#latest.value;
        case "stop":
          if (this.#returnsResponse(told.failure)) return this.#latest.value;
          await this.#stop(told.failure);
          told = await this.#ask("begin", this.#opening());
          break;
        default:
          throw new RequestError(`this client is too old to carry out ${JSON.stringify((told as Instruction).action)}`);
      }
    }
  }

  #opening(): { request_id: string; run: object; call: Call; parent?: Cursor; open_cursors?: boolean } {
    const { run, call, tools } = this.#spec;
    const others = [...tools.keys()].filter((name) => name !== this.#name).sort();
    const asked = { ...call, arguments: this.#recorded, tools: others };
    const open_cursors = this.#hasLargeArguments() || undefined;
    return { request_id: randomUUID(), run: run.spec, call: asked, parent: this.#parent?.cursor, open_cursors };
  }

  #hasLargeArguments(): boolean {
    return [...this.#recorded.values()].reduce((size, argument) => size + argument.text.length, 0) > LARGE;
  }

  async #post<T>(route: string, message: object, patient = true, signal?: AbortSignal): Promise<T> {
    const reply = await this.#spec.run.post<T & { cursor?: Cursor }>(`/v1/steps/${route}`, message, {
      patient,
      signal,
    });
    const opening = reply.cursor;
    if (opening && this.#hasLargeArguments()) {
      // Most reads never send their cursor, and so never encode this.
      reply.cursor = new Encoded(() => `"${opening}${Buffer.from(stringify(this.#recorded)).toString("base64url")}"`);
    }
    return reply;
  }

  /** A report goes through even if the caller leaves meanwhile, and what it is then told is given back. */
  async #ask(route: "begin" | "end", message: object, patient = true): Promise<Instruction> {
    if (route === "begin") this.#signal?.throwIfAborted();
    this.#askedAt = performance.now();
    const asking = this.#post<Instruction>(route, message, patient, route === "begin" ? this.#signal : undefined);
    if (route === "end") return asking;
    try {
      return await unlessAborted(() => asking, this.#signal);
    } catch (error) {
      asking.then((told) => this.#abandon(told)).catch(() => {});
      throw error;
    }
  }

  /** Gives back an attempt that will not be made, which would otherwise count as unknown. */
  async #abandon(told: Instruction): Promise<void> {
    if (told.action !== "send") return;
    const outcome = outcomes.skipped("the caller left before the attempt", true);
    await this.#post("end", { cursor: told.cursor, outcome }, false).catch(() => {});
  }

  async #resume(cursor: Cursor): Promise<Instruction> {
    try {
      return await this.#ask("begin", { cursor });
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      throw new Unavailable(`${this.#name} was not tried again: ${error.message}`, this.#latest.thrown);
    }
  }

  #takeInjected(outcome: Outcome): void {
    const cause = outcomes.asError(outcome);
    this.#latest = cause ? { thrown: { cause } } : { value: this.#revive(outcome.output) };
  }

  /** Makes an attempt or a status check, reports it, and returns the next instruction. */
  async #attempt(told: Send): Promise<Instruction> {
    if (!(await this.#holdsLease(told))) {
      const outcome = outcomes.skipped("the attempt's lease ran out before it began", false);
      return this.#ask("end", { cursor: told.cursor, outcome });
    }
    if (this.#signal?.aborted) {
      await this.#abandon(told);
      throw this.#signal.reason;
    }
    const stopRenewing = this.#keepRenewing(told);
    const requests = new Requests();
    const ending: Ending = {};
    let frame = this.#frame(told, this.#signal);
    try {
      ending.value = await within(told.timeout_ms, this.#signal, (signal) => {
        if (signal !== frame.signal) frame = this.#frame(told, signal);
        return requests.watch(() => this.#invoke(frame, told.tool, this.#argumentsFor(told)));
      });
      outcomes.throwIfErrorResponse(ending.value);
    } catch (cause) {
      ending.thrown = { cause };
    }
    stopRenewing();
    if (told.action === "send") this.#latest = ending;
    const { spent } = frame.attempt;
    const isPlainSuccess = !ending.thrown && !frame.hasNested && Object.keys(spent).length === 0;
    const interest = isPlainSuccess ? told.interest : undefined;
    const { run } = this.#spec;
    if (interest === "success") run.client.postSoon("/v1/steps/end", { cursor: told.cursor, outcome: {} }, run.id);
    if (interest === "success" || interest === "nothing") return { action: "done" };
    const outcome = { ...(await this.#describe(ending, frame, requests)), ...spent };
    return this.#report(told, outcome, ending);
  }

  #frame(told: Partial<Send>, signal: AbortSignal | undefined): Frame {
    const { run, adapted } = this.#spec;
    return {
      attempt: new Attempt(told, signal),
      run,
      cursor: told.cursor,
      signal,
      unacknowledged: this.#unacknowledged,
      stops: new Map(),
      adapted: adapted ? told.tool : undefined,
      hasNested: false,
    };
  }

  #invoke(frame: Frame, tool: string, args: Arguments): unknown {
    const implementation = this.#spec.tools.get(tool);
    if (!implementation) throw new outcomes.NotCalled(`this step was given no tool ${JSON.stringify(tool)}`);
    return surroundings.run({ run: frame.run, frame }, implementation, args, frame.attempt);
  }

  /** The caller's own values are used wherever the server has changed nothing. */
  #argumentsFor(told: Send): Arguments {
    const { args, exclude = [] } = this.#spec;
    if (!told.arguments) return args;
    const wanted = Object.entries(told.arguments).map(([name, value]) => {
      const sent = this.#recorded.get(name);
      return [name, sent && stringify(parse(sent.text)) === stringify(value) ? args[name] : value];
    });
    return Object.fromEntries([...Object.entries(args).filter(([name]) => exclude.includes(name)), ...wanted]);
  }

  async #describe({ value, thrown }: Ending, frame: Frame, requests: Requests): Promise<Outcome> {
    if (!thrown) return outcomes.ofResult(value);
    if (this.#signal?.aborted) return outcomes.aborted();
    const nested = outcomes.causes(thrown.cause).map((cause) => frame.stops.get(cause));
    const failure = nested.find((stop) => stop !== undefined);
    return failure ? { error: failure.summary, nested: failure } : outcomes.ofError(thrown.cause, requests);
  }

  async #report(told: Send, outcome: Outcome, { thrown }: Ending): Promise<Instruction> {
    const message = { cursor: told.cursor, outcome };
    if (outcome.final) {
      await this.#post("end", message, false).catch(() => {});
      throw this.#signal?.reason;
    }
    const isRead = this.#spec.call.effect === "read" && !told.idempotency_key;
    const hasResult = told.action === "send" && !thrown;
    try {
      return await this.#ask("end", message, !isRead);
    } catch (error) {
      if (!(error instanceof SetbackError)) throw error;
      if (!isRead && !hasResult) {
        const kind = error instanceof Unavailable ? Unavailable : RequestError;
        throw new kind(`${this.#name} failed, and may have taken effect: ${error.message}`, this.#latest.thrown);
      }
      warn(`the outcome of ${this.#name} is not recorded: ${error.message}`);
      if (told.tool !== this.#name && !thrown) this.#degrade("fallback", told.tool);
      return { action: "pass" };
    }
  }

  /** An instruction that was slow to arrive may be for an attempt that was given up on. */
  async #holdsLease({ cursor, lease_ms: lease }: Send): Promise<boolean> {
    if (!lease || performance.now() - this.#askedAt < lease / 3) return true;
    return (await this.#post<{ held: boolean }>("renew", { cursor })).held;
  }

  #keepRenewing({ cursor, lease_ms: lease }: Send): () => void {
    if (!lease) return () => {};
    const renew = (): unknown => this.#post("renew", { cursor }, false).catch(() => {});
    const timer = setInterval(renew, lease / 4).unref();
    return () => clearInterval(timer);
  }

  async #finish(told: Done): Promise<unknown> {
    this.note = told.note ?? "";
    for (const { decision, detail } of told.degraded ?? []) this.#degrade(decision, detail);
    const value = told.replayed ? await this.#replayed(told) : this.#latest.value;
    const due = told.needs_ack && told.cursor ? [told.cursor] : [];
    if (this.#parent && !this.#spec.call.step) this.#unacknowledged.push(...due);
    else await this.#acknowledge(this.#parent ? due : [...due, ...this.#unacknowledged]);
    return value;
  }

  #replayed(told: Done): unknown {
    if ("result" in told) return this.#revive(told.result);
    const message = `${this.#name} took effect, but its reply was lost. Do not repeat it.`;
    const lost = new ResultLost(message, told.evidence, this.#latest.thrown);
    // Left unacknowledged, so that whoever retries on an error repeats nothing.
    if (!this.#spec.onLost) throw lost;
    return this.#spec.onLost(lost);
  }

  #revive(stored: unknown): unknown {
    return this.#spec.revive ? this.#spec.revive(stored) : stored;
  }

  async #acknowledge(cursors: Cursor[]): Promise<void> {
    try {
      for (const cursor of cursors) await this.#post("ack", { cursor });
    } catch (error) {
      warnThat(`an identical call of ${this.#name} will get this result again`)(error);
    }
  }

  #returnedError(): boolean {
    return this.#latest.thrown?.cause instanceof outcomes.ErrorResponse;
  }

  /** Whether the caller, who reads statuses itself, can be left with the refusal it got. */
  #returnsResponse(failure: Failure): boolean {
    const isPlain = failure.record.effect === "not_occurred" && !failure.waiting;
    return this.#returnedError() && isPlain && !this.#spec.call.by_model;
  }

  /** Throws, unless the step is waiting and `onWait` has returned. */
  async #stop(failure: Failure): Promise<void> {
    const { run, onWait } = this.#spec;
    const stopped = stoppedBy(failure, run.client, this.#latest.thrown ?? {});
    try {
      if (!(stopped instanceof Waiting) || !onWait) throw stopped;
      await unlessAborted(() => onWait(stopped), this.#signal);
      this.#latest = {};
    } catch (error) {
      this.#parent?.stops.set(error, failure);
      throw error;
    }
  }

  #degrade(decision: string, detail: string): void {
    warn(`the result of ${this.#name} is degraded: ${decision}, ${detail}`);
    this.#spec.run.degraded.push({ tool: this.#name, decision, detail });
  }
}
