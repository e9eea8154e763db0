/** What the adapters share: a model's call of a tool, and its answer. */

import { createHash } from "node:crypto";
import { currentFrame } from "./context.js";
import { Failed, ResultLost, Stopped, warn } from "./errors.js";
import { asText, Recorded } from "./outcome.js";
import { givenRun, madeUpRun, type Run } from "./run.js";
import { type Implementation, Step } from "./step.js";
import { type AnyTool, declaredEffects } from "./tool.js";
import type { Waiting } from "./waiting.js";
import type { Arguments } from "./wire.js";

export interface GuardOptions {
  /** Tools for status checks and fallbacks, which the model is not offered. */
  uses?: readonly AnyTool[];
}

export interface ModelCall {
  name: string;
  args: Arguments;
  id?: string;
  signal?: AbortSignal;
}

/** What a model is to be told of its call: what the framework returned, or else a text that stands in for it. */
export type Result = { native: unknown } | { text: string; stopped?: Stopped };

/** One invocation of an agent. It is part of the run around it, or else a run of its own. */
export class Task {
  readonly #run: Run;
  readonly #isOwnRun: boolean;
  /** An agent that is another's tool gives no answer of the run's. */
  readonly #isNested = currentFrame() !== undefined;

  private constructor(given: Run | undefined, key: string) {
    this.#isOwnRun = !given;
    this.#run = given ?? madeUpRun(`agent-${createHash("sha256").update(key).digest("hex").slice(0, 24)}`);
  }

  /** `key` is the same when the invocation is resumed, in any process. */
  static of(key: string): Task {
    return new Task(givenRun(), key);
  }

  /** An invocation that has only talked has no key, and leaves nothing in the ledger unless it is part of a run. */
  static toAnswer(key: string | undefined): Task | undefined {
    const task = key !== undefined || givenRun() ? Task.of(key ?? "") : undefined;
    return task && !task.#isNested ? task : undefined;
  }

  async call(call: ModelCall, tools: ReadonlyMap<string, Implementation>): Promise<Result> {
    const step = this.#step(call, tools);
    try {
      const value = await step.perform();
      if (value instanceof Recorded && !step.note) return { native: value.native };
      return { text: `${asText(value instanceof Recorded ? value.output : value)}\n${step.note}`.trim() };
    } catch (error) {
      if (error instanceof Stopped) return { text: error.forModel(), stopped: error };
      if (error instanceof ResultLost) return { text: step.note };
      throw error;
    }
  }

  /** Asks for any approval that a call needs, since these frameworks must know of a wait beforehand. */
  async wouldWait(call: ModelCall): Promise<Waiting | undefined> {
    const waiting = await this.#step(call, new Map()).peek();
    if (waiting) warn(`${waiting.tool} waits for a person: setback inbox show ${waiting.escalationId}`);
    return waiting;
  }

  #step({ name, args, id, signal }: ModelCall, tools: ReadonlyMap<string, Implementation>): Step {
    const call = { tool: name, call_id: id, by_model: true, effect: declaredEffects.get(name) };
    return new Step({ run: this.#run, call, args, tools, signal, adapted: true });
  }

  /** Whether an answer must be held whole until it has been checked. */
  async mayBarAnswer(): Promise<boolean> {
    const run = this.#run;
    return (await run.post<{ may_bar_answer: boolean }>("/v1/runs/terms", { run: run.spec })).may_bar_answer;
  }

  /** Checks the answer, and returns the words that send its model back, if any. On the last chance it throws Failed instead. */
  async answer(output: unknown, lastChance: boolean): Promise<string | undefined> {
    const { failure, note } = await this.#run.offerAnswer(asText(output));
    if (failure && !lastChance) return note;
    if (this.#isOwnRun) await this.#run.finish(failure !== undefined);
    if (failure) throw new Failed(failure);
    return undefined;
  }
}

/** A tool whose input is no object is known to the contract by `args.input`. */
export function asArguments(input: unknown): { args: Arguments; inputOf: (args: Arguments) => unknown } {
  const isObject = typeof input === "object" && input !== null && Object.getPrototypeOf(input) === Object.prototype;
  return isObject
    ? { args: input as Arguments, inputOf: (args) => args }
    : { args: { input }, inputOf: (args) => args.input };
}
