package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/setback-dev/setback/internal/live/store"
)

type point struct{ X, Y float64 }

// centre returns the middle of a control, once it takes a press.
func (p *tab) centre(selector string) point {
	p.Helper()
	p.ready(selector)
	return evaluate[point](p, `(({x, y, width, height}) => ({X: x + width / 2, Y: y + height / 2}))(document.querySelector(%q).getBoundingClientRect())`, selector)
}

// A gesture is the nth of a quick series, from 1.
type gesture func(p *tab, at point, nth int64)

func tap(p *tab, at point, _ int64) {
	must(chromedp.Call(p.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: at.X, Y: at.Y}}}))
	must(chromedp.Call(p.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}}))
}

func mouse(p *tab, kind input.DispatchMouseEventType, at point, nth int64) {
	must(chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at.X, Y: at.Y, Button: "left", ClickCount: nth}))
}

func click(p *tab, at point, nth int64) {
	mouse(p, "mousePressed", at, nth)
	mouse(p, "mouseReleased", at, nth)
}

func enter(p *tab, kind input.DispatchKeyEventType, repeat bool) {
	must(chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: &repeat}))
}

func holdEnter(p *tab, _ point, nth int64) { enter(p, "keyDown", nth > 1) }

func strikeEnter(p *tab, _ point, _ int64) {
	enter(p, "keyDown", false)
	enter(p, "keyUp", false)
}

// repeat goes on for longer than the page makes a new control wait. The first gesture must bring up the selector.
// The page's clock moves only between gestures, so that a busy machine does not turn them into separate presses.
func (g gesture) repeat(p *tab, at point, selector string) {
	p.Helper()
	evaluate[bool](p, `window.frozen = performance.now(), performance.now = () => frozen, true`)
	for nth := range int64(8) {
		g(p, at, nth+1)
		p.shows(selector, "")
		evaluate[float64](p, "frozen += 300")
		time.Sleep(50 * time.Millisecond)
	}
	evaluate[bool](p, `{ const ahead = frozen - Date.now(); performance.now = () => Date.now() + ahead; } true`)
}

func onAPhone(t *testing.T, s *site, b browser) *tab {
	page := b.open(t, s.linkFor("on-call"))
	page.shows("#who", "on-call")
	page.do(chromedp.EmulateViewport(375, 860, chromedp.EmulateMobile, chromedp.EmulateTouch))
	return page
}

func (s *site) raise(kind store.Kind) string {
	return must(s.db.Escalate(s.Context(), &store.Escalation{Kind: kind, Run: "run", Tool: "pay", Brief: store.Brief{
		Summary: "pay needs a decision.", Needs: "Decide.", Arguments: `{"amount":900}`,
	}}, &store.Journal{Run: store.Run{ID: "run", Status: store.Running}})).ID
}

func (s *site) decided(want int) {
	s.Helper()
	got := 0
	for _, e := range must(s.db.Escalations(s.Context(), store.Filter{})) {
		if e.State == store.Decided {
			got++
		}
	}
	if got != want {
		s.Fatalf("%d entries are decided, want %d", got, want)
	}
}

func repeatOnARow(g gesture, kind store.Kind, choice store.Choice) func(*testing.T, *site, browser) {
	return func(t *testing.T, s *site, b browser) {
		var id string
		for range 9 {
			id = s.raise(kind)
		}
		page, control := onAPhone(t, s, b), fmt.Sprintf("[name=%s]", choice)
		page.choose(id)
		at := page.centre(control)
		page.click(".back")
		page.holds(`document.elementFromPoint(%v, %v).closest(".item")`, at.X, at.Y)
		g.repeat(page, at, control)
		page.fits("held-" + string(choice))
		if page.centre(control) != at {
			t.Fatal("the control is not where the row was")
		}
		s.decided(0)
		g.repeat(page, at, ".outcome")
		s.decided(1)
	}
}

func repeatOnStop(g gesture) func(*testing.T, *site, browser) {
	return func(t *testing.T, s *site, b browser) {
		id, page := s.raise(store.KindUnknownEffect), onAPhone(t, s, b)
		for _, view := range []string{"runs/run", "inbox/" + id} {
			evaluate[string](page, "location.hash = %q", "#/"+view)
			page.shows("[name=stop]", "Stop the run")
			at := page.centre("[name=stop]")
			evaluate[bool](page, `document.querySelector("[name=stop]").focus(), true`)
			g.repeat(page, at, "[name=stop][data-armed]")
			if must(s.db.Run(t.Context(), "run")).StoppedBy != "" {
				t.Fatalf("the run was stopped from %s", view)
			}
			page.holds(`document.elementFromPoint(%v, %v).textContent === "Press again to stop"`, at.X, at.Y)
		}
		page.shows(".decide", "leaves this write in doubt")
		g(page, page.centre("[name=stop]"), 1)
		page.shows(".outcome", "left the write in doubt")
		page.fits("stopped-in-doubt")
	}
}

func shiftUnderTheFinger(t *testing.T, s *site, b browser) {
	id, page := s.raise(store.KindApproval), onAPhone(t, s, b)
	page.choose(id)
	at := page.centre("[name=approve]")
	// This is how a banner, or a line that wraps, moves the choices.
	evaluate[bool](page, `addEventListener("pointerdown", () => { document.querySelector("main").style.paddingTop = "8px"; }, {capture: true, once: true}), true`)
	mouse(page, "mousePressed", at, 1)
	page.ready("[name=approve]")
	mouse(page, "mouseReleased", at, 1)
	if !evaluate[bool](page, `document.querySelector("[name=approve]")?.disabled === false`) {
		t.Fatal("a press that began as the button moved was sent")
	}
	page.ready("[name=approve]")
	s.decided(0)
	tap(page, at, 1)
	page.shows(".outcome", "Approved")
}

// The first tap comes just after the list has changed, and so was aimed at the row that was there before.
func arrivalUnderTheFinger(t *testing.T, s *site, b browser) {
	s.raise(store.KindApproval)
	page := onAPhone(t, s, b)
	at := page.centre(".item")
	evaluate[bool](page, `new MutationObserver(() => {
		window.opened ??= document.elementFromPoint(%v, %v).dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
	}).observe(document.querySelector(".items"), {childList: true}), true`, at.X, at.Y)
	newest := s.raise(store.KindApproval)
	if page.holds("window.opened !== undefined"); evaluate[bool](page, "window.opened") {
		t.Fatal("a tap opened the row that had just slid under it")
	}
	time.Sleep(time.Second)
	tap(page, at, 1)
	page.shows(".brief dd", newest)
}

func TestNoDecisionIsTakenByAccident(t *testing.T) {
	b := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *site, browser){
		"taps on an approval":        repeatOnARow(tap, store.KindApproval, store.Approve),
		"taps on an unknown effect":  repeatOnARow(tap, store.KindUnknownEffect, store.NotDone),
		"clicks on a failure":        repeatOnARow(click, store.KindFailure, store.Retry),
		"taps on stop":               repeatOnStop(tap),
		"clicks on stop":             repeatOnStop(click),
		"Enter held on stop":         repeatOnStop(holdEnter),
		"Enter struck on stop":       repeatOnStop(strikeEnter),
		"a shift under the finger":   shiftUnderTheFinger,
		"a new row under the finger": arrivalUnderTheFinger,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startSite(t, siteOptions{}), b)
		})
	}
}
