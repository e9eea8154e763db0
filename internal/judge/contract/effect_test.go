package contract

import (
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

const notOccurred, unknown = failure.EffectNotOccurred, failure.EffectUnknown

func TestOnlyEvidenceShowsThatAWriteDidNotHappen(t *testing.T) {
	c, limited := load(t, Default), failure.RateLimited
	for name, tc := range map[string]struct {
		Evidence
		reported, proven failure.Effect
		ending           Ending
	}{
		"words":                      {Evidence{Class: limited, ClassBasis: Inferred}, notOccurred, unknown, Answered},
		"words that tell of work":    {Evidence{Class: limited, ClassBasis: Inferred, SoundsDone: true}, unknown, unknown, Answered},
		"words of a dead server":     {Evidence{Class: failure.TransientInfrastructure, SoundsUnsent: true}, notOccurred, unknown, MayBeRunning},
		"a declared refusal":         {Evidence{Class: limited, ClassBasis: Declared}, notOccurred, notOccurred, Refused},
		"a declared timeout":         {Evidence{Class: failure.Timeout, ClassBasis: Declared}, unknown, unknown, MayBeRunning},
		"a stated effect":            {Evidence{Class: failure.Unknown, Status: 500, Stated: notOccurred}, notOccurred, notOccurred, Refused},
		"a rule, but no answer":      {Evidence{Class: limited, Fate: Unanswered, Stated: notOccurred}, unknown, unknown, MayBeRunning},
		"a 429":                      {Evidence{Class: limited, Status: 429}, notOccurred, notOccurred, Refused},
		"a 408":                      {Evidence{Class: failure.Timeout, Status: 408}, unknown, unknown, MayBeRunning},
		"a 500, whatever its class":  {Evidence{Class: limited, ClassBasis: Declared, Status: 500}, unknown, unknown, Answered},
		"a 504":                      {Evidence{Class: limited, Status: 504}, unknown, unknown, MayBeRunning},
		"a 429 after a redirect":     {Evidence{Class: limited, Status: 429, Fate: Accepted}, unknown, unknown, Answered},
		"no connection":              {Evidence{Class: failure.TransientInfrastructure, Fate: Unsent}, notOccurred, notOccurred, Refused},
		"rejected arguments":         {Evidence{Class: failure.Unknown, Fate: Rejected}, notOccurred, notOccurred, Refused},
		"a function's 429":           {Evidence{Class: limited, Status: 429, ByFunction: true}, notOccurred, notOccurred, Refused},
		"the same, with a check":     {Evidence{Class: limited, Status: 429, ByFunction: true, HasCheck: true}, unknown, unknown, Refused},
		"its word, with a check":     {Evidence{Class: limited, Stated: notOccurred, ByFunction: true, HasCheck: true, CanCheck: true}, unknown, unknown, Refused},
		"its word, and no way to":    {Evidence{Class: limited, Stated: notOccurred, ByFunction: true, HasCheck: true}, notOccurred, notOccurred, Refused},
		"a function never called":    {Evidence{Class: failure.Cancelled, Fate: Skipped, ByFunction: true, HasCheck: true, CanCheck: true}, notOccurred, notOccurred, Refused},
		"a function's strange error": {Evidence{Class: failure.Unknown, ByFunction: true}, unknown, unknown, MayBeRunning},
	} {
		tc.Tool = trace.Write
		if f := c.EffectOf(tc.Evidence); f.Effect != tc.reported || f.Proven() != tc.proven || f.Ending != tc.ending {
			t.Errorf("%s: got %+v, which proves %s", name, f, f.Proven())
		}
	}
}

func TestNoClassThatWasGuessedLicensesAResend(t *testing.T) {
	c := load(t, Default)
	for _, class := range failure.Classes() {
		for _, tool := range []trace.ToolEffect{"", trace.Write, trace.Irreversible} {
			if f := c.EffectOf(Evidence{Tool: tool, Class: class, ClassBasis: Inferred, SoundsUnsent: true}); f.Proven() != unknown {
				t.Errorf("%s of a %q tool: %+v", class, tool, f)
			}
		}
	}
}

func TestACheckRulesOutOnlyAWriteThatHasEnded(t *testing.T) {
	const both, settles = `, not_occurred_when: result.state == "none"`, ", settle_after: 5s"
	for _, tc := range []struct {
		terms, state string
		Doubt
		want  failure.Effect
		early time.Duration
	}{
		{both, "paid", Doubt{Adrift: true}, failure.EffectOccurred, 0},
		{both, "none", Doubt{Quiet: time.Hour}, unknown, 0},
		{both, "none", Doubt{Ending: Answered}, notOccurred, 0},
		{both, "held", Doubt{Ending: Refused}, unknown, 0},
		{"", "none", Doubt{Ending: Answered}, unknown, 0},
		{"", "none", Doubt{Ending: Refused}, notOccurred, 0},
		{both + settles, "none", Doubt{Ending: Refused, Quiet: time.Second}, unknown, 4 * time.Second},
		{both + settles, "none", Doubt{Quiet: time.Minute}, notOccurred, 0},
		{both + settles, "none", Doubt{Quiet: time.Minute, Adrift: true}, unknown, 0},
	} {
		verify := parse(t, `tools: [{match: pay, verify: {tool: look, occurred_when: result.state == "paid"`+tc.terms+`}}]`).Enforced("pay").Verify
		got := verify.Conclude(cond.Variables{Result: map[string]any{"state": tc.state}}, tc.Doubt)
		if explained := got.Why != "" || got.TooEarly > 0; got.Effect != tc.want || got.TooEarly != tc.early || explained != (tc.want == unknown) {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

func TestAVoucherIsARuleThatMatchesItsError(t *testing.T) {
	for _, words := range []string{"slow down", `it's "busy": {try} again # later \`, "überlastet\t…", strings.Repeat("é", 300)} {
		c := parse(t, "classify: ["+Voucher("pay", failure.RateLimited, "error", words)+"]")
		for text, want := range map[string]bool{"Error: " + words: true, "another error": false} {
			ruling, matched := c.Classify(Subject{Name: "pay"}, func() cond.Variables { return cond.Variables{Result: map[string]any{"error": text}} })
			if matched != want || (matched && ruling != Classification{failure.RateLimited, notOccurred}) {
				t.Errorf("%q on %q: %+v, %t", words, text, ruling, matched)
			}
		}
	}
}
