// An OpenAI Agents SDK agent, which is guarded by way of one that hands off to it.

import { readFileSync, writeFileSync } from "node:fs";
import * as agents from "@openai/agents";
import OpenAI from "openai";
import { guard } from "setback/openai-agents";
import * as shop from "./shop.js";

// Its own exporter would send to OpenAI.
agents.setTraceProcessors([]);
const tracerProvider = await shop.startTracing();
if (tracerProvider) {
  const { OpenAIAgentsInstrumentation } = await import("@arizeai/openinference-instrumentation-openai-agents");
  new OpenAIAgentsInstrumentation({ tracerProvider }).manuallyInstrument(agents);
}
const client = new OpenAI({ baseURL: shop.MODEL_URL, apiKey: "none", maxRetries: 0 });
const model = new agents.OpenAIChatCompletionsModel(client, "small");
const tools = shop.tools.map((one) => agents.tool({ ...one, parameters: one.schema }));
const mcpServers = shop.VARIANT === "mcp" ? [new agents.MCPServerStreamableHttp({ url: `${shop.SHOP_URL}/mcp` })] : [];
await mcpServers[0]?.connect();
let agent = new agents.Agent({ name: "desk", model, tools: mcpServers.length ? [] : tools, mcpServers });
if (shop.VARIANT === "delegating") {
  const desk = guard(agent).asTool({ toolName: "desk", toolDescription: "Does the work." });
  agent = new agents.Agent({ name: "boss", model, tools: [desk] });
}
guard(new agents.Agent({ name: "door", handoffs: [agents.handoff(agent)] }), { uses: shop.uses });

async function run(request) {
  const result = await agents.run(agent, request).catch((error) => {
    throw error instanceof agents.OutputGuardrailTripwireTriggered ? error.result.output.outputInfo : error;
  });
  if (result.interruptions.length === 0) return result.finalOutput;
  writeFileSync("state.json", result.state.toString());
}

async function resume() {
  const state = await agents.RunState.fromString(agent, readFileSync("state.json", "utf8"));
  for (const held of state.getInterruptions()) state.approve(held);
  return run(state);
}

await shop.main(() => run(shop.PROMPT), resume);
