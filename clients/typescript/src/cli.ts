#!/usr/bin/env node
/** The `setback` command: it runs the program for this platform. */

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { binary } from "./binary.js";

function fail(error: unknown): void {
  console.error(`setback: ${error instanceof Error ? error.message : error}`);
  process.exit(2);
}

try {
  const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
  // A terminal's Ctrl-C reaches both processes, and a second signal would cut the program's shutdown short.
  const inTerminal = [0, 1, 2].some(isatty);
  process.on("SIGINT", () => inTerminal || child.kill("SIGINT"));
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(error);
}
