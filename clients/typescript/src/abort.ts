/** Waits that end with a signal, and then throw its reason. */

import { setTimeout as delay } from "node:timers/promises";

// A longer timer would fire at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Starts some work, and stops waiting for it if the signal fires. The work itself goes on. */
export function unlessAborted<T>(work: () => T | PromiseLike<T>, signal?: AbortSignal): T | PromiseLike<T> {
  if (!signal) return work();
  signal.throwIfAborted();
  return new Promise<T>((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    (async () => work())()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Calls the user's code with a signal that also fires after the contract's timeout, if there is one. */
export async function within<T>(
  timeoutMs: number | undefined,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal | undefined) => T | PromiseLike<T>,
): Promise<T> {
  if (!timeoutMs) return unlessAborted(() => work(signal), signal);
  const limit = new AbortController();
  const expire = (): void =>
    limit.abort(new DOMException(`the contract allows an attempt ${timeoutMs / 1000}s`, "TimeoutError"));
  const timer = setTimeout(expire, Math.min(timeoutMs, LONGEST_TIMER_MS));
  const either = signal ? AbortSignal.any([signal, limit.signal]) : limit.signal;
  try {
    return await unlessAborted(() => work(either), either);
  } finally {
    clearTimeout(timer);
  }
}
