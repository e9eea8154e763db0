"use strict";
// Draws one run. Trace text reaches the page only through textContent.
const MOST_STAGES = 6;
const KINDS = {
  user_message: "user", final_answer: "answer", progress: "agent", message: "agent", tool_call: "call",
  model_call: "model", recovery_decision: "decision", human_response: "person", run_end: "end", gap: "",
};
const byId = (id) => document.getElementById(id);
const spaced = (name) => name.replaceAll("_", " ");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== undefined && child !== ""));
  return node;
}
const tag = (kind, text) => element("span", "tag " + kind, text ?? spaced(kind));

function facts(list) {
  return element("dl", "", ...list.filter((f) => f.Value).flatMap((f) => [element("dt", "", f.Label), element("dd", "", f.Value)]));
}

function timelineEntry(entry, run) {
  const numbered = entry.episode && run.episodes.length > 1;
  const role = entry.role ? entry.role + (numbered ? " " + entry.episode : "") : KINDS[entry.kind] ?? entry.kind;
  const findings = run.findings.filter((f) => f.call && f.call === entry.call).flatMap((f) => [" ", tag(f.severity, spaced(f.rule))]);
  const item = element("li", entry.role ?? (entry.kind === "gap" ? "gap" : ""),
    element("span", "role", role),
    element("span", "num muted", entry.call ? String(entry.call) : ""),
    element("p", entry.kind.endsWith("_call") ? "mono" : "", entry.text, ...findings, entry.result && element("span", "result", entry.result)),
    element("span", "num muted", entry.at));
  if (entry.episode) item.dataset.episode = entry.episode;
  return item;
}

// stages tells an episode as its roles in order. A long one keeps its start and its end.
function stages(run, number) {
  const roles = run.timeline.filter((e) => e.episode === number).map((e) => e.role).filter((role, i, all) => role !== all[i - 1]);
  if (roles.length > MOST_STAGES) roles.splice(MOST_STAGES - 3, roles.length - MOST_STAGES + 1, "");
  return element("span", "stages", ...roles.map((role) => element("b", role, role || "…")));
}

// Pressing an episode narrows the timeline to the stretch that it covers.
function episodeCards(run, timeline) {
  const cards = run.episodes.map((e, i) => {
    const card = element("button", "episode",
      element("span", "", `${i + 1}. `, element("code", "", e.operation), " ", tag("", spaced(e.class)), " ", tag(e.outcome)),
      stages(run, i + 1), element("span", "muted", e.note));
    card.setAttribute("aria-pressed", false);
    card.addEventListener("click", () => {
      const narrow = card.getAttribute("aria-pressed") !== "true";
      for (const other of cards) other.setAttribute("aria-pressed", narrow && other === card);
      const episodes = run.timeline.map((entry) => entry.episode);
      const [from, to] = [episodes.indexOf(i + 1), episodes.lastIndexOf(i + 1)];
      [...timeline.children].forEach((item, n) => { item.hidden = narrow && from >= 0 && (n < from || n > to); });
    });
    return card;
  });
  return cards;
}

function body(run) {
  const about = [run.source, run.labels, run.task && "task verified as " + run.task];
  const node = element("div", "body", element("p", "muted small", about.filter(Boolean).join(" · ")));
  const section = (title, className, items) => {
    if (items.length === 0) return;
    const box = element("div", className);
    for (const item of items) box.append(item);
    node.append(element("h3", "", title), box);
  };
  const timeline = element("ol", "timeline");
  for (const entry of run.timeline) timeline.append(timelineEntry(entry, run));
  section("Findings", "", run.findings.map((f) =>
    element("div", "finding " + f.severity, element("p", "", tag(f.severity), " ", element("b", "", f.title), f.baselined && " (in the baseline)"), facts(f.facts))));
  section("Where it stands", "", run.record ? [facts(run.record)] : []);
  section("Setback prevented", "prevented-list", run.prevented ? [facts(run.prevented)] : []);
  section("Episodes", "episodes", episodeCards(run, timeline));
  section("Timeline", "", run.timeline.length ? [timeline] : []);
  return node;
}
