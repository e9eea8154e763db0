package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/offline/report"
)

// everyReport checks audit and compare in every format, and explain in both of its own.
func everyReport(t *testing.T, trace string, flags []string, check func(t *testing.T, args []string)) {
	t.Helper()
	commands := [][]string{{"explain", trace, "--format", "text"}, {"explain", trace, "--format", "json"}}
	for _, format := range report.Formats() {
		commands = append(commands, slices.Concat([]string{"audit", trace}, flags, []string{"--format", format}),
			slices.Concat([]string{"compare", trace, trace}, flags, []string{"--format", format}))
	}
	for _, args := range commands {
		t.Run(args[0]+"/"+args[len(args)-1], func(t *testing.T) { check(t, args) })
	}
}

// everywhere puts text into each part of a trace that a report may quote.
func everywhere(text string) []events {
	labelled := stubbornRun("id "+text, "tool "+text, "said "+text)
	labelled[0]["labels"], labelled[0]["gaps"] = object{"team": text, text: "x"}, []string{text}
	labelled[1]["time"], labelled[2]["id"] = text, text
	shell := func(line string) object {
		return call("bash", object{"command": line}, object{"status": "error", "exit_code": 2, "output": "error: unknown flag " + text})
	}
	write := call("create_ticket", object{"id": text}, succeeded)
	write["tool_effect"], write["target"] = "write", text
	return []events{
		labelled,
		run("shell", false, shell("deploy "+text), shell("deploy "+text), shell("deploy "+text+" --force"), write,
			object{"type": "message", "text": text},
			object{"type": "escalation", "step": text, "needs": text},
			object{"type": "final_answer", "text": text}),
		run("declared", false, call("lookup", object{text: 1}, failed("not found: "+text)),
			object{"type": "recovery_decision", "decision": text, "error_class": text, "reason": text},
			call("lookup", object{text: 2}, succeeded), call("poll", object{}, object{"status": text})),
		run("unfinished", false, call("lookup", object{}, failed("not found")), object{"type": "recovery_decision", "decision": text}),
		run("detour", true, call("read_file", object{"path": "a.txt"}, failed("timed out")),
			call("fetch "+text, object{"path": "a.txt"}, succeeded)),
	}
}

func TestSecretsAreMasked(t *testing.T) {
	// In lower case, since some words of a trace are folded to it.
	const random = "q7w8e9r0t1y2u3i4o5p6"
	for name, secret := range map[string]string{"token": "ghp_" + random, "url": "postgres://app:" + random + "@db/x", "setting": "API_KEY=" + random} {
		t.Run(name, func(t *testing.T) {
			inScratchFolder(t)
			everyReport(t, writeTrace(t, "t.jsonl", everywhere(secret)...), []string{"--by", "team"}, func(t *testing.T, args []string) {
				out := setback(t, 0, args...)
				mustLack(t, out, random)
				if args[0] != "compare" {
					mustContain(t, out, "secret:")
				}
			})
		})
	}
}

func TestControlCharactersAreDefused(t *testing.T) {
	inScratchFolder(t)
	trace := writeTrace(t, "t.jsonl", everywhere("a\x00b\x07c\x1b]0;d\x1b[31me\rf\u009bg\u202eh\u2028i")...)
	everyReport(t, trace, []string{"--by", "team"}, func(t *testing.T, args []string) {
		out := setback(t, 0, args...)
		if !utf8.ValidString(out) {
			t.Error("not UTF-8")
		}
		for _, r := range out {
			if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl) {
				mustLack(t, out, string(r))
				break
			}
		}
	})
}

func TestNoEligibleEpisodesIsNotMeasurable(t *testing.T) {
	inScratchFolder(t)
	code, falseFigure := regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`), regexp.MustCompile(`\bNaN\b|\bInf\b|\b0%`)
	want := map[string]string{
		"audit/text": "not measurable", "audit/markdown": "| Recovery rate | not measurable", "audit/html": "Verified recovery ratenot measurable",
		"audit/json": `"recovery_rate": null`, "explain/json": `"recovery_rate": null`, "compare/json": `"verdict": "not_measurable"`,
		"compare/text": "not measurable", "compare/markdown": "| Verified recovery rate | not measurable | not measurable |",
		"compare/html": "not measurable", "compare/csv": "recovery_rate,,,,,,not_measurable", "compare/junit": `<skipped message="not measurable">`,
	}
	everyReport(t, writeTrace(t, "t.jsonl", many(6, cleanRun)...), nil, func(t *testing.T, args []string) {
		out, format := setback(t, 0, args...), args[len(args)-1]
		if format == report.HTML {
			out = code.ReplaceAllString(out, "")
		}
		mustContain(t, out, want[args[0]+"/"+format])
		if found := falseFigure.FindString(out); found != "" {
			mustLack(t, out, found)
		}
	})
}

func TestSameInputGivesSameBytes(t *testing.T) {
	inScratchFolder(t)
	runs := mixedRuns()
	for i := range 12 {
		one := stubbornRun(fmt.Sprint("tie-", i), "find_"+strings.Repeat("x", i), "rejected")
		one[0]["labels"] = object{"team": fmt.Sprint(i % 5), "region": "north", "tier": "free", "model": "small"}
		runs = append(runs, one)
	}
	everyReport(t, writeTrace(t, "t.jsonl", runs...), []string{"--by", "team"}, func(t *testing.T, args []string) {
		first := setback(t, 0, args...)
		for range 3 {
			if setback(t, 0, args...) != first {
				t.Fatal("two runs differ")
			}
		}
	})
}
