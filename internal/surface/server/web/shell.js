
// Signing in, choosing the view, and keeping it fresh.
const POLL_MS = 1000;
const SLOWEST_POLL_MS = 10_000;
const STORED_THEME = "setback.theme";
let view;
let operator;
let timer;
let loading = false;
let again = false;
let wantsFocus = false;

function showAccount(name) {
  operator = name;
  byId("who").textContent = name ?? "";
  byId("tabs").hidden = byId("sign-out").hidden = !name;
}

function showSignIn(reason) {
  view = undefined;
  showAccount(undefined);
  document.title = "Sign in · Setback";
  byId("trouble").hidden = true;
  const field = make("input", "", { type: "password", name: "token", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    enter(() => call("GET", "session", undefined, field.value.trim()).then((who) => ({ ...who, token: field.value.trim() })));
  };
  byId("view").replaceChildren(make("form", "card welcome", { onsubmit }, heading("Sign in"),
    reason && make("p", "notice bad refusal", { role: "alert" }, sentence(reason)),
    element("p", "muted", "Open the link that ", element("code", "", "setback serve"), " printed. For a new one, run ", element("code", "", "setback serve token link NAME"), " on the same ledger."),
    element("label", "", "Or paste an operator's token", field), element("button", "primary", "Sign in")));
  field.focus();
}

async function enter(getSession) {
  try {
    const session = await getSession();
    localStorage.setItem(STORED_TOKEN, session.token);
    showAccount(session.name);
  } catch (error) {
    // A used link is harmless to one who is still signed in from it.
    if (!localStorage.getItem(STORED_TOKEN)) return showSignIn(error.message);
  }
  navigate();
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function navigate() {
  const [, wanted, encoded = ""] = location.hash.split("/");
  const id = decoded(encoded);
  if (wanted === "sign-in") {
    history.replaceState(null, "", "#/inbox");
    return enter(() => call("POST", "session", undefined, id));
  }
  if (!localStorage.getItem(STORED_TOKEN)) return showSignIn();
  const name = wanted === "runs" || wanted === "audits" ? wanted : "inbox";
  wantsFocus = Boolean(view);
  if (name !== "inbox" || view?.name !== "inbox") {
    view = { name, ...{ inbox: inboxView, runs: id ? runView : runsView, audits: id ? auditView : auditsView }[name](id) };
    byId("view").replaceChildren(view.node);
  }
  view.choose?.(id);
  scrollTo(0, 0);
  for (const tab of byId("tabs").children) tab.ariaCurrent = tab.hash === "#/" + name ? "page" : null;
  refresh();
}

async function load(shown) {
  if (!operator) showAccount((await call("GET", "session")).name);
  const waiting = call("GET", "escalations?limit=" + PAGE_LENGTH).then((list) => list.escalations);
  const [{ length }] = await Promise.all([waiting, shown.load(waiting)]);
  if (!view) return;
  const count = length + (length === PAGE_LENGTH ? "+" : "");
  [byId("waiting").textContent, byId("waiting").hidden] = [count, length === 0];
  document.title = `${length ? `(${count}) ` : ""}${sentence(shown.name).slice(0, -1)} · Setback`;
  if (wantsFocus && !again) {
    wantsFocus = false;
    [...shown.node.querySelectorAll("h1")].at(-1)?.focus({ preventScroll: true });
  }
}

// One load is out at a time, so that an older answer never overwrites a newer one.
async function refresh() {
  again = loading;
  if (loading || !view) return;
  loading = true;
  clearTimeout(timer);
  const [token, began] = [localStorage.getItem(STORED_TOKEN), performance.now()];
  try {
    await load(view);
    byId("trouble").hidden = true;
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    if (error.status !== 401) {
      const text = sentence(visible(error.message)) + " What is shown may be out of date; this page keeps trying.";
      draw(byId("trouble"), text, () => [text]);
      byId("trouble").hidden = false;
    } else if (token === localStorage.getItem(STORED_TOKEN)) {
      localStorage.removeItem(STORED_TOKEN);
      showSignIn("your session has ended");
    }
  }
  loading = false;
  document.querySelectorAll("time").forEach(tell);
  // What is slow to load, such as a very long run, is loaded less often.
  const pause = document.hidden ? SLOWEST_POLL_MS : Math.min(Math.max(POLL_MS, 3 * (performance.now() - began)), SLOWEST_POLL_MS);
  timer = setTimeout(refresh, again ? 0 : pause);
}

// No key decides anything: these only move through the list.
function onKey(event) {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea")) return;
  const rows = [...document.querySelectorAll(".item")];
  const at = rows.includes(event.target) ? rows.indexOf(event.target) : rows.findIndex((row) => row.ariaCurrent);
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.focus();
}

const root = document.documentElement;
if (localStorage.getItem(STORED_THEME)) root.dataset.theme = localStorage.getItem(STORED_THEME);
byId("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(STORED_THEME, root.dataset.theme);
};
byId("sign-out").onclick = () => {
  const ended = request("DELETE", "session");
  localStorage.removeItem(STORED_TOKEN);
  view = undefined;
  ended.then(() => showSignIn(), () => showSignIn("this browser has forgotten the session, but the server did not confirm its end"));
};
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", refresh);
navigate();
