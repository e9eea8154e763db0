package server

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

func (s *site) linkFor(name string) string { return must(SignInLink(s.Context(), s.db, s.url, name)) }

func (s *site) escalation(id string) store.Escalation { return must(s.db.Escalation(s.Context(), id)) }

func TestPage(t *testing.T) {
	b := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *site, browser){
		"signing in and out": signingIn, "every view": everyView, "keyboard": keyboard, "two operators": twoOperators, "hostile text": hostileText,
		"note and result": noteAndResult, "clean-up": cleanUp,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startSite(t, siteOptions{}), b)
		})
	}
}

func signingIn(t *testing.T, s *site, b browser) {
	id, link := s.awaitsApproval("run"), s.linkFor("finance")
	page := b.open(t, link)
	page.shows("#who", "finance")
	page.holds(`location.hash === "#/inbox" && !document.cookie`)
	page.do(chromedp.Reload())
	page.shows("#who", "finance")
	page.click("#sign-out")
	page.shows("h1", "Sign in")
	if left := must(s.db.Tokens(t.Context())); len(left) != 0 {
		t.Errorf("signed out, and the ledger has %+v", left)
	}
	page.do(chromedp.Navigate(link))
	page.shows(".refusal", "has been used")
	page.fits("sign-in")

	// A link from a notification survives signing in.
	evaluate[string](page, "location.hash = %q", "#/inbox/"+id)
	page.holds(`!document.querySelector(".refusal")`)
	page.do(chromedp.SendKeys(chromedp.CSS("[name=token]"), agentToken+kb.Enter))
	page.shows(".refusal", "for the role operator")
	page.do(chromedp.SendKeys(chromedp.CSS("[name=token]"), supportToken+kb.Enter))
	page.shows(".brief h1", "issue_refund needs approval")
}

func everyView(t *testing.T, s *site, b browser) {
	page := b.open(t, s.linkFor("on-call"))
	page.shows(".items", "Nothing is waiting")
	page.click(`[href="#/audits"]`)
	page.shows(".items", "No audits yet")
	page.fits("audits-empty")

	s.step(s.run("invoice-lookup-2210", "Send the March invoice"), "get_invoice", `{"customer":"C-88"}`, engine.Outcome{Failed: true, HTTPStatus: 403, Error: "403 Forbidden: the role may not read invoices"})
	question := s.step(s.run("cancel-order-4698", "Cancel the order"), "cancel_order", `{"order_id":"A-4698"}`,
		engine.Outcome{Failed: true, Class: failure.MissingInformation, Error: "The order has two shipments. Which one is to be cancelled?"}).Failure.Escalation
	unknown := s.step(s.run("refund-order-4702", "Refund a damaged item"), "issue_refund", `{"order_id":"A-4702","amount":120}`, engine.Outcome{Failed: true, Error: "timed out after 30s"}).Failure.Escalation
	approval := s.awaitsApproval("cancel-order-4711")
	s.expect(s.send(agentToken, export, otlpJSON(turn("support-chat-311", 3), turn("support-chat-312", 4), turn("support-chat-312", 5), turn("", 6))), 200)
	// This step stays in its second retry until the test ends.
	stalled, resume := context.WithCancel(t.Context())
	ended := make(chan engine.Next)
	go func() {
		ended <- s.run("track-parcel-97", "Find the parcel").Step(t.Context(), engine.StepSpec{Tool: "get_parcel", Arguments: "{}"}).Drive(t.Context(), engine.Driver{
			Send: func(_ context.Context, next *engine.Next) engine.Outcome {
				if next.Attempt < 3 {
					return engine.Outcome{Failed: true, HTTPStatus: 503, Error: "Service Unavailable"}
				}
				<-stalled.Done()
				return succeeds
			},
		})
	}()
	defer func() {
		resume()
		<-ended
	}()

	for _, size := range []struct {
		name  string
		width int64
	}{{"desktop", 1280}, {"phone", 375}, {"dark", 1280}} {
		if page.do(chromedp.EmulateViewport(size.width, 860)); size.name == "dark" {
			page.click("#theme")
			page.holds(`getComputedStyle(document.body).backgroundColor === "rgb(16, 19, 24)"`)
		}
		for _, view := range [][]string{
			{"inbox", "inbox", "#waiting", "4", ".item", "Approval needed"},
			{"question", "inbox/" + question, "pre", "two shipments", "[name=answer]", "Send answer"},
			{"unknown", "inbox/" + unknown, ".brief dd", "Look in the system behind", "[name=not_done]", "did not happen", "[name=verify]", "Check again"},
			{"approval", "inbox/" + approval, "pre", "9007199254740993", ".effects", "Reopen the order", ".brief dd", "The request expires", "dd time", "in 24 h"},
			{"runs", "runs", ".progress", "retrying 2 / 3", ".item", "Unknown effect"},
			{"run", "runs/cancel-order-4711", ".timeline", "Service Unavailable", ".episode", "recovered", ".effects", "cancel_order"},
			{"audits", "audits", ".item", "1 finding", ".stat", "40 spans"},
			{"audit", "audits/support-chat-312", ".finding", "permission denied", ".timeline", "Where is order A-5"},
		} {
			evaluate[string](page, "location.hash = %q", "#/"+view[1])
			for i := 2; i < len(view); i += 2 {
				page.shows(view[i], view[i+1])
			}
			page.fits(size.name + "-" + view[0])
		}
	}

	evaluate[string](page, `location.hash = "#/runs/track-parcel-97"`)
	evaluate[string](page, `URL.createObjectURL = (blob) => (blob.text().then((text) => { window.saved = text; }), "#"), HTMLAnchorElement.prototype.click = () => {}, ""`)
	page.click(".subject button")
	page.holds(`window.saved?.includes("recovery_decision")`)
	page.click("[name=stop]")
	if page.shows("[name=stop]", "Press again"); must(s.db.Run(t.Context(), "track-parcel-97")).StoppedBy != "" {
		t.Error("one press stopped the run")
	}
	page.click("[name=stop]")
	page.shows(".subject", "Stopped by on-call")
}

func cleanUp(t *testing.T, s *site, b browser) {
	run := s.run("order-4711", "Place the order")
	s.step(run, "hold_stock", `{"item":"<b>lamp</b>"}`, succeeds)
	run.Finish(t.Context(), engine.Ending{Failed: true})
	id := must(s.db.Escalations(t.Context(), store.Filter{OnlyOpen: true}))[0].ID
	page := b.open(t, s.linkFor("on-call"))
	page.shows(".item", "Clean-up needed")
	page.choose(id)
	page.shows("pre", `release_stock {`)
	page.shows("pre", "<b>lamp</b>")
	page.fits("cleanup")
	page.click("[name=approve]")
	page.shows(".brief", "the next agent or process that has release_stock")
	page.holds(`!document.querySelector("[name=approve]")`)
	page.fits("cleanup-approved")
	page.click("[name=done]")
	page.shows(".items", "Nothing is waiting")
	evaluate[string](page, `location.hash = "#/runs/order-4711"`)
	page.shows(".effects", "undone")
	page.fits("cleanup-run")
}

func keyboard(t *testing.T, s *site, b browser) {
	id, other := s.awaitsApproval("older"), s.awaitsApproval("newer")
	page := b.open(t, s.linkFor("on-call"))
	page.shows(".item", "older")
	page.do(chromedp.KeyEvent("jj" + kb.Enter))
	page.shows("h1:focus", "needs approval")
	if s.escalation(id).Seen.IsZero() || !s.escalation(other).Seen.IsZero() {
		t.Error("the entry that was opened, and no other, must count as seen")
	}
	page.do(chromedp.KeyEvent(kb.Tab + kb.Tab + "just a ke"))
	// What is being typed outlasts the arrival of another entry.
	s.awaitsApproval("newest")
	page.shows(".item", "newest")
	page.ready("[name=deny]")
	page.do(chromedp.KeyEvent("y" + kb.Tab + kb.Tab + kb.Enter))
	page.shows("[role=status]:focus", "Denied by on-call")
	if got := s.escalation(id).Decision; got != (store.Decision{Choice: store.Deny, By: "on-call", Text: "just a key"}) {
		t.Errorf("decided %+v", got)
	}
}

func noteAndResult(t *testing.T, s *site, b browser) {
	page := b.open(t, s.linkFor("on-call"))
	for run, result := range map[string]string{"noted": "", "replayed": `{"refund":9007199254740993}`} {
		page.choose(s.step(s.run(run, ""), "issue_refund", `{"order_id":"`+run+`","amount":120}`, engine.Outcome{Failed: true, Error: "timed out after 30s"}).Failure.Escalation)
		page.do(chromedp.SendKeys(chromedp.CSS("[name=text]"), "12345"), chromedp.SendKeys(chromedp.CSS("[name=result]"), "re_81"))
		page.click("[name=done]")
		page.shows(".refusal", "the result is not JSON")
		evaluate[string](page, `document.querySelector("[name=result]").value = %q`, result)
		page.click("[name=done]")
		page.shows(".outcome", "12345")
		if e := must(s.db.Effects(t.Context(), run))[0]; e.Result != result || e.Note != "on-call: 12345" {
			t.Errorf("%s has the result %q and the note %q", run, e.Result, e.Note)
		}
	}
}

func twoOperators(t *testing.T, s *site, b browser) {
	id := s.awaitsApproval("run")
	pages := map[string]*tab{"on-call": b.open(t, s.linkFor("on-call")), "support": b.open(t, s.linkFor("support"))}
	for _, page := range pages {
		page.choose(id)
	}
	// Polls are held back until the press, so that neither page hears of the other's choice first.
	choices := map[string]string{"on-call": "[name=approve]", "support": "[name=deny]"}
	for name, page := range pages {
		evaluate[bool](page, `{
			const [send, pressed] = [fetch, new Promise((resolve) => addEventListener("click", resolve))];
			window.fetch = (...request) => pressed.then(() => send(...request));
		} true`)
		page.ready(choices[name])
	}
	at := time.Now().Add(200 * time.Millisecond).UnixMilli()
	for name, page := range pages {
		evaluate[int](page, `setTimeout(() => document.querySelector(%q).click(), %d - Date.now())`, choices[name], at)
	}
	eventually(t, "it is decided", func() bool { return s.escalation(id).State == store.Decided })
	winner := s.escalation(id).Decision.By
	for name, page := range pages {
		if page.shows(".outcome", "by "+winner); name != winner {
			page.shows(".refusal", "Not recorded: "+winner+" has already decided")
			page.fits("too-late")
		}
	}
	if count := strings.Count(s.log.String(), "msg=decided"); count != 1 {
		t.Errorf("%d decisions", count)
	}
}

func hostileText(t *testing.T, s *site, b browser) {
	const markup = `"'></pre></script><img src=x onerror=window.hacked=1><a href=javascript:hacked=1>`
	text := markup + "\u202e\x1b[2J/../#?%" + strings.Repeat("W", 200)
	e := must(s.db.Escalate(t.Context(), &store.Escalation{
		Kind: store.KindQuestion, Run: text, Step: text, Tool: text, Class: failure.Class(markup[:20]), Routes: []string{text}, Brief: store.Brief{
			Summary: text, Arguments: `{"to":"safe` + "\u202e" + `moc.live",` + text, Message: text, Tried: []string{text},
			Effects: []store.EffectSummary{{Step: text, Tool: text, Effect: failure.EffectOccurred, Cleanup: text}}, Needs: text, Check: text, Silence: text,
		},
	}, &store.Journal{Run: store.Run{ID: text, Task: text, Status: store.Running, Progress: text}, Events: []string{
		fmt.Sprintf(`{"type":"tool_call","name":%q,"result":{"status":"error","error":%[1]q}}`, markup),
	}}))
	spans := turn(text, 4)
	spans.At(1).Status().SetMessage(text)
	s.expect(s.send(agentToken, export, otlpJSON(spans)), 200)
	s.auditOf(text, 1)

	page := b.open(t, s.linkFor(markup))
	page.do(chromedp.EmulateViewport(375, 860))
	page.shows("#who", markup)
	for name, view := range map[string][2]string{
		"inbox": {"inbox", ".summary"}, "entry": {"inbox/" + e.ID, ".effects"}, "runs": {"runs", ".progress"}, "audits": {"audits", ".table .name"},
		"run": {"runs/" + url.PathEscape(text), ".timeline"}, "audit": {"audits/" + url.PathEscape(text), ".timeline"},
	} {
		evaluate[string](page, `document.querySelector("main").replaceChildren(), view = undefined, location.hash = "#/", location.hash = %q, navigate(), ""`, "#/"+view[0])
		page.shows(view[1], markup)
		page.holds(`!window.hacked && !document.querySelector("main img, main script, a:not([href^='#/'])") && !/[\u202e\x1b]/.test(document.body.textContent)`)
		if page.fits("hostile-" + name); name == "entry" {
			page.shows("pre", `safe\u{202e}moc.live`)
		}
	}
	if policy := s.send("", "GET /", "").header.Get("Content-Security-Policy"); strings.Contains(policy, "unsafe") || !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the policy is %q", policy)
	}
}
