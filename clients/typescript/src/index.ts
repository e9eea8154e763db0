/** Runs an agent's tools under a Setback recovery contract. */

export { Client, type ClientOptions } from "./client.js";
export { type Attempt, attempt } from "./context.js";
export {
  Failed,
  RequestError,
  ResultLost,
  SetbackError,
  Stopped,
  ToolError,
  type ToolErrorOptions,
  Unavailable,
} from "./errors.js";
export { type AskOptions, ask, type Reply } from "./model.js";
export { type Degradation, type Run, type RunOptions, run } from "./run.js";
export type { CallOptions } from "./step.js";
export { cleanUp, type Tool, type ToolFunction, type ToolOptions, tool, tools } from "./tool.js";
export { type Decision, Waiting } from "./waiting.js";
export type { Effect, Failure, RunReport } from "./wire.js";
