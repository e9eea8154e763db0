package report_test

import (
	"context"
	"testing"
)

// guardedRun is refused two repeats, and has its answer held back.
func guardedRun(id string) events {
	build := func(result object) object { return call("bash", object{"command": "sitegen build"}, result) }
	const refusal = "[setback] error_class: not_found; effect: not_occurred; retry: after_change; next: retry\nThis call was not sent."
	return run(id, false, build(object{"status": "error", "exit_code": 1, "output": "site.toml: No such file or directory"}),
		build(failed(refusal)), build(failed(refusal)), object{"type": "final_answer", "text": "The site is ready.", "held": true})
}

func TestReportsSayWhatSetbackPrevented(t *testing.T) {
	inScratchFolder(t)
	guarded, clean := writeTrace(t, "guarded.jsonl", guardedRun("one"), guardedRun("two")), writeTrace(t, "clean.jsonl", cleanRun("clean"))
	for _, format := range []string{"text", "markdown", "html"} {
		mustContain(t, setback(t, 0, "audit", guarded, "--format", format), "Setback prevented", "4 useless repeats, 2 unsupported answers")
		mustLack(t, setback(t, 0, "audit", clean, "--format", format), "useless repeat")
	}
	mustLack(t, setback(t, 0, "audit", clean)+setback(t, 0, "explain", clean), "prevented")
	mustContain(t, setback(t, 0, "explain", guarded), "Setback prevented", "useless repeat", "The site is ready.")
}

func checkPrevented(t *testing.T, browser context.Context) {
	page := openReport(t, browser, "audit", writeTrace(t, "t.jsonl", guardedRun("guarded")))
	page.openFirstRun()
	page.shows(".timeline .role", "failure", "prevented", "prevented", "prevented", "end")
	page.shows(".prevented-list dt", "Call 2, useless repeat", "Call 3, useless repeat", "Unsupported answer")
}
