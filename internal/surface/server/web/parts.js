
// What the page's views share. It follows the report's run.js.
const STORED_TOKEN = "setback.token";

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const unanswered = () => Promise.reject(new Refusal(0, "the server does not answer"));

// The token goes in a header and never in a cookie, which every other port of this host would be sent too.
async function request(method, path, json, token = localStorage.getItem(STORED_TOKEN)) {
  const headers = { Authorization: "Bearer " + token, "Setback-Page": "1", ...(json && { "Content-Type": "application/json" }) };
  const response = await fetch("v1/operator/" + path, { method, headers, body: json && JSON.stringify(json), signal: AbortSignal.timeout(20_000) })
    .catch(unanswered);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.error?.message ?? `the server answered ${response.status}`);
}
const call = async (...args) => (await request(...args)).json().catch(unanswered);
const pathOf = (section, id) => `${section}/${encodeURIComponent(id)}`;

// Characters that hide or reorder text are spelt out, so that what is approved is what is read.
const visible = (text = "") => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const make = (name, className, properties, ...children) => Object.assign(element(name, className, ...children), properties);
const link = (section, id, className, ...children) => make("a", className, { href: "#/" + (id ? pathOf(section, id) : section) }, ...children);
const button = (className, label, onclick) => make("button", className, { type: "button", onclick }, label);
const empty = (title, ...rest) => element("div", "empty muted", element("b", "", title), ...rest);
const section = (title, content) => (content ? [element("h3", "", title), content] : []);
const heading = (text) => make("h1", "", { tabIndex: -1 }, text);

function pairs(...list) {
  return element("dl", "", ...list.filter(([, value]) => value).flatMap(([label, ...value]) => [element("dt", "", label), element("dd", "", ...value)]));
}

function span(ms) {
  const seconds = Math.abs(ms) / 1000;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

function tell(node) {
  const ahead = new Date(node.dateTime) - Date.now();
  const text = Math.abs(ahead) < 2000 ? "just now" : ahead > 0 ? "in " + span(ahead) : span(ahead) + " ago";
  if (node.textContent !== text) node.textContent = text;
  return node;
}
const exactly = (stamp) => new Date(stamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
const moment = (stamp, className = "") => tell(make("time", className, { dateTime: stamp, title: exactly(stamp) }));

// JSON is indented without being parsed, because parsing would round long numbers.
function indented(json) {
  if (!/^[[{]/.test(json)) return json;
  let depth = 0;
  const line = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 20));
  return json.replace(/"(?:[^"\\]|\\.)*"?|\[\]|\{\}|[[\]{},:]|\s+/gs, (token) => {
    const [opens, closes] = [token === "{" || token === "[", token === "}" || token === "]"];
    depth += opens - closes;
    if (opens || token === ",") return token + line();
    if (closes) return line() + token;
    return token === ":" ? ": " : token.trim();
  });
}

// draw rebuilds a node only when its data has changed, so that polling disturbs no selection or focus.
function draw(node, data, build) {
  const state = JSON.stringify(data);
  if (node.drawn === state) return;
  const focusable = () => [...node.querySelectorAll("a, button, h1, pre")];
  const key = (control) => control.tagName + (control.href ?? control.textContent);
  const focused = node.contains(document.activeElement) && key(document.activeElement);
  node.drawn = state;
  node.replaceChildren(...build().filter(Boolean));
  if (focused) focusable().find((control) => key(control) === focused)?.focus({ preventScroll: true });
}

// drawList keeps the rows that have not changed, so that a new one takes no click or focus from them.
function drawList(node, items, id, build, otherwise) {
  const before = node.rows ?? new Map();
  const focused = [...before].find(([, row]) => row === document.activeElement)?.[0];
  node.rows = new Map(items.map((item) => {
    const [state, row] = [JSON.stringify(item), before.get(id(item))];
    return [id(item), row?.drawn === state ? row : Object.assign(build(item), { drawn: state })];
  }));
  if (items.length === 0) return draw(node, otherwise.textContent, () => [otherwise]);
  node.drawn = undefined;
  const formerIds = [...before.keys()];
  for (const [i, [rowId, row]] of [...node.rows].entries()) if (i < formerIds.length && formerIds[i] !== rowId) noteShift(row);
  const wanted = new Set(node.rows.values());
  for (const child of [...node.children]) if (!wanted.has(child)) child.remove();
  for (const [i, row] of [...wanted].entries()) if (node.children[i] !== row) node.insertBefore(row, node.children[i] ?? null);
  node.rows.get(focused)?.focus({ preventScroll: true });
}

function choices(labels, choose) {
  const buttons = labels.map((label, i) => Object.assign(button("", label, () => {
    buttons.forEach((other, j) => { other.ariaPressed = i === j; });
    choose(i);
  }), { ariaPressed: i === 0 }));
  return element("span", "switch end", ...buttons);
}

function effectList(effects = []) {
  return effects.length > 0 && element("ul", "effects", ...effects.map((e) => {
    const state = e.undo === "undone" ? "undone" : e.effect ?? e.state;
    return element("li", "", tag("effect " + state, spaced(state)), " ", element("code", "", visible(e.tool + (e.arguments ? " " + e.arguments : ""))),
      e.step && e.step !== e.tool ? element("span", "muted", " · step " + visible(e.step)) : "",
      e.cleanup && state !== "not_occurred" && state !== "undone" ? element("p", "muted small", "To undo: " + visible(e.cleanup)) : "");
  }));
}

function verdict({ view, unread = [], cannot_judge: unjudged = [] }) {
  const missed = unread.map(({ count, what }) => element("p", "", `${count} × ${visible(what)}`));
  const run = { findings: [], episodes: [], timeline: [], ...view };
  return [...section("Not understood", missed.length && element("div", "", ...missed)),
    run.timeline.length ? body(run) : empty("No events yet"),
    ...section("Cannot judge", unjudged.length && element("div", "muted", ...unjudged.map((reason) => element("p", "", sentence(reason)))))];
}

// lookUp gives undefined for what the ledger does not have.
const lookUp = (method, path) => call(method, path).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
const missing = (what) => empty(`There is no such ${what}`, "It may be older than the server keeps.");
