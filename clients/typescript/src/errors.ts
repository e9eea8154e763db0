/** What a guarded tool throws, and what its function may throw. */

import type { Effect, Failure } from "./wire.js";

/** The base of everything that Setback itself throws. */
export class SetbackError extends Error {
  override readonly name: string = this.constructor.name;
}

/** Setback could not be reached. The message says whether the tool was called. */
export class Unavailable extends SetbackError {}

/** Setback is not set up, or refused a request as such: a wrong token, say. Nothing is retried. */
export class RequestError extends SetbackError {
  readonly code: string;

  constructor(message: string, options: ErrorOptions & { code?: string } = {}) {
    super(message, options);
    this.code = options.code ?? "";
  }
}

/** The write took effect, but its reply was lost. It must not be done again. */
export class ResultLost extends SetbackError {
  /** The reply of the status check that showed this, if one did. */
  readonly evidence: unknown;

  constructor(message: string, evidence: unknown, options?: ErrorOptions) {
    super(message, options);
    this.evidence = evidence;
  }
}

/** A step that ended without a result. What its function threw last is the `cause`. */
export class Stopped extends SetbackError {
  readonly #failure: Failure;
  readonly runId: string;
  readonly tool: string;
  readonly errorClass: string;
  readonly location: string;
  readonly effect: Effect;
  readonly retry: string;
  readonly next: string;
  readonly attempts: number;
  readonly refused: boolean;
  readonly escalationId: string | undefined;

  constructor(failure: Failure, options?: ErrorOptions) {
    super(failure.summary, options);
    this.#failure = failure;
    this.runId = failure.run_id;
    this.tool = failure.tool;
    this.errorClass = failure.error_class;
    this.location = failure.record.location;
    this.effect = failure.record.effect;
    this.retry = failure.record.retry;
    this.next = failure.record.next;
    this.attempts = failure.attempts;
    this.refused = failure.refused;
    this.escalationId = failure.escalation_id;
  }

  /** A tool result that says what failed, whether it took effect, and what may happen next. */
  forModel(): string {
    return `${this.#failure.message ?? ""}\n${this.#failure.diagnosis}`.trim();
  }

  toJSON(): Failure {
    return structuredClone(this.#failure);
  }
}

/** Recovery has ended. */
export class Failed extends Stopped {}

export interface ToolErrorOptions extends ErrorOptions {
  errorClass?: string;
  effect?: Effect;
  retryAfterMs?: number;
}

/**
 * Thrown by a tool's function to say that a request was refused, or what else it knows.
 *
 * A write is sent again only if `effect`, or an `errorClass` that names a refusal, says that nothing happened.
 * The message can choose a class, and never allows a resend.
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly errorClass: string | undefined;
  readonly effect: Effect | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.errorClass = options.errorClass;
    this.effect = options.effect;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Returns a handler for a rejection, which warns of Setback's own errors and throws any other. */
export function warnThat(consequence: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof SetbackError)) throw error;
    warn(`${consequence}: ${error.message}`);
  };
}

export function warn(message: string): void {
  process.emitWarning(message, "SetbackWarning");
}
