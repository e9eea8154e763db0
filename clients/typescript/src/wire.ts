/** The step API's messages, as its OpenAPI description has them. */

import type { Encoded } from "./values.js";

/** Where a step stands. */
export type Cursor = string | Encoded;

export type Effect = "occurred" | "not_occurred" | "partial" | "unknown";

export type ToolEffect = "read" | "idempotent" | "write" | "irreversible";

export type Arguments = Record<string, unknown>;

/** Why a step ended without a result, as plain JSON with secrets masked. */
export interface Failure {
  run_id: string;
  step?: string;
  tool: string;
  error_class: string;
  record: { location: string; effect: Effect; retry: string; next: string };
  message?: string;
  reason: string;
  lifts: string;
  waiting: boolean;
  refused: boolean;
  attempts: number;
  attempts_left: number;
  retry_after_ms?: number;
  escalation_id?: string;
  summary: string;
  diagnosis: string;
}

/** How a run ended. */
export interface RunReport {
  status: "succeeded" | "partial" | "waiting" | "failed" | "unknown";
  stop_reason?: string;
  effects: { step?: string; tool: string; arguments?: string; effect: Effect; cleanup?: string }[];
  /** The steps that stopped and have not succeeded since. */
  open: Failure[];
}

export interface RunSpec {
  id: string;
  unnamed?: boolean;
  execution?: string;
  task?: string;
  labels?: Record<string, string>;
  customer_facing?: boolean;
  estimated_cost_usd?: number;
  timeout_ms?: number;
}

export interface Call {
  tool: string;
  arguments?: unknown;
  step?: string;
  call_id?: string;
  effect?: ToolEffect;
  keep?: boolean;
  by_model?: boolean;
  tools?: string[];
  max_attempts?: number;
  undoes?: string;
}

export interface Charges {
  cost_usd?: number;
  input_tokens?: number;
  output_tokens?: number;
}

export interface Outcome extends Charges {
  output?: unknown;
  error?: string;
  error_class?: string;
  effect?: Effect;
  http_status?: number;
  headers?: Record<string, string>;
  retry_after_ms?: number;
  final?: boolean;
  skipped?: boolean;
  exception?: { types: string[]; method?: string; redirected?: boolean; writes_sent?: number };
  nested?: Failure;
}

export interface Shortfall {
  decision: string;
  detail: string;
}

export interface Send {
  action: "send" | "check";
  cursor: Cursor;
  tool: string;
  arguments?: Arguments;
  idempotency_key?: string;
  attempt?: number;
  answer?: string;
  interest?: "success" | "nothing";
  lease_ms?: number;
  timeout_ms?: number;
}

export interface Done {
  action: "done";
  cursor?: Cursor;
  replayed?: boolean;
  needs_ack?: boolean;
  result?: unknown;
  evidence?: unknown;
  degraded?: Shortfall[];
  note?: string;
}

export type Instruction = { injected?: Outcome } & (
  | Send
  | Done
  | { action: "pause"; cursor: Cursor; delay_ms?: number; progress?: string }
  | { action: "stop"; failure: Failure }
  | { action: "pass" }
);
