/** The connection to `setback serve`. */

import http from "node:http";
import https from "node:https";
import type { TLSSocket } from "node:tls";
import { RequestError } from "./errors.js";
import type { Link, Reply, Request } from "./link.js";
import { ownAgents } from "./requests.js";

export class Server implements Link {
  readonly name: string;
  readonly #base: string;
  readonly #headers: Record<string, string> = { "Content-Type": "application/json" };
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(address: string, token: string, tls: https.AgentOptions | undefined) {
    const url = URL.parse(address.trim());
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw new RequestError("Setback's URL cannot be used: it must begin with http:// or https:// and name a host");
    }
    if (url.username || url.password) {
      throw new RequestError("Setback's URL cannot be used: the token belongs in SETBACK_TOKEN");
    }
    if (/[^ -~]/.test(token)) throw new RequestError("Setback's token has a character that no header can carry");
    if (token) this.#headers.Authorization = `Bearer ${token}`;
    this.name = `Setback at ${url.host}`;
    this.#base = url.origin + url.pathname.replace(/\/+$/, "");
    this.#transport = url.protocol === "https:" ? https : http;
    // Unlike fetch, this follows no redirect and uses no proxy, so the token goes nowhere else.
    this.#agent = new this.#transport.Agent({ ...tls, keepAlive: true, maxFreeSockets: 16 });
    ownAgents.add(this.#agent);
  }

  exchange(request: Request): Promise<Reply> {
    // By this header a load balancer can keep a run on one replica.
    const run = encodeURIComponent(Buffer.from(request.run.slice(0, 512)).toString());
    const headers = { ...this.#headers, "Setback-Run": run };
    const options = { method: "POST", agent: this.#agent, headers, signal: request.cancel };
    return new Promise((resolve, reject) => {
      const sent = this.#transport.request(this.#base + request.path, options, (response) => {
        const parts: Buffer[] = [];
        response.on("data", (part: Buffer) => parts.push(part)).on("error", reject);
        response.on("end", () => {
          const retryAfterMs = 1000 * (Number(response.headers["retry-after"]) || 0);
          resolve({ status: response.statusCode ?? 0, body: Buffer.concat(parts).toString(), retryAfterMs });
        });
      });
      const timer = setTimeout(() => sent.destroy(new Error("no reply in time")), request.timeoutMs);
      sent.on("close", () => clearTimeout(timer));
      sent.on("error", (error: NodeJS.ErrnoException) => {
        // The server may have closed an idle connection.
        if (sent.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE")) {
          resolve(this.exchange(request));
        } else if ((sent.socket as TLSSocket | null)?.authorizationError) {
          reject(new RequestError(`Setback's certificate is not trusted: ${error.message}`, { cause: error }));
        } else {
          reject(error);
        }
      });
      sent.end(request.body);
    });
  }

  async close(): Promise<void> {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}
