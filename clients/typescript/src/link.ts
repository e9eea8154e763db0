/** What the two ways of reaching Setback have in common. */

import { field } from "./values.js";

export const TIMEOUT_MS = 10_000;

export interface Request {
  path: string;
  body: string;
  run: string;
  timeoutMs: number;
  /** Gives up on a reply that nobody needs, so that it keeps no program alive. */
  cancel: AbortSignal | undefined;
}

export interface Reply {
  status: number;
  body: string;
  retryAfterMs?: number;
}

export interface Link {
  readonly name: string;
  /** Sends a request once. It throws a RequestError if another try cannot help. */
  exchange(request: Request): Promise<Reply>;
  /** Lets go of what is open. A later request opens it again. */
  close(): Promise<void>;
}

/** A refusal's message and code, either of which may be empty. */
export function refusalOf(reply: Reply): { message: string; code: string } {
  try {
    const error = field(JSON.parse(reply.body), "error");
    return { message: String(field(error, "message") ?? ""), code: String(field(error, "code") ?? "") };
  } catch {
    return { message: "", code: "" };
  }
}
