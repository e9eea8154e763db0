// What the frameworks' agents share: their tools, their tracing, and the way that they are run.

import { createInterface } from "node:readline";
import * as setback from "setback";
import { z } from "zod";

export const { MODEL_URL, SHOP_URL, VARIANT = "" } = process.env;
export const PROMPT = "Look after order A1.";

const poster = (tool) => async (args) => {
  const response = await fetch(`${SHOP_URL}/${tool}`, { method: "POST", body: JSON.stringify(args) });
  if (!response.ok) throw new Error(`${tool} failed`, { cause: response });
  return response.json();
};

export const tools = Object.entries({
  get_order: { order: z.string() },
  refund: { order: z.string(), amount: z.number() },
  get_refund: { order: z.string() },
  send_mail: { to: z.string() },
  get_live_rate: { currency: z.string() },
}).map(([name, fields]) => ({ name, description: name, schema: z.object(fields), execute: poster(name) }));

export const uses = [setback.tool("get_saved_rate", poster("get_saved_rate"))];

/** Returns a provider if spans are exported, as the SDK's own variables say where and how. */
export async function startTracing() {
  if (!process.env.OTEL_EXPORTER_OTLP_ENDPOINT) return undefined;
  const { OTLPTraceExporter } = await import("@opentelemetry/exporter-trace-otlp-proto");
  const { BatchSpanProcessor, NodeTracerProvider } = await import("@opentelemetry/sdk-trace-node");
  const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
  provider.register();
  process.once("beforeExit", () => provider.shutdown());
  return provider;
}

/** Each resolves with the answer, or with nothing if it waits. A line of input resumes it in this process. */
export async function main(start, resume) {
  const input = createInterface({ input: process.stdin });
  const lines = input[Symbol.asyncIterator]();
  try {
    let answer = await { start, resume }[process.argv[2]]();
    while (answer === undefined) {
      console.log("waiting");
      if ((await lines.next()).done) return;
      answer = await resume();
    }
    console.log(answer);
  } catch (error) {
    if (!(error instanceof setback.Failed)) throw error;
    console.log("barred:", error.tool);
  } finally {
    input.close();
  }
}
