// This is compiled against the built package, and never run.

import { Agent } from "@openai/agents";
import { generateText, streamText, ToolLoopAgent, tool } from "ai";
import OpenAI from "openai";
import * as setback from "setback";
import { guard } from "setback/ai";
import { guard as guardAgent } from "setback/openai-agents";
import { z } from "zod";

const refund = setback.tool(
  "refund",
  async ({ order }: { order: string }, { signal }) => ({ order, late: signal.aborted }),
  {
    step: ({ order }) => `refund-${order}`,
  },
);
(await refund({ order: "A1" }, { signal: AbortSignal.timeout(1) })).late satisfies boolean;
// @ts-expect-error The order is missing.
await refund();
// @ts-expect-error A lost result's stand-in must be a result.
setback.tool("count", () => 1, { onLost: () => "none" });

const shop = setback.tools({ ping: () => 1, find: (args: { id: number }) => [args.id] }, { find: { exclude: ["id"] } });
(await shop.ping()) satisfies number;
(await shop.find({ id: 1 })) satisfies number[];
(await setback.cleanUp([refund, ...Object.values(shop)])) satisfies number;
(await setback.run("task", (run) => run.id)) satisfies string;

const openai = new OpenAI();
const reply = await setback.ask(
  (body, options) => openai.chat.completions.create(body, options),
  { model: "small", messages: [{ role: "user", content: "Add up." }] },
  { api: "openai-chat", validate: ({ text }) => text === "42" },
);
reply.text satisfies string;

const tools = { weather: tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => city.length }) };
const result = await generateText(guard({ model: "small", tools, prompt: "Hi", onStepEnd: (step) => void step.text }));
result.staticToolCalls[0]?.input.city satisfies string | undefined;
streamText(guard({ model: "small", tools, messages: [{ role: "user", content: "Hi" }] }));
new ToolLoopAgent(guard({ model: "small", tools }));
guardAgent(new Agent({ name: "desk", outputType: z.object({ total: z.number() }) }), { uses: [refund] });
