// Asks a model through OpenAI's own client.

import OpenAI from "openai";
import { ask } from "setback";

const openai = new OpenAI({ baseURL: process.env.MODEL_URL, apiKey: "none", maxRetries: 0 });
const reply = await ask(
  (body, options) => openai.chat.completions.create(body, options),
  { model: "small", messages: [{ role: "user", content: "Add up." }] },
  { api: "openai-chat", validate: ({ text }) => text === "42" || `${text} is not the total` },
);
console.log(reply.text, JSON.stringify(reply.items, ["content", "role"]));
