package index_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// session is one file. threads is set for Codex, and fields for a subagent of Claude Code.
type session struct {
	id, path, fields string
	threads          []string
	calls            []rune
}

// world changes a home as agents do.
type world struct {
	*home
	packer   *zstd.Encoder
	sessions []*session
	made     int
	// seen has every call that an audit has had before it.
	seen map[rune]bool
}

func (w *world) save(s *session) {
	text := claudeSession(s.id, string(s.calls), s.fields)
	if s.threads != nil {
		text = codexSession(s.threads, string(s.calls))
	}
	if strings.HasSuffix(s.path, ".zst") {
		text = string(w.packer.EncodeAll([]byte(text), nil))
	}
	w.write(s.path, text)
}

func (w *world) grow(t *rapid.T, s *session, least int) {
	for range rapid.IntRange(least, 4).Draw(t, "calls") {
		w.made++
		s.calls = append(s.calls, '一'+rune(w.made))
	}
	w.save(s)
}

// start makes a session that opens with some calls of others. Its id may sort anywhere.
func (w *world) start(t *rapid.T, codex bool, ancestors []string, calls []rune) *session {
	w.made++
	s := &session{id: fmt.Sprintf("%08d-0000-4000-8000-%012d", rapid.IntRange(0, 9).Draw(t, "rank"), w.made), calls: slices.Clone(calls)}
	s.path = claudePath(s.id)
	if codex {
		s.path, s.threads = ".codex/sessions/rollout-"+s.id+".jsonl", slices.Concat([]string{s.id}, ancestors)
	}
	w.sessions = append(w.sessions, s)
	return s
}

func (w *world) pick(t *rapid.T) *session {
	if len(w.sessions) == 0 {
		t.Skip()
	}
	return w.sessions[rapid.IntRange(0, len(w.sessions)-1).Draw(t, "session")]
}

func (w *world) move(s *session, path string) {
	w.remove(s.path)
	s.path = path
	w.save(s)
}

func (w *world) changes() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"add":  func(t *rapid.T) { w.grow(t, w.start(t, rapid.Bool().Draw(t, "codex"), nil, nil), 1) },
		"grow": func(t *rapid.T) { w.grow(t, w.pick(t), 1) },
		"fork or resume": func(t *rapid.T) {
			from := w.pick(t)
			w.grow(t, w.start(t, from.threads != nil, from.threads, from.calls[:rapid.IntRange(1, len(from.calls)).Draw(t, "kept")]), 0)
		},
		"subagent": func(t *rapid.T) {
			parent := w.pick(t)
			if parent.threads != nil {
				t.Skip()
			}
			s := w.start(t, false, nil, parent.calls[:rapid.IntRange(0, len(parent.calls)).Draw(t, "kept")])
			// The folder decides its family, which need not be its parent's.
			s.path = claudePath(rapid.SampledFrom([]string{parent.id, s.id}).Draw(t, "folder") + "/subagents/agent-" + s.id)
			s.id, s.fields = parent.id, fmt.Sprintf(`"isSidechain":true,"agentId":"%d",`, w.made)
			w.grow(t, s, 1)
		},
		"back up": func(t *rapid.T) {
			s := w.pick(t)
			backup := *s
			w.made++
			backup.path = fmt.Sprintf("%s/copy%d.jsonl", path.Dir(s.path), w.made)
			w.save(&backup)
		},
		"move": func(t *rapid.T) {
			s := w.pick(t)
			w.move(s, strings.NewReplacer("/sessions/", "/archived_sessions/", "/app/", "/site/").Replace(s.path))
		},
		"compress": func(t *rapid.T) {
			s := w.pick(t)
			w.move(s, strings.TrimSuffix(s.path, ".zst")+".zst")
		},
		"switch": func(t *rapid.T) {
			w.use(rapid.SampledFrom([]string{contract.Default, contract.Strict}).Draw(t, "contract"))
			w.Wanted = rapid.SampledFrom([]audit.Options{{}, {NoEffects: true}, {Detail: true}, {Focus: "make"}}).Draw(t, "wanted")
		},
	}
}

func eachWorld(t *testing.T, check func(*rapid.T, *world)) {
	t.Helper()
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		w := &world{home: newHome(t, root), packer: packer, seen: map[rune]bool{}}
		w.must(os.RemoveAll(root))
		check(t, w)
	})
}

func TestTheIndexChangesNoResult(t *testing.T) {
	eachWorld(t, func(t *rapid.T, w *world) {
		actions := w.changes()
		actions["audit"] = func(*rapid.T) { w.same(w.auditWithoutIndex(), w.audit()) }
		t.Repeat(actions)
		actions["audit"](t)
	})
}

func TestEveryCallThatWasSeenCountsOnceWhateverIsDeleted(t *testing.T) {
	eachWorld(t, func(t *rapid.T, w *world) {
		actions := w.changes()
		// A focus leaves calls out.
		delete(actions, "switch")
		actions["delete"] = func(t *rapid.T) {
			s := w.pick(t)
			w.remove(s.path)
			w.sessions = slices.DeleteFunc(w.sessions, func(other *session) bool { return other == s })
		}
		actions["audit"] = func(*rapid.T) {
			for _, run := range w.auditWithoutIndex().Runs {
				for _, call := range callsOf(run) {
					w.seen[call] = true
				}
			}
			o := w.audit()
			var counted []rune
			for _, run := range o.Runs {
				counted = append(counted, []rune(callsOf(run))...)
			}
			slices.Sort(counted)
			w.same(slices.Sorted(maps.Keys(w.seen)), counted)
			w.same([]format.Note{}, o.Tally.Warnings)
		}
		actions["delete more"], actions["audit more"] = actions["delete"], actions["audit"]
		t.Repeat(actions)
		actions["audit"](t)
	})
}

// A fixed seed makes every run try the same cases; -rapid.seed and -rapid.checks choose others.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
