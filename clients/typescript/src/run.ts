/** Runs: one agent's work on one task. */

import { randomUUID } from "node:crypto";
import { type Client, defaultClient, type PostOptions } from "./client.js";
import { currentFrame, surroundings } from "./context.js";
import { Failed, Unavailable, warnThat } from "./errors.js";
import { Waiting } from "./waiting.js";
import type { Failure, RunReport, RunSpec, Shortfall } from "./wire.js";

/** A result of `tool` that is not the one asked for. `detail` names what stood in. */
export interface Degradation extends Shortfall {
  tool: string;
}

export interface RunOptions {
  /** The same id resumes the run, in any process. */
  id?: string;
  task?: string;
  labels?: Record<string, string>;
  customerFacing?: boolean;
  /** The contract's cost and time ratios apply to these two. */
  estimatedCostUsd?: number;
  timeoutMs?: number;
  /** Ends every call of the run. */
  signal?: AbortSignal;
  client?: Client;
}

export class Run {
  readonly id: string;
  /** The results that fell short, which an answer should disclose. */
  readonly degraded: Degradation[] = [];
  /** Once the run has ended, its status and effects, unless Setback was not reached. */
  report: RunReport | undefined;

  /** @internal */
  constructor(
    /** @internal */ readonly client: Client,
    /** @internal */ readonly spec: RunSpec,
    /** @internal */ readonly signal?: AbortSignal,
  ) {
    this.id = spec.id;
  }

  /**
   * Records the answer that the agent is about to give. It throws Failed if the contract bars it: a required step
   * has not passed, or a fallback's terms are not met. One that begins with "Not completed:" is never barred.
   */
  async answer(text: string, sources: Iterable<string> = []): Promise<void> {
    const { failure } = await this.offerAnswer(text, [...sources]);
    if (failure) throw new Failed(failure);
  }

  /** @internal */
  offerAnswer(text: string, sources: string[] = []): Promise<{ failure?: Failure; note?: string }> {
    return this.post("/v1/runs/answer", { run: this.spec, text, sources }, { signal: this.signal });
  }

  /** @internal */
  post<T>(path: string, message: object, options: Omit<PostOptions, "run"> = {}): Promise<T> {
    return this.client.post(path, message, { ...options, run: this.id });
  }

  /** @internal */
  async finish(failed: boolean): Promise<void> {
    await this.client.awaitReplies();
    const message = { request_id: randomUUID(), run: this.spec, failed };
    const finishing = this.post<RunReport>("/v1/runs/finish", message, { patient: false });
    this.report = await finishing.catch(warnThat(`the end of run ${JSON.stringify(this.id)} is not recorded`));
  }
}

/** Holds the tools that `work` calls in one run, and ends the run when `work` does. */
export async function run<T>(id: string | RunOptions, work: (run: Run) => T | PromiseLike<T>): Promise<T> {
  const options = typeof id === "string" ? { id } : id;
  const opened = new Run(options.client ?? defaultClient(), specOf(options), options.signal);
  await opened.post("/v1/runs/open", { run: opened.spec }, { patient: false }).catch((error) => {
    // The run then opens with its first step.
    if (!(error instanceof Unavailable)) throw error;
  });
  let failed = false;
  try {
    return await surroundings.run({ run: opened, frame: currentFrame() }, work, opened);
  } catch (error) {
    failed = !(error instanceof Waiting);
    throw error;
  } finally {
    await opened.finish(failed);
  }
}

function specOf(options: RunOptions): RunSpec {
  return {
    id: options.id ?? randomUUID(),
    unnamed: options.id === undefined || undefined,
    execution: randomUUID(),
    task: options.task,
    labels: options.labels,
    customer_facing: options.customerFacing,
    estimated_cost_usd: options.estimatedCostUsd,
    timeout_ms: options.timeoutMs && Math.round(options.timeoutMs),
  };
}

const PROCESS_RUN = randomUUID();

/** A run whose id nobody gave. */
export function madeUpRun(id: string = PROCESS_RUN): Run {
  return new Run(defaultClient(), { id, unnamed: true, execution: PROCESS_RUN });
}

/** The run of the `run` or the attempt around the caller, or that of SETBACK_RUN. */
export function givenRun(): Run | undefined {
  const around = surroundings.getStore()?.run;
  if (around) return around;
  const id = process.env.SETBACK_RUN;
  return id ? new Run(defaultClient(), { id, execution: PROCESS_RUN }) : undefined;
}

/** The run that a call belongs to. Outside any, that is the one which the whole process shares. */
export function currentRun(): Run {
  return givenRun() ?? madeUpRun();
}
