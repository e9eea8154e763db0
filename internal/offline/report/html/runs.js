// The report's list of runs. It follows run.js.
const PAGE_SIZE = 20;
const MOST_DOTS = 12;
const SEVERITIES = ["low", "medium", "high", "critical"];
const form = byId("filters");
let runs = [];
let matching = [];
let page = 0;

// The runs that follow the first megabyte are gzipped.
async function readRuns() {
  const plain = JSON.parse(byId("data").textContent);
  if (!byId("packed")) return plain;
  const text = atob(byId("packed").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return plain.concat(await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
}

function prepare(data) {
  const run = { findings: [], episodes: [], timeline: [], problems: [], ...data };
  run.gravest = run.findings.reduce((most, f) => (f.baselined ? most : Math.max(most, SEVERITIES.indexOf(f.severity))), -1);
  run.open = run.episodes.filter((e) => e.outcome !== "recovered").length;
  return run;
}

// The filters of one group must all hold for one item: the same episode, or the same finding.
const GROUPS = [
  { names: ["side", "status"], items: (run) => [run] },
  { names: ["outcome", "class"], items: (run) => run.episodes },
  { names: ["rule", "severity"], items: (run) => run.findings },
];

function fillSelects() {
  for (const { names, items } of GROUPS) {
    for (const select of names.map((name) => form.elements[name]).filter(Boolean)) {
      const values = [...new Set(runs.flatMap(items).map((item) => item[select.name]))].sort();
      if (select.name === "severity") values.sort((a, b) => SEVERITIES.indexOf(b) - SEVERITIES.indexOf(a));
      select.append(...values.map((value) => new Option(spaced(value), value)));
      select.hidden = values.length === 0;
    }
  }
}

function searchText(run) {
  run.text ??= [run.id, run.source, run.labels, ...run.episodes.map((e) => e.operation), ...run.timeline.flatMap((e) => [e.text, e.result])].join("\n").toLowerCase();
  return run.text;
}

function row(run) {
  const dots = run.episodes.slice(0, MOST_DOTS).map((e) => Object.assign(element("i", "dot " + e.outcome), { title: `${e.operation}: ${spaced(e.outcome)}` }));
  const more = run.episodes.length > MOST_DOTS ? element("span", "muted", "+" + (run.episodes.length - MOST_DOTS)) : undefined;
  const rules = new Map(run.findings.map((f) => [f.rule, f.baselined ? "" : f.severity]));
  const details = element("details", "run", element("summary", "",
    element("span", "",
      Object.assign(element("span", "name", run.side && element("span", "side", run.side), run.side && " ", run.id), { title: run.id }),
      element("span", "request", run.timeline.find((e) => e.kind === "user_message")?.text ?? run.source)),
    element("span", "", tag(run.status)),
    element("span", "num muted", run.calls.toLocaleString("en")),
    element("span", "marks", ...dots, more),
    element("span", "marks", ...[...rules].map(([rule, severity]) => tag(severity, spaced(rule))))));
  details.addEventListener("toggle", () => details.append(body(run)), { once: true });
  return details;
}

function show() {
  const pages = Math.max(Math.ceil(matching.length / PAGE_SIZE), 1);
  const rows = matching.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(row);
  byId("list").replaceChildren(...(rows.length ? rows : [element("p", "muted", "No run matches.")]));
  byId("shown").textContent = `${matching.length.toLocaleString("en")} of ${runs.length.toLocaleString("en")}, the gravest first`;
  byId("page").textContent = `Page ${page + 1} of ${pages}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
  byId("pages").hidden = pages === 1;
}

function filter() {
  const value = (name) => form.elements[name]?.value ?? "";
  const [search, problem] = [value("search").trim().toLowerCase(), value("problem")];
  const tests = GROUPS.flatMap(({ names, items }) => {
    const chosen = names.filter(value).map((name) => [name, value(name)]);
    return chosen.length ? [(run) => items(run).some((item) => chosen.every(([name, wanted]) => item[name] === wanted))] : [];
  });
  if (problem) tests.push((run) => run.problems.includes(problem));
  if (search) tests.push((run) => searchText(run).includes(search));
  matching = runs.filter((run) => tests.every((test) => test(run)));
  byId("chosen").hidden = !problem;
  page = 0;
  show();
}

function clearFilters() {
  for (const control of form.querySelectorAll("input, select")) control.value = "";
}

// A problem's example leads to its run's timeline. A run's name may have its task after its id.
function openRun(id) {
  const at = matching.findIndex((run) => run.id === id || run.id.startsWith(id + " (task "));
  if (at < 0) return;
  page = Math.floor(at / PAGE_SIZE);
  show();
  const details = byId("list").children[at % PAGE_SIZE];
  details.open = true;
  details.scrollIntoView();
}

// A row of a chart, or a problem, leads to its runs.
function follow(button) {
  const { filter: name, value } = button.dataset;
  const choose = (control, wanted) => {
    // A value that no run has is not among the options yet.
    if (control.options && ![...control.options].some((option) => option.value === wanted)) control.append(new Option(spaced(wanted), wanted));
    control.value = wanted;
  };
  clearFilters();
  choose(form.elements[name], value);
  if (form.elements.side) choose(form.elements.side, button.closest("[data-side]").dataset.side);
  if (name === "problem") byId("chosen").replaceChildren("Only runs with this problem: ", button.closest(".problem").querySelector(".title").textContent);
  filter();
  byId("runs").scrollIntoView();
  if (button.dataset.run) openRun(button.dataset.run);
}

function turn(pages) {
  page += pages;
  show();
  if (byId("runs").getBoundingClientRect().top < 0) byId("runs").scrollIntoView();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => { clearFilters(); filter(); });
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
for (const button of document.querySelectorAll("[data-filter]")) {
  button.addEventListener("click", (event) => { event.preventDefault(); follow(button); });
}
for (const list of document.querySelectorAll(".folded")) {
  const more = list.querySelector(".more");
  more.hidden = getComputedStyle(list.querySelector("li:last-child")).display !== "none";
  more.addEventListener("click", () => { list.classList.remove("folded"); more.hidden = true; });
}
byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

byId("shown").textContent = "loading";
readRuns().then((data) => {
  runs = data.map(prepare).sort((a, b) => b.gravest - a.gravest || b.open - a.open || b.episodes.length - a.episodes.length);
  fillSelects();
  filter();
}).catch((error) => {
  byId("shown").textContent = "could not be read: " + error.message;
}).finally(() => byId("list").removeAttribute("aria-busy"));
