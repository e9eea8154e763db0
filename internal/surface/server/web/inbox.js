
// The inbox: the list, and beside it one escalation with its choices.
const TITLES = {
  approval: "Approval needed", question: "Question", unknown_effect: "Unknown effect",
  failure: "Step failed", notice: "Still failing", contradiction: "Contradiction", cleanup: "Clean-up needed",
};
const CHOICES = {
  approve: ["Approve", "Approved"], deny: ["Deny", "Denied"], answer: ["Send answer", "Answered"],
  done: ["It happened", "Marked as done"], not_done: ["It did not happen", "Marked as not done"], verify: ["Check again", "Sent to be checked again"],
  retry: ["Retry now", "Sent to be retried"], dismiss: ["Dismiss", "Dismissed"], stop: ["Stop the run", "Run stopped"],
};
const CLEANUP_CHOICES = { approve: "Approve the undo", done: "I undid it by hand", dismiss: "Let it stand" };
const EFFECTS = { occurred: "took effect", not_occurred: "did not take effect", partial: "took effect in part", unknown: "may have taken effect" };
const RETRIES = { after_delay: "after a delay", after_change: "only after a change", after_verification: "only once the effect is known", never: "never unchanged" };
const PAGE_LENGTH = 100;
const MOST_LISTED = 1000;

const kindTag = (e) => tag("kind " + e.kind, TITLES[e.kind]);
const past = (choice) => CHOICES[choice]?.[1] ?? choice;

function stateTag(e) {
  if (e.decision) return tag(e.decision.choice, past(e.decision.choice));
  return { open: "", expired: tag("expired", "Expired"), moot: tag("", "No longer needed") }[e.state];
}

function escalationRow(e) {
  return link("inbox", e.id, "item" + (e.state === "open" && !e.seen_at ? " unseen" : ""),
    element("span", "line", kindTag(e), stateTag(e), moment(e.created_at, "end")),
    element("span", "summary", visible(e.summary)), element("span", "request", visible(e.run_id)));
}

function briefOf(e) {
  const text = (content, className) => content && make("pre", className, { tabIndex: 0 }, visible(content));
  const open = e.state === "open";
  return [
    element("p", "line", kindTag(e), e.kind !== "approval" && e.error_class ? tag("", spaced(visible(e.error_class))) : "", stateTag(e), moment(e.created_at, "end muted")),
    heading(visible(e.summary)), open && element("p", "needs", visible(e.needs)),
    pairs(["Where to check", visible(e.check)], ["If nobody answers", open && visible(e.silence)],
      ["Deadline", open && e.deadline && moment(e.deadline), e.deadline && element("span", "muted", ` (${exactly(e.deadline)})`)]),
    ...section("Arguments", text(e.arguments && indented(e.arguments), "whole")),
    ...section("The call that undoes it", text(e.undo && `${e.undo.tool} ${indented(e.undo.arguments)}`, "whole")),
    ...section("The tool said", text(e.message)),
    ...section("What was tried", e.tried && element("ol", "", ...e.tried.map((line) => element("li", "", visible(line))))),
    ...section("Effects of the run when this arose", effectList(e.effects)),
  ];
}

function recordOf(e) {
  const after = (stamp) => stamp && `${span(Math.max(new Date(stamp) - new Date(e.failed_at ?? e.created_at), 0))} after it arose`;
  // Once the step has gone on, the record is out of date.
  const record = e.state === "open" ? e.record : {};
  return section("Details", element("div", "details", pairs(
    ["Run", e.run_id && link("runs", e.run_id, "", visible(e.run_id))], ["Step", e.step !== e.tool && visible(e.step)], ["Tool", element("code", "", visible(e.tool))],
    ["Cause lies in", spaced(record.location ?? "")], ["The action", EFFECTS[record.effect]], ["Another try", RETRIES[record.retry]],
    ["Route", visible(e.routes.join(", ")) || "none: nobody is notified"], ["Notified", after(e.notified_at)], ["First seen", after(e.seen_at)], ["Id", element("code", "", e.id)])));
}

function outcomeOf(e) {
  const d = e.decision;
  const [tone, ...words] = d ? [d.choice, element("b", "", `${past(d.choice)} by ${visible(d.by)}`), ", ", moment(d.at), d.text && element("p", "", visible(d.text))]
    : e.state === "expired" ? ["expired", element("b", "", "Expired unanswered"), ", ", moment(e.deadline)]
      : ["", element("b", "", "No longer needed."), " The step recovered, or its effect was settled."];
  const leftInDoubt = e.kind === "unknown_effect" && d?.choice === "stop";
  return element("div", "notice outcome low " + tone, ...words,
    leftInDoubt ? element("p", "", "Stopping left the write in doubt: it may have taken effect, and was not undone.") : "");
}

function decisionForm(e, decide) {
  const [asks, inDoubt] = [e.kind === "question", e.kind === "unknown_effect"];
  const text = make("textarea", "", { name: "text", rows: asks ? 3 : 1, oninput: () => text.setCustomValidity("") });
  const result = make("textarea", "", { name: "result", rows: 1, spellcheck: false, autocapitalize: "off" });
  const choose = async (choice) => {
    if (choice === "answer" && !text.value.trim()) {
      text.setCustomValidity("Type an answer first.");
      return text.reportValidity();
    }
    for (const control of buttons) control.disabled = true;
    await decide({ choice, text: text.value, result: result.value.trim() });
    for (const control of buttons) control.disabled = false;
  };
  // Whether a write happened is a fact to look up, so neither answer is suggested.
  const suggested = !inDoubt && !e.decision && e.choices[0];
  const label = (choice) => (e.kind === "cleanup" ? CLEANUP_CHOICES[choice] : CHOICES[choice]?.[0] ?? choice);
  const buttons = e.choices.map((choice) => (choice === "stop" ? stopButton(() => choose(choice))
    : decisiveButton(choice, choice === suggested ? "primary" : "", label(choice), () => choose(choice))));
  return element("div", "decide", element("label", "", asks ? "Your answer" : "A note for the record (optional)", text),
    inDoubt ? element("label", "", "If it happened: the result that the agent gets, as JSON (optional)", result) : "",
    element("div", "line", ...buttons),
    inDoubt ? element("p", "muted small", "Stopping leaves this write in doubt: it may have taken effect, and is not undone.") : "");
}

// The form is drawn apart from the rest, so that nothing typed into it is lost to a poll.
function escalationPane(id) {
  const [brief, action, record] = [element("div"), element("div"), element("div")];
  const refusal = make("p", "notice bad refusal", { role: "alert", hidden: true });
  const status = make("div", "", { role: "status", tabIndex: -1 }, refusal, action);
  const path = pathOf("escalations", id);
  let shown;
  const show = (e) => {
    // A poll that set out before a decision may return after it.
    if (e?.state === "open" && shown && shown.state !== "open") return;
    shown = e;
    // An approved clean-up stays open, with other choices.
    const stage = [e?.state, e?.decision?.choice];
    draw(brief, stage, () => (e ? briefOf(e) : [missing("escalation")]));
    draw(action, stage, () => [e && (e.state === "open" ? decisionForm(e, decide) : outcomeOf(e))]);
    draw(record, [e], () => (e ? recordOf(e) : []));
  };
  const decide = async (decision) => {
    try {
      show(await call("POST", path + "/decision", decision));
      refusal.hidden = true;
    } catch (error) {
      refusal.textContent = error.status >= 400 && error.status < 500 ? "Not recorded: " + visible(error.message) + "." : "The server did not confirm this. If the choices are still shown once it is back, choose again.";
      refusal.hidden = false;
    }
    status.focus();
    refresh();
  };
  return {
    nodes: [link("inbox", "", "back", "← Inbox"), brief, status, record],
    // A tab that nobody is looking at is not a first view.
    load: async () => show(await (document.hidden || shown?.seen_at ? lookUp("GET", path) : lookUp("POST", path + "/view"))),
  };
}

function inboxView() {
  let [state, limit, pane, chosen] = ["open", PAGE_LENGTH];
  const items = element("div", "items");
  const more = make("p", "line foot", { hidden: true }, button("", "Show more", () => { limit = Math.min(2 * limit, MOST_LISTED); refresh(); }));
  const filter = choices(["Waiting", "All"], (i) => { state = i ? "all" : "open"; refresh(); });
  const detail = element("section", "card brief");
  const node = element("div", "inbox", element("section", "card list", element("div", "line", heading("Inbox"), filter), items, more), detail);
  const mark = () => { for (const [id, row] of items.rows ?? []) row.ariaCurrent = id === chosen ? "true" : null; };
  return {
    node,
    choose(id) {
      [chosen, pane] = [id, id ? escalationPane(id) : undefined];
      node.classList.toggle("chosen", Boolean(id));
      detail.replaceChildren(...(pane ? pane.nodes : [empty("Choose an entry", "It shows what is stuck, what was tried and what is needed. ",
        element("p", "small", "The keys j and k move down and up the list."))]));
      mark();
    },
    async load(waiting) {
      await pane?.load();
      const list = state === "open" && limit === PAGE_LENGTH ? await waiting : (await call("GET", `escalations?state=${state}&limit=${limit}`)).escalations;
      drawList(items, list, (e) => e.id, escalationRow, empty("Nothing is waiting", "Approvals, questions and unknown effects appear here as they arise."));
      more.hidden = list.length < limit || limit === MOST_LISTED;
      mark();
    },
  };
}
