package report

import (
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

type object = map[string]any

func sarifLevel(severity contract.Severity) string {
	switch severity {
	case contract.Critical, contract.High:
		return "error"
	case contract.Medium:
		return "warning"
	case contract.Low:
		return "note"
	default:
		return ""
	}
}

// In a SARIF message, brackets make links and braces make placeholders.
var sarifEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")
})

func sarifMessage(text string) object { return object{"text": sarifEscapes().Replace(text)} }

func sarifLocations(file string, line int) []object {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(file))}
	if filepath.IsAbs(file) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return []object{{"physicalLocation": object{"artifactLocation": object{"uri": uri.String()}, "region": object{"startLine": max(line, 1)}}}}
}

// GitHub code scanning refuses a file with more results than this.
const sarifResults = 25_000

// sarifRoom says how many findings of each severity fit, the gravest first.
func sarifRoom(findings *measure.Findings) map[contract.Severity]int {
	room := map[contract.Severity]int{}
	for severity, n := range findings.BySeverity {
		graver := findings.AtLeast(severity) - n
		room[severity] = min(n, sarifResults-graver)
	}
	return room
}

func auditSARIF(w *writer, r *Report) error {
	var rules []object
	for _, rule := range contract.Rules() {
		rules = append(rules, object{
			"id": rule.Name, "shortDescription": sarifMessage(capitalised(rule.Title)), "fullDescription": sarifMessage(rule.Matters),
			"help": sarifMessage(rule.Matters), "defaultConfiguration": object{"level": sarifLevel(rule.Severity)},
			"properties": object{"tags": []string{"reliability"}},
		})
	}
	notifications := blindSpotsOf(r).notifications()
	for _, problem := range shownNotes(r.Input.Errors) {
		notifications = append(notifications, object{"level": "error", "message": sarifMessage(problem.Message), "locations": sarifLocations(problem.Path, 1)})
	}
	notifications = append(notifications, drillNotifications(r.Drill)...)
	room := sarifRoom(&r.Summary.Findings)
	if extra := r.Summary.Findings.Total - sarifResults; extra > 0 {
		notifications = append(notifications, object{"level": "warning", "message": sarifMessage("Findings left out, none graver than those reported: " + count(extra) + ".")})
	}
	head := object{
		"tool":        object{"driver": object{"name": "Setback", "version": w.Version, "rules": rules}},
		"invocations": []object{{"executionSuccessful": !r.Partial(), "toolExecutionNotifications": notifications}},
	}
	if r.Drill != nil {
		head["properties"] = object{"drill": r.Drill}
	}
	w.printf("{\n  \"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\",\n  \"version\": \"2.1.0\",\n  \"runs\": [")
	err := w.streamJSON(head, "  ", "results", func(yield func(any) error) error {
		return r.Each(func(run *audit.Run) error {
			for i := range run.Findings {
				// GitHub ignores suppressions, so an accepted finding would open an alert.
				if f := &run.Findings[i]; !f.Baselined && room[f.Severity] > 0 {
					room[f.Severity]--
					if err := yield(sarifResult(run, f, r.Noise[f.Fingerprint])); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
	w.printf("  ]\n}\n")
	return err
}

func sarifResult(run *audit.Run, f *audit.Finding, isNoise bool) object {
	// Code scanning fails a pull request on a new error, so what the gate let pass is a note.
	level := choose(isNoise, "note", sarifLevel(f.Severity))
	return object{
		"ruleId": f.Rule, "ruleIndex": contract.RuleNamed(f.Rule).Precedence(), "level": level,
		"message":             sarifMessage(strings.Join(findingLines(run, f), "\n")),
		"locations":           sarifLocations(f.File, f.Line),
		"partialFingerprints": object{"setback/v1": f.Fingerprint},
		"properties":          object{"severity": f.Severity, "basis": f.Basis, "count": f.Count, "run": run.ID},
	}
}

func capitalised(title string) string { return strings.ToUpper(title[:1]) + title[1:] }

// findingLines is a finding as plain text.
func findingLines(run *audit.Run, f *audit.Finding) []string {
	return []string{
		capitalised(title(f)) + ". " + f.Why,
		"Case: " + joined(caseName(run), place(f.Cite), callName(f.Cite)),
		"Failed step: " + f.Step + when(f.Message != "", " → "+f.Message),
		"Observed recovery: " + observed(&f.Decision),
		"Expected recovery: " + decisions(f.Expected),
	}
}
