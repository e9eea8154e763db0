/** Finds the setback program. */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { RequestError } from "./errors.js";

/** SETBACK_BINARY, or the one that a package from a clone carries, or that of a release's package for this platform. */
export function binary(): string {
  if (process.env.SETBACK_BINARY) return process.env.SETBACK_BINARY;
  const program = process.platform === "win32" ? "setback.exe" : "setback";
  const carried = fileURLToPath(new URL(`../bin/${program}`, import.meta.url));
  if (existsSync(carried)) return carried;
  const forPlatform = `@setback-dev/${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${forPlatform}/${program}`);
  } catch (cause) {
    const advice = `install ${forPlatform}, keep setback out of your bundle, or set SETBACK_BINARY`;
    throw new RequestError(`the setback program was not found: ${advice}`, { cause });
  }
}
