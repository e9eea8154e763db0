
// The audits of runs received over OTLP.
function auditRow(a) {
  return link("audits", a.run_id, "item",
    element("span", "", element("span", "name", visible(a.run_id)), element("span", "request", a.request)),
    element("span", "", tag(a.status)),
    element("span", "line", a.findings ? tag(a.severity, `${counted(a.findings, "finding")}, ${a.severity}`) : "",
      element("span", "muted", counted(a.tool_calls, "call"), a.eligible ? `, ${a.recovered} of ${counted(a.eligible, "eligible episode")} recovered` : "")),
    moment(a.audited_at));
}

function totalsOf(t) {
  const stat = (title, figure, note) => element("section", "card stat", element("h2", "", title),
    element("p", figure === undefined ? "big none" : "big", figure?.toLocaleString("en") ?? "not measurable"), element("p", "muted", note));
  const percent = Math.min(Math.max(Math.round(100 * t.recovered / t.eligible), t.recovered ? 1 : 0), t.recovered < t.eligible ? 99 : 100);
  return [
    stat("Latest runs audited", t.runs, `${counted(t.spans, "span")}, ${counted(t.tool_calls, "tool call")}`),
    stat("Failure episodes", t.episodes, `${t.eligible.toLocaleString("en")} eligible for the rate`),
    stat("Verified recovery rate", t.eligible ? percent + "%" : undefined, `${t.recovered.toLocaleString("en")} of ${counted(t.eligible, "eligible episode")}`),
    stat("Wrong decisions", t.findings, "by the server's contract"),
  ];
}

function auditsView() {
  let [onlyFindings, cursors, next] = [false, []];
  const [totals, items, head] = [make("div", "grid four", { hidden: true }), element("div", "items"), titles("Run", "Status", "Verdict", "Audited")];
  const newer = button("", "Newer", () => { cursors.pop(); refresh(); });
  const older = button("", "Older", () => { cursors.push(next); older.disabled = true; refresh(); });
  const pages = make("p", "line foot", { hidden: true }, newer, older);
  const filter = choices(["All", "With findings"], (i) => { [onlyFindings, cursors] = [i === 1, []]; refresh(); });
  const setUp = () => empty("No audits yet", "Point an OpenTelemetry exporter here, and each run is audited once it has gone quiet.",
    element("pre", "", `OTEL_EXPORTER_OTLP_ENDPOINT=${new URL(".", location).href.slice(0, -1)}\nOTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\nOTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20$SETBACK_TOKEN"`));
  return {
    node: element("div", "sections", totals, element("section", "card list table", element("div", "line", heading("Audits"), filter), head, items, pages)),
    async load() {
      const page = await call("GET", "audits?" + new URLSearchParams({ limit: 50, findings: onlyFindings, cursor: cursors.at(-1) ?? "" }));
      next = page.next_cursor;
      draw(totals, page.totals, () => totalsOf(page.totals));
      drawList(items, page.audits, (a) => a.run_id, auditRow, page.totals.runs ? empty("No run matches") : setUp());
      [newer.disabled, older.disabled] = [cursors.length === 0, !next];
      [totals.hidden, head.hidden, pages.hidden] = [page.totals.runs === 0, page.audits.length === 0, newer.disabled && older.disabled];
    },
  };
}

function auditView(id) {
  const [subject, judged] = [element("section", "card subject"), make("section", "card verdict", { hidden: true })];
  return {
    node: element("div", "sections", element("p", "", link("audits", "", "", "← Audits")), subject, judged),
    async load() {
      const found = await lookUp("GET", pathOf("audits", id));
      const a = found?.summary;
      draw(subject, [a], () => (a ? [element("div", "line", heading(visible(a.run_id)), tag(a.status)),
        element("p", "muted", `${counted(a.spans, "span")}, ${counted(a.tool_calls, "tool call")} · audited `, moment(a.audited_at))] : [missing("audit")]));
      judged.hidden = !found;
      if (found) draw(judged, [found.view, found.unread], () => verdict(found));
    },
  };
}
