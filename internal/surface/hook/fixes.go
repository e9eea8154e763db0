package hook

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/advice"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/index"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Fixes knows what has worked in the sessions on this machine. It has an index of its own, since the user's may be under another contract.
type Fixes struct {
	// Folder is where it keeps its files, and Version is Setback's.
	Folder, Version string
}

const (
	// fixesLast is how long a session goes by one audit, and auditWait how long it waits for it. The next takes up what is left.
	fixesLast = 10 * time.Minute
	auditWait = 10 * time.Second
)

// sentences has the advice on each problem, by project. That of the project "" holds for the others.
type sentences map[string]map[string]string

// advice returns the fix for a call's failure, or "". No fault is worth troubling the agent with.
func (f *Fixes) advice(ctx context.Context, failed *call.Call, project string, sessionBegan time.Time) string {
	if f == nil || !failed.Failed() {
		return ""
	}
	why := audit.CauseOf(failed, project)
	if why.IsRoutine() {
		return ""
	}
	known := f.load(ctx, sessionBegan)
	if own, found := known[project][why.ID]; found {
		return own
	}
	return known[""][why.ID]
}

func (f *Fixes) load(ctx context.Context, sessionBegan time.Time) (known sentences) {
	path := filepath.Join(f.Folder, "fixes.json")
	var saved struct {
		At    time.Time
		Known sentences
	}
	if text, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(text, &saved)
	}
	if saved.At.After(sessionBegan) && time.Since(saved.At).Abs() < fixesLast {
		return saved.Known
	}
	saved.At = time.Now()
	if learned, err := f.learn(ctx); err == nil {
		saved.Known = learned
	}
	// A reader that meets half a file only audits again.
	text, _ := json.Marshal(saved)
	_ = os.WriteFile(path, text, 0o600)
	return saved.Known
}

func (f *Fixes) learn(ctx context.Context) (sentences, error) {
	ctx, cancel := context.WithTimeout(ctx, auditWait)
	defer cancel()
	env, err := discover.Here()
	if err != nil {
		return nil, err
	}
	rules, err := contract.Load(contract.Default)
	if err != nil {
		return nil, err
	}
	history, err := index.Open(ctx, filepath.Join(f.Folder, "fixes.db"))
	if err != nil {
		return nil, err
	}
	defer history.Close()
	agents := discover.Find(ctx, env)
	runs, err := history.Audit(ctx, index.Request{
		Agents: func() []discover.Agent { return agents }, Contract: rules, Version: f.Version, Wanted: audit.Options{NoEffects: true},
	})
	if err != nil {
		return nil, err
	}
	set, err := measure.NewSet(runs, runs.Tally)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	return sentencesOf(set)
}

func sentencesOf(set *measure.Set) (sentences, error) {
	groups, err := set.ProblemsIn(func(project string) (string, bool) { return project, project != "" })
	if err != nil {
		return nil, err
	}
	whole, err := set.ProblemsIn(func(string) (string, bool) { return "", true })
	groups[""] = whole[""]
	known := sentences{}
	for project, problems := range groups {
		for _, p := range problems {
			if p.Fix == nil {
				continue
			}
			if known[project] == nil {
				known[project] = map[string]string{}
			}
			known[project][p.ID] = advice.Sentence(p)
		}
	}
	return known, err
}
