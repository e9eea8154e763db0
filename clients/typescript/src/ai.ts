/** Runs the tools of a Vercel AI SDK agent under the contract, and checks its answer. */

import { randomUUID } from "node:crypto";
import {
  asSchema,
  type GenericToolApprovalFunction,
  gateway,
  type ModelMessage,
  type PrepareStepFunction,
  type Tool,
  type ToolApprovalConfiguration,
  type ToolApprovalStatus,
  type ToolExecutionOptions,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import { asArguments, type GuardOptions, Task } from "./agent.js";
import { checkingAnswers } from "./ai-answer.js";
import { NotCalled, Recorded } from "./outcome.js";
import type { Implementation } from "./step.js";
import { implementationsOf } from "./tool.js";
import { field } from "./values.js";

type Context = Record<string, unknown>;
type Options = ToolExecutionOptions<never>;

interface Settings {
  tools?: ToolSet;
  toolApproval?: ToolApprovalConfiguration<ToolSet, Context>;
  prepareStep?: PrepareStepFunction<ToolSet, Context>;
}

/**
 * Guards the settings of `generateText`, `streamText` or a `ToolLoopAgent`.
 * A call that waits for a person becomes a `tool-approval-request`. An answer that is barred twice throws Failed.
 */
export function guard<S extends object>(settings: S, options: GuardOptions = {}): S {
  const { tools = {}, toolApproval, prepareStep } = settings as Settings;
  const helpers = implementationsOf(options.uses);
  const guarded = Object.entries(tools).map(([name, tool]) => [
    name,
    tool.execute ? guardTool(name, tools, helpers) : tool,
  ]);
  return {
    ...settings,
    tools: Object.fromEntries(guarded),
    toolApproval: holdingWaits(tools, toolApproval),
    prepareStep: withAnswerCheck(prepareStep),
  };
}

function guardTool(name: string, tools: ToolSet, helpers: ReadonlyMap<string, Implementation>): Tool {
  const tool = tools[name] as Tool;
  const execute = async (input: unknown, options: Options): Promise<unknown> => {
    const { args, inputOf } = asArguments(input);
    const offered = new Map(helpers);
    for (const [other, helper] of Object.entries(tools)) {
      if (helper.execute && !helper.needsApproval) offered.set(other, asHelper(helper as Tool, options));
    }
    offered.set(name, (given, { signal }) => attempt(tool, inputOf(given), { ...options, abortSignal: signal }));
    const call = { name, args, id: options.toolCallId, signal: options.abortSignal };
    const result = await taskOf(options.messages, options.toolCallId).call(call, offered);
    if ("native" in result) return result.native;
    if (result.stopped) throw new Error(result.text, { cause: result.stopped });
    return result.text;
  };
  const { toModelOutput } = tool;
  if (!toModelOutput) return { ...tool, execute } as Tool;
  const orOwnText: typeof toModelOutput = (result) =>
    typeof result.output === "string" && /^\[setback\] /m.test(result.output)
      ? { type: "text", value: result.output }
      : toModelOutput(result);
  return { ...tool, execute, toModelOutput: orOwnText } as Tool;
}

function asHelper(tool: Tool, options: Options): Implementation {
  return async (args, { signal }) => {
    const checked = (await asSchema(tool.inputSchema).validate?.(args)) ?? { success: true, value: args };
    if (!checked.success) throw new NotCalled(checked.error.message);
    return attempt(tool, checked.value, { ...options, toolCallId: randomUUID(), abortSignal: signal });
  };
}

async function attempt(tool: Tool, input: unknown, options: Options): Promise<Recorded> {
  let output: unknown = await tool.execute?.(input, options);
  // A tool that yields has made its attempt only once it has yielded its last.
  if (Symbol.asyncIterator in Object(output)) {
    for await (const latest of output as AsyncIterable<unknown>) output = latest;
  }
  return new Recorded(output);
}

/** Adds Setback's waits to the caller's own approvals, in whichever of the SDK's three ways those were given. */
function holdingWaits(
  tools: ToolSet,
  own: Settings["toolApproval"],
): GenericToolApprovalFunction<ToolSet, never, Context> {
  return async (request) => {
    const { toolCall, messages, toolsContext, runtimeContext } = request;
    const { toolName: name, toolCallId, input } = toolCall;
    const task = taskOf(messages, toolCallId);
    const context = field(toolsContext, name) as never;
    const policy =
      typeof own === "function" ? () => own(request as never) : (own?.[name] ?? tools[name]?.needsApproval);
    const options = { toolCallId, messages, runtimeContext, toolContext: context, context };
    const said = typeof policy === "function" ? await policy(input as never, options) : policy;
    const status: ToolApprovalStatus = typeof said === "boolean" ? (said ? "user-approval" : undefined) : said;
    if (!tools[name]?.execute || (field(status, "type") ?? status) === "denied") return status;
    const waiting = await task.wouldWait({ name, args: asArguments(input).args });
    return waiting ? { type: "user-approval", reason: waiting.message } : status;
  };
}

function withAnswerCheck(own: Settings["prepareStep"]): NonNullable<Settings["prepareStep"]> {
  return async (step) => {
    const prepared = await own?.(step);
    const task = Task.toAnswer(firstCallIn(step.messages));
    if (!task) return prepared;
    const model = prepared?.model ?? step.model;
    // The SDK resolves a model's name only after this.
    const resolved =
      typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
    return { ...prepared, model: wrapLanguageModel({ model: resolved, middleware: checkingAnswers(task) }) };
  };
}

// The calls of an invocation's first step are not among the messages yet.
const firstCalls = new WeakMap<ModelMessage[], string>();

/** An invocation is known by its first call, which is in the messages from which it is resumed. */
function taskOf(messages: ModelMessage[], callId: string): Task {
  const first = firstCallIn(messages) ?? firstCalls.get(messages) ?? callId;
  firstCalls.set(messages, first);
  return Task.of(first);
}

function firstCallIn(messages: ModelMessage[]): string | undefined {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === "user") + 1);
  const parts = turn.flatMap((message) =>
    message.role === "assistant" && Array.isArray(message.content) ? message.content : [],
  );
  return parts.filter((part) => part.type === "tool-call").find((call) => !call.providerExecuted)?.toolCallId;
}
