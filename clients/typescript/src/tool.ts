/** Guards plain functions. */

import { type Client, defaultClient } from "./client.js";
import { type Attempt, currentFrame } from "./context.js";
import { type ResultLost, Stopped, warn } from "./errors.js";
import { currentRun, Run } from "./run.js";
import { type CallOptions, type Implementation, Step } from "./step.js";
import type { Waiting } from "./waiting.js";
import type { Arguments, Call, RunSpec, ToolEffect } from "./wire.js";

/** One attempt at a tool. Its arguments are one object, whose fields the contract knows as `args`. */
export type ToolFunction<A, R> = (args: A, attempt: Attempt) => R | PromiseLike<R>;

/** A function that runs under the contract. One that needs no arguments may be called without. */
export type Tool<A, R> = (
  ...call: object extends A ? [args?: A, options?: CallOptions] : [args: A, options?: CallOptions]
) => Promise<R>;

export type AnyTool = (args: never) => Promise<unknown>;

export interface ToolOptions<A, R> {
  /** What the tool does to the world, where the contract does not say. */
  effect?: ToolEffect;
  /** The step's id. In a resumed run, a finished write with that id returns its stored result. */
  step?: string | ((args: A) => string);
  /** Stores a read's result, so that a resumed run does not repeat it. */
  keep?: boolean;
  /** A model chooses the calls. Repeats that the contract rules out are refused, and a result that is an error fails. */
  byModel?: boolean;
  /** Tightens the contract's limit. */
  maxAttempts?: number;
  /** Arguments that are no part of the request, such as a connection. */
  exclude?: readonly (keyof A & string)[];
  /** Tools for status checks and fallbacks. */
  uses?: readonly AnyTool[];
  /** Rebuilds a stored result, which is plain JSON. */
  revive?: (stored: unknown) => R;
  /** Called in place of throwing Waiting. When it resolves, the step begins again. */
  onWait?: (waiting: Waiting) => unknown;
  /** Called in place of throwing ResultLost. What it returns is the result. */
  onLost?: (lost: ResultLost) => R | PromiseLike<R>;
}

const implementations = new WeakMap<AnyTool, [name: string, implementation: Implementation]>();

/** An adapter that guards a guarded function takes its place, and keeps its word on the effect. */
export const declaredEffects = new Map<string, ToolEffect>();

/** Runs a function under the contract, which knows it by `name`. */
export function tool<A extends object, R>(
  name: string,
  call: ToolFunction<A, R>,
  options: ToolOptions<A, NoInfer<R>> = {},
): Tool<A, R> {
  return guard(name, call as Implementation, options as ToolOptions<Arguments, unknown>, new Map()) as Tool<A, R>;
}

type AnyFunction = ToolFunction<never, unknown>;
type ArgumentsOf<F> = F extends (args: infer A, attempt: Attempt) => unknown ? A : never;
type ResultOf<F extends AnyFunction> = Awaited<ReturnType<F>>;

/** Guards several functions by their names. Each can be another's status check or fallback. */
export function tools<T extends Record<string, AnyFunction>>(
  calls: T,
  options: { [N in keyof T]?: ToolOptions<ArgumentsOf<T[N]>, ResultOf<T[N]>> } = {},
): { [N in keyof T]: Tool<ArgumentsOf<T[N]>, ResultOf<T[N]>> } {
  const siblings = new Map(Object.entries(calls) as [string, Implementation][]);
  const guarded = Array.from(siblings, ([name, call]) => {
    return [name, guard(name, call, (options[name] ?? {}) as ToolOptions<Arguments, unknown>, siblings)];
  });
  return Object.fromEntries(guarded);
}

function guard(
  name: string,
  implementation: Implementation,
  options: ToolOptions<Arguments, unknown>,
  siblings: ReadonlyMap<string, Implementation>,
): AnyTool {
  if (typeof name !== "string" || typeof implementation !== "function") {
    throw new TypeError("a tool is a name and then a function");
  }
  if (implementation.constructor.name.endsWith("GeneratorFunction")) {
    throw new TypeError(`${name} is a generator, which works only after it returns`);
  }
  const { effect, keep, byModel, maxAttempts, exclude, revive, onWait, onLost } = options;
  if (effect) declaredEffects.set(name, effect);
  const tools = new Map([...siblings, ...implementationsOf(options.uses), [name, implementation]]);

  const guarded = async (args: Arguments = {}, { signal, step }: CallOptions = {}): Promise<unknown> => {
    const frame = currentFrame();
    if (frame?.adapted === name) return implementation(args, frame.attempt);
    if (!hasFields(args)) throw new TypeError(`${name} takes its arguments as the fields of one object`);
    step ??= typeof options.step === "function" ? options.step(args) : options.step;
    const call = { tool: name, step, effect, keep, by_model: byModel, max_attempts: maxAttempts };
    return new Step({ run: currentRun(), call, args, tools, signal, exclude, revive, onWait, onLost }).perform();
  };
  implementations.set(guarded, [name, implementation]);
  return guarded;
}

/** A Map, a URL or an object with only private fields would look like any other of its kind. */
function hasFields(args: unknown): boolean {
  if (typeof args !== "object" || args === null || Array.isArray(args)) return false;
  return Object.keys(args).length > 0 || [Object.prototype, null].includes(Object.getPrototypeOf(args));
}

/** Status checks and fallbacks are part of the step that needs them, so they run unwrapped. */
export function implementationsOf(guarded: readonly AnyTool[] = []): Map<string, Implementation> {
  return new Map(
    guarded.map((one) => {
      const known = implementations.get(one);
      if (!known) throw new TypeError("only what tool() or tools() has returned can be used here");
      return known;
    }),
  );
}

/** Makes each undo that a person has approved and one of the tools can make, and counts them. */
export async function cleanUp(guarded: readonly AnyTool[], client: Client = defaultClient()): Promise<number> {
  const tools = implementationsOf(guarded);
  type Due = { undos: { run: RunSpec; call: Call }[] };
  const { undos } = await client.post<Due>(
    "/v1/steps/undos",
    { tools: [...tools.keys()] },
    { run: "", patient: false },
  );
  let made = 0;
  for (const { run: spec, call } of undos) {
    const run = new Run(client, spec);
    let failed = false;
    try {
      // Nobody uses an undo's result.
      await new Step({ run, call, args: call.arguments as Arguments, tools, onLost: () => {} }).perform();
      made++;
    } catch (error) {
      if (!(error instanceof Stopped)) throw error;
      warn(`an approved undo was not made: ${error.message}`);
      failed = !error.toJSON().waiting;
    }
    await run.finish(failed);
  }
  return made;
}
