package server

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/setback-dev/setback/internal/testing/need"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder")

type browser struct{ ctx context.Context }

func startBrowser(t *testing.T) browser {
	t.Helper()
	path := need.Program(t, "chromium", "chromium-browser", "google-chrome")
	// Chromium's sandbox refuses to run as root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return browser{ctx}
}

// tab is one person's window, with storage of its own. Its test fails if the page throws, breaks its policy, or asks another site for anything.
type tab struct {
	*testing.T
	ctx context.Context
}

func (b browser) open(t *testing.T, address string) *tab {
	t.Helper()
	origin, _, _ := strings.Cut(address, "/#")
	var faults syncBuffer
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin+"/") || strings.Contains(e.Request.URL, "setback_") {
				fmt.Fprintln(&faults, "request", e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			fmt.Fprintf(&faults, "exception %+v\n", e.ExceptionDetails.Exception)
		case *runtime.EventConsoleAPICalled:
			fmt.Fprintln(&faults, "console", e.Type)
		case *log.EventEntryAdded:
			if e.Entry.Source != "network" && e.Entry.Level != "verbose" {
				fmt.Fprintln(&faults, "log", e.Entry.Text)
			}
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	t.Cleanup(func() {
		closeTab()
		if cancel(); faults.String() != "" {
			t.Errorf("the page did:\n%s", &faults)
		}
	})
	page := &tab{t, ctx}
	page.do(chromedp.EmulateViewport(1280, 860), chromedp.Navigate(address))
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func evaluate[T any](p *tab, format string, args ...any) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	if err != nil {
		p.Fatalf("%s: %v", format, err)
	}
	return value
}

// holds waits until an expression is true.
func (p *tab) holds(format string, args ...any) {
	p.Helper()
	expression, held := fmt.Sprintf(format, args...), false
	defer func() {
		if !held {
			p.Log(evaluate[string](p, "document.body.innerText"))
		}
	}()
	eventually(p, expression, func() bool { return evaluate[bool](p, "Boolean(%s)", expression) })
	held = true
}

// shows waits until a visible element has the text.
func (p *tab) shows(selector, text string) {
	p.Helper()
	p.holds(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// ready waits until a control is shown and takes a press.
func (p *tab) ready(selector string) {
	p.Helper()
	p.shows(selector+":not([aria-disabled=true])", "")
}

func (p *tab) click(selector string) {
	p.Helper()
	p.ready(selector)
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// choose opens an escalation from the list.
func (p *tab) choose(id string) {
	p.Helper()
	p.holds(`(document.querySelector('.item[href$=%q]')?.click(), location.hash.endsWith(%[1]q))`, id)
	p.shows(".brief dd", id)
}

// fits checks that nothing sticks out at the side, and takes a picture if asked to.
func (p *tab) fits(name string) {
	p.Helper()
	if excess := evaluate[int](p, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); excess > 0 {
		p.Errorf("%s is %d pixels too wide", name, excess)
	}
	if *screenshots != "" {
		must(0, os.WriteFile(filepath.Join(*screenshots, name+".png"), must(chromedp.Run(p.ctx, chromedp.FullScreenshot(100))), 0o600))
	}
}
