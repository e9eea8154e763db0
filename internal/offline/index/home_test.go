package index_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"context"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/index"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Context() context.Context
	Fatal(...any)
	Fatalf(string, ...any)
}

// home is a user's folder with sessions in it, and the way in which they are audited.
type home struct {
	tester
	dir, index string
	index.Request
	// found, if set, stands in for discovery.
	found []discover.Agent
}

func newHome(t tester, dir string) *home {
	h := &home{tester: t, dir: dir, index: filepath.Join(dir, "state", "index.db")}
	h.Version = "v1"
	h.use(contract.Default)
	return h
}

func (h *home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *home) use(name string) {
	var err error
	h.Contract, err = contract.Load(name)
	h.must(err)
}

// path also makes the folders on the way.
func (h *home) path(name string) string {
	path := filepath.Join(h.dir, name)
	h.must(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

func (h *home) write(name, text string) { h.must(os.WriteFile(h.path(name), []byte(text), 0o600)) }
func (h *home) remove(name string)      { h.must(os.Remove(h.path(name))) }

func claudePath(id string) string { return ".claude/projects/app/" + id + ".jsonl" }

func (h *home) session(id, calls string) { h.write(claudePath(id), claudeSession(id, calls, "")) }

func (h *home) discover() []discover.Agent {
	if h.found != nil {
		return h.found
	}
	return discover.Find(h.Context(), discover.Env{Home: h.dir, OS: "linux", Getenv: func(string) string { return "" }})
}

// outcome is all that a report is made of.
type outcome struct {
	Runs   []*audit.Run
	Tasks  []bool
	Tally  format.Tally
	Unread []measure.UnreadFile
	Tools  []string

	bytesRead, unfocused int
}

func (h *home) outcomeOf(set *measure.Set, err error) outcome {
	h.Helper()
	h.must(err)
	defer set.Close()
	o := outcome{Tally: set.Tally, Unread: set.NotUnderstood(), Tools: set.Tools()}
	h.must(set.Each(func(run *audit.Run) error {
		kept := *run
		kept.Failures, kept.Episodes = slices.Concat(run.Failures), slices.Concat(run.Episodes)
		kept.Uses = slices.Concat(run.Uses)
		o.Runs, o.Tasks = append(o.Runs, &kept), append(o.Tasks, set.IsTask(run))
		return nil
	}))
	return o
}

func (h *home) tryAudit() (outcome, error) {
	x, err := index.Open(h.Context(), h.index)
	if err != nil {
		return outcome{}, err
	}
	defer x.Close()
	var read atomic.Int64
	request := h.Request
	request.Agents = h.discover
	if request.Progress == nil {
		request.Progress = func(n int, _ int64) { read.Add(int64(n)) }
	}
	runs, err := x.Audit(h.Context(), request)
	if err != nil {
		return outcome{}, err
	}
	h.must(runs.Unsaved)
	o := h.outcomeOf(measure.NewSet(runs, runs.Tally))
	o.bytesRead, o.unfocused = int(read.Load()), runs.Unfocused
	return o, nil
}

func (h *home) audit() outcome {
	h.Helper()
	o, err := h.tryAudit()
	h.must(err)
	return o
}

func (h *home) auditWithoutIndex() outcome {
	input := format.Options{Discovered: true}
	for _, agent := range h.discover() {
		for _, family := range agent.Families {
			input.Paths = append(input.Paths, family.Paths...)
		}
	}
	return h.outcomeOf(measure.Collect(h.Context(), h.Contract, input, h.Wanted, nil))
}

func (h *home) same(want, got any) {
	h.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(outcome{})); diff != "" {
		h.Fatalf("(-want +got):\n%s", diff)
	}
}

// expect audits, and compares each run's id, calls and marks.
func (h *home) expect(want ...string) outcome {
	h.Helper()
	o := h.audit()
	var got []string
	for _, run := range o.Runs {
		line := run.ID + " " + callsOf(run)
		if run.Deleted {
			line += " deleted"
		}
		// The hash in brackets differs from build to build.
		judge, _, _ := strings.Cut(run.JudgedBy, " (")
		got = append(got, strings.TrimSpace(line+" "+judge))
	}
	slices.Sort(got)
	h.same(want, got)
	return o
}

// callsOf relies on every call's failing.
func callsOf(run *audit.Run) (calls string) {
	for _, f := range run.Failures {
		calls += f.EventID
	}
	return calls
}

// claudeSession has a failed call for each letter. Sessions that share a letter share that record.
func claudeSession(id, calls, fields string) (text string) {
	for _, c := range calls {
		head := fmt.Sprintf(`"sessionId":%q,"parentUuid":null,"cwd":"/src/app","timestamp":"2026-01-02T03:%02d:%02dZ",%s`, id, c/60%60, c%60, fields)
		text += fmt.Sprintf(`{"type":"assistant",%s"uuid":"%036d","message":{"model":"coder","usage":{"input_tokens":100},"content":[{"type":"tool_use","id":"%c","name":"Bash","input":{"command":"%s"}}]}}`+"\n",
			head, 2*c, c, []string{"make", "git push"}[c%2])
		text += fmt.Sprintf(`{"type":"user",%s"uuid":"%036d","message":{"content":[{"type":"tool_result","tool_use_id":"%c","is_error":true,"content":"Exit code 1\npermission denied"}]}}`+"\n", head, 2*c+1, c)
	}
	return text
}

// codexSession is like claudeSession. Its threads are the session's own, and then those that it was forked from.
func codexSession(threads []string, calls string) (text string) {
	add := func(kind, payload string, values ...any) {
		text += `{"timestamp":"2026-01-02T03:04:05Z","type":"` + kind + `","payload":{` + fmt.Sprintf(payload, values...) + "}}\n"
	}
	for i, id := range threads {
		if i+1 < len(threads) {
			add("session_meta", `"id":%q,"forked_from_id":%q`, id, threads[i+1])
		} else {
			add("session_meta", `"id":%q`, id)
		}
	}
	for _, c := range calls {
		add("event_msg", `"type":"task_started","turn_id":"%c"`, c)
		add("response_item", `"type":"function_call","name":"exec_command","call_id":"%c","arguments":"{\"cmd\":\"make\"}"`, c)
		add("response_item", `"type":"function_call_output","call_id":"%c","output":"Exit code: 1\nWall time: 1 seconds\nOutput:\npermission denied"`, c)
	}
	return text
}
