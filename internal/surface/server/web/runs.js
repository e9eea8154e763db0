
// Live runs: the list, and one run with its timeline.
const runTag = (run) => (run.stopped_by ? tag("stop", "stopped") : tag(run.status));
const progressOf = (run) => (run.status === "running" && !run.stopped_by ? visible(run.progress) : "");

function runRow(run) {
  return link("runs", run.id, "item",
    element("span", "", element("span", "name", visible(run.id)), element("span", "request", visible(run.task))),
    element("span", "", runTag(run)), run.asks ? element("span", "", kindTag({ kind: run.asks })) : element("span", "progress", progressOf(run)), moment(run.updated_at));
}

const titles = (...names) => make("div", "titles", { ariaHidden: true }, ...names.map((name) => element("span", "", name)));

function runsView() {
  let limit = PAGE_LENGTH;
  const [items, head] = [element("div", "items"), titles("Run", "Status", "Now", "Active")];
  const more = make("p", "line foot", { hidden: true }, button("", "Show more", () => { limit = Math.min(2 * limit, MOST_LISTED); refresh(); }));
  return {
    node: element("section", "card list table", element("div", "line", heading("Runs"), element("span", "muted", "the most recently active first")), head, items, more),
    async load(waiting) {
      const { runs } = await call("GET", "runs?limit=" + limit);
      const asks = new Map((await waiting).map((e) => [e.run_id, e.kind]));
      for (const run of runs) run.asks = progressOf(run) ? undefined : asks.get(run.id);
      drawList(items, runs, (run) => run.id, runRow, empty("No runs yet", "Runs appear here once an agent, a proxy or a gateway uses this ledger."));
      [head.hidden, more.hidden] = [runs.length === 0, runs.length < limit || limit === MOST_LISTED];
    },
  };
}

function runView(id) {
  const path = pathOf("runs", id);
  const [title, about, effects] = [element("div", "line"), element("div"), element("div")];
  const [asked, judged] = [make("section", "card list", { hidden: true }), make("section", "card verdict", { hidden: true })];
  const refusal = make("p", "notice bad refusal", { role: "alert", hidden: true });
  const attempt = (action) => () => action().then(() => { refusal.hidden = true; }, (error) => {
    [refusal.textContent, refusal.hidden] = [sentence(visible(error.message)), false];
  }).then(refresh);
  const download = attempt(async () => {
    const href = URL.createObjectURL(await (await request("GET", path + "/trace")).blob());
    make("a", "", { href, download: "trace.jsonl" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return {
    node: element("div", "sections", element("p", "", link("runs", "", "", "← Runs")), element("section", "card subject", title, about, refusal, effects), asked, judged),
    async load() {
      const found = await lookUp("GET", path);
      if (!found) return draw(about, "missing", () => [missing("run")]);
      const { run, escalations } = found;
      draw(title, [run.status, run.stopped_by], () => [heading(visible(run.id)), runTag(run), element("span", "line end", button("", "Download trace", download),
        run.stopped_by || run.status === "succeeded" ? "" : stopButton(attempt(() => call("POST", path + "/stop"))))]);
      draw(about, run, () => [
        element("p", "muted", run.task && visible(run.task) + " · ", "started ", moment(run.created_at), " · active ", moment(run.updated_at), run.cost_usd && ` · $${run.cost_usd.toFixed(4)}`),
        progressOf(run) && element("p", "notice retrying", progressOf(run)),
        run.stopped_by && element("p", "notice stop", `Stopped by ${visible(run.stopped_by)}. Its later calls are refused.`)]);
      draw(effects, found.effects, () => section("Effects", effectList(found.effects)));
      draw(asked, escalations, () => [element("div", "line", element("b", "", "Escalations")), ...escalations.map(escalationRow)]);
      draw(judged, [found.view, found.cannot_judge, found.unread], () => verdict(found));
      [asked.hidden, judged.hidden] = [escalations.length === 0, false];
    },
  };
}
