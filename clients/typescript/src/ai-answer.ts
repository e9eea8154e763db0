/** The AI SDK middleware that checks an answer, and sends its model back once. */

import type { LanguageModelMiddleware } from "ai";
import type { Task } from "./agent.js";

type Streaming = Parameters<NonNullable<LanguageModelMiddleware["wrapStream"]>>[0];
type Params = Streaming["params"];
type StreamResult = Awaited<ReturnType<Streaming["doStream"]>>;
type StreamPart = StreamResult["stream"] extends ReadableStream<infer Part> ? Part : never;
type Part = StreamPart | Awaited<ReturnType<Streaming["doGenerate"]>>["content"][number];

export function checkingAnswers(task: Task): LanguageModelMiddleware {
  /** Asks until an answer passes. `ask` returns a whole reply, with its parts. */
  async function checked<R>(params: Params, ask: (params: Params) => Promise<[R, Part[]]>): Promise<R> {
    for (let lastChance = false; ; lastChance = true) {
      const [reply, parts] = await ask(params);
      const text = answerIn(parts);
      const note = text === undefined ? undefined : await task.answer(text, lastChance);
      if (note === undefined) return reply;
      params = { ...params, prompt: [...params.prompt, { role: "user", content: [{ type: "text", text: note }] }] };
    }
  }

  return {
    wrapGenerate: ({ model, params }) =>
      checked(params, async (asked) => {
        const reply = await model.doGenerate(asked);
        return [reply, reply.content];
      }),

    wrapStream: async ({ model, params, doStream }) => {
      if (!(await task.mayBarAnswer())) {
        const live = await doStream();
        return { ...live, stream: live.stream.pipeThrough(recording(task)) };
      }
      return checked(params, async (asked) => {
        const held = await model.doStream(asked);
        const [read, stream] = held.stream.tee();
        const parts: StreamPart[] = [];
        await read.pipeTo(new WritableStream({ write: (part) => void parts.push(part) }));
        return [{ ...held, stream }, parts];
      });
    },
  };
}

function recording(task: Task): TransformStream<StreamPart, StreamPart> {
  const parts: StreamPart[] = [];
  return new TransformStream({
    transform(part, controller) {
      parts.push(part);
      controller.enqueue(part);
    },
    async flush() {
      const text = answerIn(parts);
      if (text !== undefined) await task.answer(text, true);
    },
  });
}

/** A reply that calls a tool is no answer, and neither is one that broke off without a word. */
function answerIn(parts: Part[]): string | undefined {
  if (parts.some((part) => part.type === "tool-call" && !part.providerExecuted)) return undefined;
  const text = parts
    .map((part) => (part.type === "text" ? part.text : part.type === "text-delta" ? part.delta : ""))
    .join("");
  return text || undefined;
}
