package report_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/testing/need"
)

// patience only keeps a page that never loads from hanging the suite.
const patience = 3 * time.Minute

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	path := need.Program(t, "chromium", "chromium-browser", "google-chrome")
	// Chromium's sandbox refuses to run as root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// tab is an open report. Its test fails if the page logs anything, throws, or requests anything but itself.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openReport(t *testing.T, browser context.Context, args ...string) *tab {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	setback(t, 0, append(args, "--format", "html", "--output", file)...)
	address := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}).String()

	var (
		mutex    sync.Mutex
		observed []string
	)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != "data:," {
				observed = append(observed, "request "+e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			observed = append(observed, fmt.Sprintf("exception %+v", e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			observed = append(observed, fmt.Sprint("console ", e.Type))
		case *log.EventEntryAdded:
			observed = append(observed, "log "+e.Entry.Text)
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(func() {
		closeTab()
		cancel()
		mutex.Lock()
		defer mutex.Unlock()
		if want := []string{"request " + address}; !slices.Equal(observed, want) {
			t.Errorf("the page did %q, want only %q", observed, want)
		}
	})
	page := &tab{t, ctx}
	page.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(address), chromedp.WaitReady(chromedp.CSS("#list:not([aria-busy])")))
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p *tab, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *tab) search(text string) {
	p.t.Helper()
	p.do(chromedp.SendKeys(chromedp.CSS("[name=search]"), text))
}

func (p *tab) choose(filter, value string) {
	p.t.Helper()
	const script = `{ const s = document.querySelector("select[name=%s]"); s.value = %q; s.dispatchEvent(new Event("input", {bubbles: true})); s.value }`
	if evaluate[string](p, fmt.Sprintf(script, filter, value)) != value {
		p.t.Fatalf("the filter %s has no option %q", filter, value)
	}
}

func (p *tab) openFirstRun() {
	p.t.Helper()
	p.click(".run > summary")
	p.do(chromedp.WaitReady(chromedp.CSS(".run .body")))
}

// texts returns the text of the visible elements that match.
func (p *tab) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent)`, selector))
}

func (p *tab) shows(selector string, want ...string) {
	p.t.Helper()
	if got := p.texts(selector); !slices.Equal(got, want) {
		p.t.Errorf("%s (-want +got):\n%s", selector, cmp.Diff(want, got))
	}
}
