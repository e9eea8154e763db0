/** Runs the tools of a Vercel AI SDK agent under the contract, and checks its answer. */

import { randomUUID } from "node:crypto";
import {
  asSchema,
  type FlexibleSchema,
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
type Approval = GenericToolApprovalFunction<ToolSet, never, Context>;
type ApprovalRequest = Parameters<Approval>[0];

interface Settings {
  tools?: ToolSet;
  toolApproval?: ToolApprovalConfiguration<ToolSet, Context>;
  prepareStep?: PrepareStepFunction<ToolSet, Context>;
}

/** What the caller gave, unguarded. */
interface Given {
  tools: ToolSet;
  toolApproval: Settings["toolApproval"];
  helpers: ReadonlyMap<string, Implementation>;
}

/**
 * Guards the settings of `generateText`, `streamText` or a `ToolLoopAgent`.
 * A call that waits for a person becomes a `tool-approval-request`. An answer that is barred twice throws Failed.
 */
export function guard<S extends object>(settings: S, options: GuardOptions = {}): S {
  const { tools = {}, toolApproval, prepareStep } = settings as Settings;
  const given: Given = { tools, toolApproval, helpers: implementationsOf(options.uses) };
  const guarded = Object.entries(tools).map(([name, tool]) => [name, tool.execute ? guardTool(name, given) : tool]);
  return {
    ...settings,
    tools: Object.fromEntries(guarded),
    toolApproval: holdingWaits(given),
    prepareStep: withAnswerCheck(prepareStep),
  };
}

function guardTool(name: string, given: Given): Tool {
  const tool = given.tools[name] as Tool;
  const execute = async (input: unknown, options: Options): Promise<unknown> => {
    const { args, inputOf } = asArguments(input);
    const offered = new Map(given.helpers);
    for (const [other, helper] of Object.entries(given.tools)) {
      if (helper.execute) offered.set(other, asHelper(other, given, options));
    }
    offered.set(name, (next, { signal }) => attempt(tool, inputOf(next), { ...options, abortSignal: signal }));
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

// Of a step, only its approval function is told every tool's context.
const requests = new WeakMap<ModelMessage[], ApprovalRequest>();

/** Calls a tool as the SDK would have, had the model asked for it. */
function asHelper(name: string, given: Given, options: Options): Implementation {
  const tool = given.tools[name] as Tool;
  return async (args, { signal }) => {
    const input = await validated(tool.inputSchema, args);
    const toolCall = { type: "tool-call", toolName: name, toolCallId: randomUUID(), input } as const;
    const request = { ...requests.get(options.messages), toolCall } as ApprovalRequest;
    const verdict = kindOf(await ownVerdict(given, request));
    if (verdict === "denied" || verdict === "user-approval")
      throw new NotCalled(`${name} needs an approval of its own`);
    const context = await contextOf(tool, request);
    return attempt(tool, input, { ...options, toolCallId: toolCall.toolCallId, context, abortSignal: signal });
  };
}

async function contextOf(tool: Tool | undefined, { toolsContext, toolCall }: ApprovalRequest): Promise<never> {
  return (await validated(tool?.contextSchema, field(toolsContext, toolCall.toolName))) as never;
}

async function validated(schema: FlexibleSchema | undefined, value: unknown): Promise<unknown> {
  const checked = await (schema && asSchema(schema).validate?.(value));
  if (checked?.success === false) throw new NotCalled(checked.error.message);
  return checked ? checked.value : value;
}

async function attempt(tool: Tool, input: unknown, options: Options): Promise<Recorded> {
  let output: unknown = await tool.execute?.(input, options);
  // A tool that yields has made its attempt only once it has yielded its last.
  if (Symbol.asyncIterator in Object(output)) {
    for await (const latest of output as AsyncIterable<unknown>) output = latest;
  }
  return new Recorded(output);
}

/** Adds Setback's waits to the caller's own approvals. */
function holdingWaits(given: Given): Approval {
  return async (request) => {
    const { toolName: name, toolCallId, input } = request.toolCall;
    requests.set(request.messages, request);
    const task = taskOf(request.messages, toolCallId);
    const status = await ownVerdict(given, request);
    if (!given.tools[name]?.execute || kindOf(status) === "denied") return status;
    const waiting = await task.wouldWait({ name, args: asArguments(input).args });
    return waiting ? { type: "user-approval", reason: waiting.message } : status;
  };
}

/** What the caller's own approvals say, in whichever of the SDK's three ways those were given. */
async function ownVerdict({ tools, toolApproval }: Given, request: ApprovalRequest): Promise<ToolApprovalStatus> {
  if (typeof toolApproval === "function") return toolApproval(request as never);
  const { toolCall, messages, runtimeContext } = request;
  const { toolName: name, toolCallId, input } = toolCall;
  let said = toolApproval?.[name] ?? tools[name]?.needsApproval;
  if (typeof said === "function") {
    const context = await contextOf(tools[name] as Tool, request);
    said = await said(input as never, { toolCallId, messages, runtimeContext, toolContext: context, context });
  }
  if (typeof said === "boolean") return said ? "user-approval" : undefined;
  return said;
}

function kindOf(status: ToolApprovalStatus): string | undefined {
  return typeof status === "object" ? status.type : status;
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
