/** What a tool's function, and the tools that it calls, know of the run and the step around them. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "./run.js";
import type { Charges, Cursor, Failure, Send } from "./wire.js";

// The server refuses an outcome with a larger cost or count of tokens.
const MAX_CHARGE = 1e12;

/** One try at a step. */
export class Attempt {
  /** A write's idempotency key, the same on every resend. */
  readonly key: string | undefined;
  /** It counts from 1. */
  readonly number: number;
  /** What a person said to the step's question. */
  readonly answer: string | undefined;
  /** @internal */
  readonly spent: Charges = {};
  #signal: AbortSignal | undefined;

  /** @internal */
  constructor(told: Partial<Send>, signal: AbortSignal | undefined) {
    this.key = told.idempotency_key;
    this.number = told.attempt ?? 1;
    this.answer = told.answer;
    this.#signal = signal;
  }

  /** Fires when the caller's signal does, or at the contract's timeout. Pass it to your requests. */
  get signal(): AbortSignal {
    this.#signal ??= new AbortController().signal;
    return this.#signal;
  }

  /** Charges US dollars to the step's budget and the run's, even if the attempt then fails. */
  addCost(usd: number): void {
    this.#charge({ cost_usd: usd });
  }

  /** Charges tokens to the step's budget. */
  addTokens(input = 0, output = 0): void {
    if (!Number.isInteger(input) || !Number.isInteger(output)) throw new RangeError("tokens must be whole numbers");
    this.#charge({ input_tokens: input, output_tokens: output });
  }

  #charge(charges: Charges): void {
    const amounts = Object.entries(charges) as [keyof Charges, number][];
    for (const [name, amount] of amounts) {
      const inRange = typeof amount === "number" && amount >= 0 && amount <= MAX_CHARGE;
      if (!inRange) throw new RangeError(`${name} must be between 0 and ${MAX_CHARGE}, not ${amount}`);
    }
    for (const [name, amount] of amounts) this.spent[name] = (this.spent[name] ?? 0) + amount;
  }
}

/** An attempt in progress. */
export interface Frame {
  attempt: Attempt;
  run: Run;
  /** It is missing if the server does not know of the attempt. */
  cursor: Cursor | undefined;
  signal: AbortSignal | undefined;
  /** The cursors to acknowledge when the outermost step returns. */
  unacknowledged: Cursor[];
  /** What each nested step that stopped has thrown, with its failure. */
  stops: Map<unknown, Failure>;
  /** The tool that an adapter guards with this attempt, so that `tool` need not. */
  adapted: string | undefined;
  hasNested: boolean;
}

export const surroundings = new AsyncLocalStorage<{ run: Run; frame?: Frame }>();

export function currentFrame(): Frame | undefined {
  return surroundings.getStore()?.frame;
}

/** Joins the attempt around the caller, if the server knows of it and it is part of the run. */
export function joinParent(run: Run): Frame | undefined {
  const frame = currentFrame();
  if (!frame?.cursor || frame.run.id !== run.id) return undefined;
  frame.hasNested = true;
  return frame;
}

/** The attempt that the calling function is making. Outside a guarded tool it throws. */
export function attempt(): Attempt {
  const frame = currentFrame();
  if (!frame) throw new Error("attempt() was called outside a guarded tool");
  return frame.attempt;
}

/** The signal that ends a call: its own, and that of the attempt or the run around it. */
export function signalFor(run: Run, parent: Frame | undefined, own: AbortSignal | undefined): AbortSignal | undefined {
  const inherited = parent?.signal ?? run.signal;
  return own && inherited ? AbortSignal.any([own, inherited]) : (own ?? inherited);
}
