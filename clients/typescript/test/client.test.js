// What is particular to TypeScript. clients/conformance has what every client must do.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import * as setback from "setback";
import { parse, stringify } from "../dist/values.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const never = new Promise(() => {});
process.removeAllListeners("warning");

function inRun(t, work, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "setback-"));
  const client = new setback.Client({
    contract: here("../../conformance/recovery.yaml"),
    ledger: join(folder, "ledger.db"),
  });
  t.after(() => client.close().then(() => rmSync(folder, { recursive: true })));
  return setback.run({ id: "task", client, ...options }, work);
}

test("the types hold", () => {
  execFileSync(process.execPath, [here("../node_modules/.bin/tsc"), "-p", here("tsconfig.json")], { stdio: "inherit" });
});

test("values keep their digits, and what JSON would drop", () => {
  const value = {
    id: 2n ** 70n,
    at: new Date(0),
    tags: new Set("ba"),
    by: new Map([[1, Number.NaN]]),
    raw: Uint8Array.of(255),
  };
  const text =
    '{"id":1180591620717411303424,"at":"1970-01-01T00:00:00.000Z","tags":["a","b"],"by":{"1":"NaN"},"raw":"/w=="}';
  assert.equal(stringify(value), text);
  assert.equal(stringify(parse(text)), text);
  const lookalikes = [
    '"\\" 12345678901234567890"',
    "0.12345678901234567890",
    "1234567890123456",
    "12345678901234567890e2",
  ];
  assert.deepEqual(
    lookalikes.map(parse),
    lookalikes.map((one) => JSON.parse(one)),
  );
});

test("plain JSON survives", () => {
  let seed = 1;
  const below = (n) => {
    seed = (seed * 48271) % 2147483647;
    return seed % n;
  };
  const text = () =>
    Array.from({ length: 3 }, () => [...'a"\\\n\0é😀\udc80', "1234567890123456789"][below(9)]).join("");
  const leaves = [() => null, () => true, () => below(1e6) / 7, () => BigInt(below(1e6) + 1) * 10n ** 20n, text];
  const value = (depth) =>
    depth ? [[value(depth - 1), value(0)], { [text()]: value(depth - 1) }][below(2)] : leaves[below(5)]();
  for (let i = 0; i < 300; i++) {
    const original = value(3);
    assert.deepEqual(parse(stringify(original)), original);
  }
});

test("arguments that would be confused are refused before the call", async () => {
  class Secret {
    #id = 1;
    get id() {
      return this.#id;
    }
  }
  const cycle = [];
  cycle.push(cycle);
  const pay = setback.tool("pay", () => assert.fail("it was called"));
  for (const to of [
    new Secret(),
    cycle,
    () => {},
    new Map([
      [1, "a"],
      ["1", "b"],
    ]),
  ]) {
    await assert.rejects(pay({ to }), /its argument "to" cannot be recorded.*exclude/);
  }
  for (const args of ["ann", ["ann"], new URL("http://127.0.0.1/ann")])
    await assert.rejects(pay(args), /fields of one object/);
});

test("a signal that has fired lets nothing out, and leaves no doubt", (t) =>
  inRun(t, async () => {
    const sendMail = setback.tool("send_mail", () => "sent");
    await assert.rejects(sendMail({}, { signal: AbortSignal.abort("gone") }), (reason) => reason === "gone");
    const leaving = new AbortController();
    const asked = sendMail({}, { signal: leaving.signal });
    leaving.abort("gone");
    await assert.rejects(asked, (reason) => reason === "gone");
    assert.equal(await sendMail(), "sent");
  }));

test("a signal ends a pause and a wait", (t) =>
  inRun(t, async () => {
    const getOrder = setback.tool("get_order", () => {
      throw new setback.ToolError("busy", { errorClass: "rate_limited", retryAfterMs: 20_000 });
    });
    await assert.rejects(getOrder({}, { signal: AbortSignal.timeout(200) }), { name: "TimeoutError" });
    const waiting = await setback
      .tool(
        "refund",
        assert.fail,
      )({ order: 1, amount: 900 })
      .catch((error) => error);
    await assert.rejects(waiting.wait({ signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
  }));

test("a run's signal reaches the attempts of nested tools", async (t) => {
  const leaving = new AbortController();
  let inner;
  const getOrder = setback.tool("get_order", (_, { signal }) => {
    inner = signal;
    leaving.abort("gone");
    return never;
  });
  const checkout = setback.tool("checkout", () => getOrder());
  await assert.rejects(
    inRun(t, () => checkout(), { signal: leaving.signal }),
    (reason) => reason === "gone",
  );
  assert.equal(inner.reason, "gone");
});

test("tools that are guarded together check one another, and a stored result is revived", (t) =>
  inRun(t, async () => {
    const { refund, book } = setback.tools(
      {
        refund: () => Promise.reject(new DOMException("too slow", "TimeoutError")),
        get_refund: () => ({ state: "paid" }),
        book: () => new Date(0),
      },
      { book: { step: ({ room }) => `room-${room}`, revive: (stored) => new Date(stored) } },
    );
    await assert.rejects(refund({ order: 1, amount: 5 }), { name: "ResultLost", evidence: { state: "paid" } });
    assert.deepEqual([await book({ room: 1 }), await book({ room: 1 })], [new Date(0), new Date(0)]);
  }));

test("without Setback only a declared read runs", async (t) => {
  const dropping = createServer((request) => request.destroy()).listen(0, "127.0.0.1");
  t.after(() => dropping.close());
  await new Promise((resolve) => dropping.once("listening", resolve));
  const client = new setback.Client({ url: `http://127.0.0.1:${dropping.address().port}`, patienceMs: 100 });
  await setback.run({ client }, async () => {
    for (const effect of [undefined, "idempotent", "write"]) {
      await assert.rejects(
        setback.tool("send_mail", assert.fail, { effect })(),
        /^Unavailable: send_mail was not called/,
      );
    }
    assert.equal(await setback.tool("get_mail", () => 1, { effect: "read" })(), 1);
  });
});
