/** Runs the tools of an OpenAI Agents SDK agent under the contract, and checks its answer. */

import { promiseHooks } from "node:v8";
import {
  Agent,
  type FunctionTool,
  getCurrentSpan,
  getCurrentTrace,
  invokeFunctionTool,
  NoopTrace,
  type OutputGuardrail,
  type RunContext,
  type Tool,
  withFunctionSpan,
} from "@openai/agents-core";
import { prepareFunctionToolInput } from "@openai/agents-core/utils/internal";
import { asArguments, type GuardOptions, Task } from "./agent.js";
import { Failed } from "./errors.js";
import { NotCalled, Recorded } from "./outcome.js";
import type { Implementation } from "./step.js";
import { implementationsOf } from "./tool.js";
import { field, parse, stringify } from "./values.js";

// biome-ignore lint/suspicious/noExplicitAny: The SDK's own way to say "any agent".
type AnyAgent = Agent<any, any>;
type Details = Parameters<FunctionTool["invoke"]>[2];

/**
 * Guards an agent, and those that it hands off to, in place. It returns the agent.
 * A call that waits for a person is one of the result's `interruptions`. A barred answer trips an output guardrail,
 * whose info is the Failed.
 */
export function guard<A extends AnyAgent>(agent: A, options: GuardOptions = {}): A {
  const helpers = implementationsOf(options.uses);
  const reached = new Set<AnyAgent>([agent]);
  for (const one of reached) {
    const toolbox = new Toolbox(helpers);
    one.tools = one.tools.map((tool) => toolbox.guard(ownCopyOf(tool)));
    one.getMcpTools = async (...args) => {
      const listed = await Agent.prototype.getMcpTools.apply(one, args);
      return listed.map((tool) => toolbox.guard(tool));
    };
    if (!one.outputGuardrails.includes(answerCheck)) one.outputGuardrails = [...one.outputGuardrails, answerCheck];
    for (const handoff of one.handoffs) reached.add(handoff instanceof Agent ? handoff : handoff.agent);
  }
  return agent;
}

/** Agents may share a tool. But the SDK knows an agent's `asTool`, which has listeners, by its identity. */
function ownCopyOf(tool: Tool): Tool {
  return tool.type === "function" && !("on" in tool) ? { ...tool } : tool;
}

const originals = new WeakMap<FunctionTool["invoke"], FunctionTool>();

/** One agent's function tools, which are one another's status checks and fallbacks. */
class Toolbox {
  readonly #tools = new Map<string, FunctionTool>();

  constructor(private readonly helpers: ReadonlyMap<string, Implementation>) {}

  guard(tool: Tool): Tool {
    if (tool.type !== "function") return tool;
    const original = originals.get(tool.invoke) ?? ({ ...tool } as FunctionTool);
    this.#tools.set(tool.name, original);
    tool.needsApproval = (context, input, callId) => this.#needsApproval(original, context, input, callId);
    tool.invoke = (context, text, details) => this.#invoke(original, context, text, details);
    originals.set(tool.invoke, original);
    return tool;
  }

  async #needsApproval(tool: FunctionTool, context: RunContext, input: unknown, callId = ""): Promise<boolean> {
    const task = taskOf(context, callId);
    const prepared = prepareFunctionToolInput(tool, stringify(input))?.result ?? { success: true, value: input };
    if (!prepared.success) return false;
    const waiting = await task.wouldWait({ name: tool.name, args: asArguments(input).args });
    // A trace would otherwise show only that the model asked for the call.
    if (waiting && getCurrentTrace())
      await withFunctionSpan(async () => {}, { data: { name: tool.name, output: waiting.toJSON().diagnosis } });
    return (await tool.needsApproval(context, prepared.value as never, callId)) || waiting !== undefined;
  }

  async #invoke(tool: FunctionTool, context: RunContext, text: string, details: Details): Promise<unknown> {
    const { args, inputOf } = asArguments(parse(text || "{}"));
    const offered = new Map(this.helpers);
    for (const [name, helper] of this.#tools) {
      offered.set(name, async (given, { signal }) => {
        if (await helper.needsApproval(context, given as never))
          throw new NotCalled(`${name} needs an approval of its own`);
        return attempt(helper, context, given, { signal });
      });
    }
    offered.set(tool.name, (given, { signal }) => attempt(tool, context, inputOf(given), { ...details, signal }));
    const id = details?.toolCall?.callId;
    const result = await taskOf(context, id ?? "").call(
      { name: tool.name, args, id, signal: details?.signal },
      offered,
    );
    // The SDK has marked the call's span for any attempt that failed. The result says how the call ended.
    getCurrentSpan()?.setError(null as never);
    return "native" in result ? result.native : result.text;
  }
}

async function attempt(tool: FunctionTool, context: RunContext, input: unknown, details: Details): Promise<Recorded> {
  const text = stringify(input);
  if (prepareFunctionToolInput(tool, text)?.result.success === false) {
    throw new NotCalled(`Invalid JSON input for tool ${tool.name}: it does not fit the tool's parameters`);
  }
  // The runner has put the tool's own timeout around the whole step.
  const invocation = { tool: { ...tool, timeoutMs: undefined }, runContext: context, input: text, details };
  const value = await withItsError(() => invokeFunctionTool(invocation));
  // An MCP server's result comes as one block of content.
  return new Recorded(value, field(value, "type") === "text" ? field(value, "text") : value);
}

/**
 * The SDK's `invoke` catches what a tool throws, and resolves with words for the model, so a failure would pass for
 * a success. It offers no hook for that. But it starts by chaining its handler to the promise that holds the error.
 */
async function withItsError(invoke: () => Promise<unknown>): Promise<unknown> {
  const chained: Promise<unknown>[] = [];
  const stopWatching = promiseHooks.onInit((_, parent) => void (parent && chained.push(parent)));
  const invoked = invoke();
  stopWatching();
  const [value] = await Promise.all([invoked, chained.at(-1)]);
  return value;
}

const keys = new WeakMap<RunContext["usage"], string>();

/** An invocation is known by its trace, which a saved RunState keeps. Without tracing, it has only its first call. */
function taskOf(context: RunContext, callId: string): Task {
  const key = keyOf(context) ?? callId;
  keys.set(context.usage, key);
  return Task.of(key);
}

function keyOf(context: RunContext): string | undefined {
  const trace = getCurrentTrace();
  return trace && !(trace instanceof NoopTrace) ? trace.traceId : keys.get(context.usage);
}

const answerCheck: OutputGuardrail = {
  name: "setback",
  async execute({ context, agentOutput }) {
    const usedTools = keys.has(context.usage) || context.usage.requests > 1;
    try {
      await Task.toAnswer(usedTools ? keyOf(context) : undefined)?.answer(agentOutput, true);
      return { tripwireTriggered: false, outputInfo: undefined };
    } catch (error) {
      if (!(error instanceof Failed)) throw error;
      return { tripwireTriggered: true, outputInfo: error };
    }
  },
};
