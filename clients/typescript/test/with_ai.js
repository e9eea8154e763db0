// A Vercel AI SDK agent. The variant "stream" streams, and any other is a ToolLoopAgent.

import { readFileSync, writeFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { isStepCount, registerTelemetry, streamText, ToolLoopAgent, tool } from "ai";
import { guard } from "setback/ai";
import { z } from "zod";
import * as shop from "./shop.js";

if (await shop.startTracing()) registerTelemetry(new OpenTelemetry());
const model = createOpenAI({ baseURL: shop.MODEL_URL, apiKey: "none" }).chat("small");
const tools = Object.fromEntries(shop.tools.map((one) => [one.name, tool({ ...one, inputSchema: one.schema })]));
const settings = guard({ model, tools, stopWhen: isStepCount(20), ...ownRules() }, { uses: shop.uses });

/** The status check works only with its own context. Under "wary" it also needs the application's approval. */
function ownRules() {
  const { execute } = tools.get_refund;
  tools.get_refund.contextSchema = z.object({ desk: z.string().default("refunds") });
  tools.get_refund.execute = (input, { context }) => (context.desk === "refunds" ? execute(input) : { state: "none" });
  const toolApproval = { get_refund: () => (shop.VARIANT === "wary" ? "user-approval" : undefined) };
  return { toolApproval, toolsContext: { refund: { desk: "sales" }, get_refund: {} } };
}

async function stream(messages) {
  const result = streamText({ ...settings, messages, onError() {} });
  let text = "";
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.text;
  }
  return { text, content: await result.content, responseMessages: await result.responseMessages };
}

async function run(messages) {
  const result = await (shop.VARIANT === "stream"
    ? stream(messages)
    : new ToolLoopAgent(settings).generate({ messages }));
  const held = result.content.filter((part) => part.type === "tool-approval-request");
  if (held.length === 0) return result.text;
  const content = held.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }));
  writeFileSync("messages.json", JSON.stringify([...messages, ...result.responseMessages, { role: "tool", content }]));
}

await shop.main(
  () => run([{ role: "user", content: shop.PROMPT }]),
  () => run(JSON.parse(readFileSync("messages.json", "utf8"))),
);
