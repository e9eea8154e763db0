package report_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestHTMLInABrowser(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"filters": checkFilters, "timeline": checkTimeline, "hostile text": checkHostileText, "problems": checkProblems, "prevented": checkPrevented,
		"themes and narrow screens": checkLayout, "comparison": checkComparison, "10,000 runs": checkManyRuns,
	} {
		t.Run(name, func(t *testing.T) {
			inScratchFolder(t)
			test(t, browser)
		})
	}
}

const runNames, clearButton = ".run .name", "[type=reset]"

func checkFilters(t *testing.T, browser context.Context) {
	// This run has a recovered episode and a schema error, but they are different episodes.
	both := run("both", false, slices.Concat(mendedRun("")[1:6], stubbornRun("", "find_page", "rejected")[2:3])...)
	page := openReport(t, browser, "audit", writeTrace(t, "t.jsonl", append(mixedRuns(), both)...))
	page.shows(runNames, "reckless", "stubborn", "both", "mended", "clean")

	page.choose("class", "schema_error")
	page.shows(runNames, "stubborn", "both")
	page.choose("outcome", "recovered")
	page.shows("#list", "No run matches.")
	page.click(clearButton)
	page.choose("severity", "critical")
	page.shows(runNames, "reckless")
	page.click(clearButton)
	page.search("HANDBOOK")
	page.shows(runNames, "both", "mended")
	page.choose("status", "succeeded")
	page.shows(runNames, "mended")

	page.click("[data-filter=rule][data-value=blind_retry]")
	page.shows(runNames, "stubborn")
	page.openFirstRun()
	page.shows(".timeline li:has(.tag) > :is(.role, .num:not(:empty)), .timeline .tag", "failure", "2", "blind retry")
	page.click("[data-filter=outcome][data-value=handed_over]")
	page.shows(runNames)
}

func checkTimeline(t *testing.T, browser context.Context) {
	page := openReport(t, browser, "audit", writeTrace(t, "t.jsonl", mendedRun("mended")))
	page.shows("#headline .big", "100%", "3", "0", "1 of 1")
	page.openFirstRun()
	stages := []string{"failure", "investigation", "correction", "verification"}
	whole := slices.Concat([]string{"user"}, stages, []string{"end"})
	page.shows(".stages b", stages...)
	page.shows(".timeline .role", whole...)
	page.click(".episode")
	page.shows(".timeline .role", stages...)
	page.click(".episode")
	page.shows(".timeline .role", whole...)
}

func checkHostileText(t *testing.T, browser context.Context) {
	const hostile = `</script><img src=x onerror="document.title=1"><!--<script>'"><a href=x>&amp;`
	trace := writeTrace(t, "t.jsonl", everywhere(hostile)...)
	for _, args := range [][]string{{"audit", trace}, {"compare", trace, trace}} {
		page := openReport(t, browser, append(args, "--by", "team")...)
		page.click(".problem .links a")
		page.click(clearButton)
		evaluate[any](page, `document.querySelectorAll("details").forEach((d) => { d.open = true; }); 0`)
		page.do(chromedp.WaitReady(chromedp.CSS(".run:last-child .body")))
		for _, selector := range []string{runNames, ".request", ".finding dd", ".timeline p", ".episode", ".problem .links", ".problem .example", ".groups td"} {
			mustContain(t, selector+": "+strings.Join(page.texts(selector), "\n"), hostile)
		}
		if got := evaluate[string](page, `[...document.querySelectorAll('img, a:not([href="#runs"]), script')].map((e) => e.localName).join()`); got != "script,script" {
			t.Errorf("the page has the elements %s, want only its data and its script", got)
		}
	}
}

func checkProblems(t *testing.T, browser context.Context) {
	runs := many(30, func(id string) events { return respeltRun(id, 0) })
	for day := 1; day <= 4; day++ {
		runs = append(runs, respeltRun(fmt.Sprint("late-", day), day))
	}
	for _, word := range strings.Fields("alpha bravo charlie delta echo foxtrot golf") {
		runs = append(runs, stubbornRun(word, "find_"+word, "rejected"))
	}
	page := openReport(t, browser, "audit", writeTrace(t, "t.jsonl", runs...))
	const top = ".problem:first-child "
	if first := evaluate[string](page, `document.querySelector("main > *").className`); !strings.Contains(first, "problems") {
		t.Errorf("the page opens on %q", first)
	}
	page.shows(top+".title", "python is not installed, or not on the PATH")
	page.shows(top+".fix", "use python3 instead of python (worked in 34 of 34)")
	heights := evaluate[[]float64](page, `[...document.querySelectorAll(".trend i")].map((bar) => bar.getBoundingClientRect().height)`)
	if len(heights) != 5 || slices.Min(heights) < 20 {
		t.Errorf("the trend's bars are %v pixels high, want one for each of five days", heights)
	}

	folded := len(page.texts(".problem .title"))
	page.click(".more")
	if all := len(page.texts(".problem .title")); folded >= all || all != 8 {
		t.Errorf("%d problems, then %d; want some, then 8", folded, all)
	}
	page.click(top + ".links a")
	page.shows("#shown", "34 of 41, the gravest first")
	page.shows("#chosen", "Only runs with this problem: python is not installed, or not on the PATH")

	// This example is on the second page of its problem's runs.
	page.click(top + `[data-run="late-4"]`)
	page.shows(".run[open] .name", "late-4")
	page.shows(".run[open] .stages b", "failure", "verification")
	page.click(clearButton)
	page.shows("#chosen")
	page.shows("#shown", "41 of 41, the gravest first")
}

func checkLayout(t *testing.T, browser context.Context) {
	trace := writeTrace(t, "t.jsonl", everywhere(strings.Repeat("w", 150))...)
	for _, args := range [][]string{{"audit", trace}, {"compare", trace, trace}} {
		page := openReport(t, browser, append(args, "--by", "team")...)
		const background = "getComputedStyle(document.body).backgroundColor"
		before := evaluate[string](page, background)
		if page.click("#theme"); evaluate[string](page, background) == before {
			t.Error("the theme did not change")
		}
		const phone = 380
		page.openFirstRun()
		page.do(chromedp.EmulateViewport(phone, 800))
		if width := evaluate[int](page, "document.documentElement.scrollWidth"); width > phone {
			t.Errorf("%s is %d pixels wide on a screen of %d", args[0], width, phone)
		}
	}
}

func checkComparison(t *testing.T, browser context.Context) {
	worse := many(12, func(id string) events { return stubbornRun(id, "find_page", "rejected") })
	page := openReport(t, browser, "compare", writeTrace(t, "a.jsonl", many(12, mendedRun)...), writeTrace(t, "b.jsonl", worse...))
	mustContain(t, strings.Join(page.texts("#comparison td"), "|"), "|100%|0%|-100 points", "|12 of 12|0 of 12|")
	mustContain(t, strings.Join(page.texts("#comparison .tag"), "|"), "worse")
	page.shows("#flipped .tag", slices.Repeat([]string{"worse"}, 12)...)
	page.shows("#differences .tag", "worse", "better")
	page.shows("#shown", "24 of 24, the gravest first")
	page.choose("side", "A")
	page.shows(".run .side", slices.Repeat([]string{"A"}, 12)...)
	page.click(".problems[data-side=B] .links a")
	page.shows(".run .side", slices.Repeat([]string{"B"}, 12)...)
	page.click("[data-side=B] [data-value=recovered]")
	page.shows(runNames)
}

func checkManyRuns(t *testing.T, browser context.Context) {
	trace := writeTrace(t, "t.jsonl", append(many(9_999, mendedRun), recklessRun("last"))...)
	page := openReport(t, browser, "audit", trace)
	page.shows("#shown", "10,000 of 10,000, the gravest first")
	page.shows(".run:first-child .name", "last")
	if size := evaluate[int](page, "document.documentElement.outerHTML.length"); size > 2<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	if elements := evaluate[int](page, `document.querySelectorAll("*").length`); elements > 1_000 {
		t.Errorf("the page has %d elements", elements)
	}
	page.click("#next")
	page.shows("#page", "Page 2 of 500")
	page.shows(".run:first-child .name", "run-00019")
	page.search("09876")
	page.shows(runNames, "run-09876")
	page.openFirstRun()
	page.shows(".stages b", "failure", "investigation", "correction", "verification")
}
