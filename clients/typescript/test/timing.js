// Prints the median times of a bare request, a read, a read by a model and a write, taken in turn.

import { readFileSync } from "node:fs";
import http from "node:http";
import { json } from "node:stream/consumers";
import * as setback from "setback";

const [address, , rounds] = process.argv.slice(2);
const [args, result] = JSON.parse(readFileSync("values.json", "utf8"));

const request = (given) =>
  new Promise((resolve) => {
    http
      .request(`http://${address}`, { method: "POST" }, (reply) => resolve(json(reply)))
      .end(JSON.stringify([given, result]));
  });

const calls = [
  request,
  setback.tool("get_order", () => result),
  setback.tool("get_order", () => result, { byModel: true }),
  setback.tool("unbook", () => result),
];
const times = calls.map(() => []);
await setback.run("timed", async () => {
  // Each takes a short turn, so that all meet the same machine and none meets only the last one's wake.
  for (let first = 0; first < rounds; first += 10) {
    for (const [which, call] of calls.entries()) {
      for (let number = first; number < first + 10; number++) {
        const start = performance.now();
        await call({ number, ...args });
        times[which].push((performance.now() - start) / 1000);
      }
    }
  }
});
console.log(...times.map((taken) => taken.sort((a, b) => a - b)[taken.length >> 1]));
