/**
 * Counts an attempt's HTTP requests, by way of Node's diagnostics channels.
 *
 * A library that follows redirects or retries throws only the last request's error, and that says nothing of the others.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { field } from "./values.js";

export class Requests {
  /** That of the latest request. */
  method: string | undefined;
  /** Those that left, other than GETs and HEADs. */
  writesSent = 0;

  /** Counts the requests that `work` makes, now or later. */
  watch<T>(work: () => T): T {
    return watching.run(this, work);
  }

  noteSent(method: string): void {
    if (method !== "GET" && method !== "HEAD") this.writesSent++;
  }
}

const watching = new AsyncLocalStorage<Requests>();

/** The agents of Setback's own requests, which are none of a tool's. */
export const ownAgents = new WeakSet<object>();

// fetch may send a request on a connection that another attempt made, and so in that one's context.
const madeBy = new WeakMap<object, Requests>();

interface FetchMessage {
  request: { method: string };
}

subscribe("undici:request:create", (message) => {
  const { request } = message as FetchMessage;
  const requests = watching.getStore();
  if (!requests) return;
  requests.method = request.method;
  madeBy.set(request, requests);
});

subscribe("undici:client:sendHeaders", (message) => {
  const { request } = message as FetchMessage;
  madeBy.get(request)?.noteSent(request.method);
});

subscribe("http.client.request.start", (message) => {
  const { request } = message as { request: ClientRequest };
  const requests = watching.getStore();
  if (!requests || ownAgents.has(field(request, "agent") as object)) return;
  requests.method = request.method;
  if (request.socket?.connecting) request.socket.once("connect", () => requests.noteSent(request.method));
  else requests.noteSent(request.method);
});
