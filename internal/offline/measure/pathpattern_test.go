package measure

import (
	"fmt"
	"testing"

	"github.com/setback-dev/setback/internal/offline/audit"
)

func TestPathPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, path, task, model string }{
		{"{model}/{task}/trial-*.json", "/runs/large/refund/trial-2.json", "refund", "large"},
		{"{model}/{task}/trial-*.json", `C:\runs\large\refund\trial-2.json`, "refund", "large"},
		{`.\{model}\{Task}.json`, "large/a.b.json", "a.b", "large"},
		{"{task}__{model}.json", "runs/django__django-7__large.json", "django__django-7", "large"},
		{"runs/{task}/**/*.json", "runs/refund/agent/logs/1.json", "refund", ""},
		{"runs/{task}/**/*.json", "runs/refund/1.json", "refund", ""},
		{"(a)+/{task}.json", "(a)+/é.json", "é", ""},
		{"runs/{task}.json", "reruns/refund.json", "", ""},
		{"{task}/*.json", "refund/1.jsonl", "", ""},
	} {
		p, err := ParsePathPattern(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		run := &audit.Run{Source: c.path}
		p.apply(run)
		same(t, c.pattern+" on "+c.path, []string{run.Task, run.Labels["model"]}, []string{c.task, c.model})
	}
}

func TestBadPathPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"{task": "braces must hold a name", "task}": "braces", "{}/x": "braces", "{a/b}": "braces", "{{task}}": "braces",
		"{task}/{TASK}": "{TASK} twice", "runs/*.json": "names nothing",
	} {
		_, err := ParsePathPattern(pattern)
		mentions(t, fmt.Sprint(err), want)
	}
}
