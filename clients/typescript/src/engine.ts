/** A private `setback engine`: a child process that serves this one, and ends with it. */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { dirname } from "node:path";
import { binary } from "./binary.js";
import { RequestError } from "./errors.js";
import { type Link, type Reply, type Request, refusalOf } from "./link.js";

const GREETING = 0;
// An engine may have a ledger to migrate.
const START_MS = 120_000;

/** Starts the process on first use, and again if it has died. */
export class Engine implements Link {
  readonly name = "Setback's engine";
  readonly #arguments: string[];
  // An engine that is started again must find the same contract and ledger.
  readonly #place = { cwd: process.cwd(), env: { ...process.env } };
  #process: EngineProcess | undefined;

  constructor(flags: string[]) {
    const besideProgram = process.argv.slice(1, 2).map((program) => dirname(program));
    this.#arguments = ["engine", ...flags, "--", ...besideProgram];
  }

  async exchange(request: Request): Promise<Reply> {
    if (!this.#process?.isOpen) this.#process = new EngineProcess(binary(), this.#arguments, this.#place);
    const engine = this.#process;
    await engine.started;
    return engine.exchange(request);
  }

  async close(): Promise<void> {
    await this.#process?.close();
  }
}

/** Only the timer of a request that is out keeps the program alive. */
class EngineProcess {
  readonly started: Promise<void>;
  isOpen = true;
  readonly #child: ChildProcessByStdio<Socket, Socket, null>;
  readonly #exited: Promise<void>;
  readonly #awaited = new Map<number, (result: Reply | Error) => void>();
  #count = GREETING;
  #partialLine = "";

  constructor(program: string, args: string[], place: { cwd: string; env: NodeJS.ProcessEnv }) {
    // In a session of its own, it outlasts the Ctrl-C that this process has yet to report.
    const child = spawn(program, args, {
      ...place,
      stdio: ["pipe", "pipe", "inherit"],
      detached: true,
      windowsHide: true,
    });
    this.#child = child as ChildProcessByStdio<Socket, Socket, null>;
    child.on("error", (error) => this.#end(error));
    this.#exited = new Promise((resolve) => child.on("close", () => resolve(this.#end(new Error("it has ended")))));
    // A write fails only because the engine has ended, which its exit tells.
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    for (const handle of this.#handles()) handle.unref();
    process.on("beforeExit", this.close);
    this.started = this.#greeting(program);
  }

  #handles(): { ref(): unknown; unref(): unknown }[] {
    return [this.#child, this.#child.stdin, this.#child.stdout];
  }

  async #greeting(program: string): Promise<void> {
    const reply = await this.#reply(GREETING, START_MS).catch((cause: Error) => {
      void this.close();
      throw new RequestError(`${program} did not start as Setback's engine (${cause.message})`, { cause });
    });
    if (reply.status !== 200) {
      await this.close();
      const { message, code } = refusalOf(reply);
      throw new RequestError(`Setback's engine did not start: ${message}`, { code });
    }
  }

  exchange(request: Request): Promise<Reply> {
    if (!this.isOpen) throw new Error("it has ended");
    const number = ++this.#count;
    this.#child.stdin.write(`${number} ${request.path} ${request.body}\n`);
    return this.#reply(number, request.timeoutMs, request.cancel);
  }

  #reply(number: number, timeoutMs: number, cancel?: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => settle(new Error("no reply in time"));
      const timer = setTimeout(giveUp, timeoutMs);
      const settle = (result: Reply | Error): void => {
        clearTimeout(timer);
        cancel?.removeEventListener("abort", giveUp);
        this.#awaited.delete(number);
        result instanceof Error ? reject(result) : resolve(result);
      };
      cancel?.addEventListener("abort", giveUp);
      this.#awaited.set(number, settle);
    });
  }

  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      const [head, number, status] = /^(\d+) (\d+) /.exec(line) ?? [""];
      this.#awaited.get(Number(number))?.({ status: Number(status), body: line.slice(head.length) });
    }
  }

  #end(why: Error): void {
    this.isOpen = false;
    process.off("beforeExit", this.close);
    for (const settle of this.#awaited.values()) settle(why);
  }

  /** Resolves once the engine has saved what it holds. */
  readonly close = (): Promise<void> => {
    this.isOpen = false;
    for (const handle of this.#handles()) handle.ref();
    this.#child.stdin.end();
    return this.#exited;
  };
}
