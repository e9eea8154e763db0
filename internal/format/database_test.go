package format_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/discover"
)

// openCode is a running OpenCode, whose sessions each tell the story of the sample export.
type openCode struct {
	testing.TB
	db         *sql.DB
	home, path string
	story      jsontree.Value
}

func startOpenCode(t testing.TB) *openCode {
	const data = ".local/share/opencode/"
	o := &openCode{TB: t, home: saveAll(t, map[string]string{data + "auth.json": "{}"}), story: jsontree.Parse(string(fixtureBytes(t, "opencode/export.json")))}
	o.path = filepath.Join(o.home, data, "opencode.db")
	o.reopen()
	o.exec(`PRAGMA journal_mode = WAL;
		CREATE TABLE session (id text PRIMARY KEY, parent_id text, directory text, title text, time_updated integer);
		CREATE TABLE message (id text PRIMARY KEY, session_id text, time_created integer, time_updated integer, data text);
		CREATE TABLE part (id text PRIMARY KEY, message_id text, time_updated integer, data text);
		CREATE INDEX by_parent ON session (parent_id);
		CREATE INDEX by_session ON message (session_id, time_created, id);
		CREATE INDEX by_message ON part (message_id, id)`)
	return o
}

func (o *openCode) check(err error) {
	o.Helper()
	if err != nil {
		o.Error(err)
	}
}

func (o *openCode) reopen() {
	db, err := sql.Open("sqlite", o.path+"?_pragma=synchronous(off)&_pragma=busy_timeout(5000)")
	o.check(err)
	db.SetMaxOpenConns(1)
	o.db = db
	o.Cleanup(func() { _ = db.Close() })
}

func (o *openCode) exec(query string, arguments ...any) {
	o.Helper()
	_, err := o.db.ExecContext(o.Context(), query, arguments...)
	o.check(err)
}

// add stores the messages last first, so that only their times give their order.
func (o *openCode) add(id, parent string) {
	o.exec("BEGIN")
	o.exec("INSERT INTO session VALUES (?1, nullif(?2, ''), '/srv/' || ?1, 'Sales', 1)", id, parent)
	for i, m := range slices.Backward(slices.Collect(o.story.Get("messages").Items())) {
		message := fmt.Sprint(id, "-", i)
		o.exec("INSERT INTO message VALUES (?, ?, ?, 1, ?)", message, id, i, m.Get("info").JSON())
		for j, part := range slices.Backward(slices.Collect(m.Get("parts").Items())) {
			o.exec("INSERT INTO part VALUES (?, ?, 1, ?)", fmt.Sprint(message, "-", j), message, part.JSON())
		}
	}
	o.exec("COMMIT")
}

func (o *openCode) find(variables map[string]string) discover.Agent {
	agents := discover.Find(o.Context(), discover.Env{Home: o.home, Getenv: func(name string) string { return variables[name] }})
	return agents[slices.IndexFunc(agents, func(a discover.Agent) bool { return a.Name == "opencode" })]
}

// read returns "ID in PROJECT" for each run with whatever was not understood in it, and then the errors.
func (o *openCode) read(paths ...string) (lines []string) {
	tally, err := format.Read(o.Context(), format.Options{Paths: paths}, func(run *trace.Run) string {
		return strings.TrimSpace(run.ID + " in " + run.Project + " " + trace.UnreadPhrase(run.Unread))
	}, func(line string, _ format.Place) error {
		lines = append(lines, line)
		return nil
	})
	o.check(err)
	for _, note := range tally.Errors {
		lines = append(lines, note.Message)
	}
	return lines
}

func (o *openCode) expect(got []string, want ...string) {
	o.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		o.Errorf("got %q, want %q", got, want)
	}
}

func contentsOf(t testing.TB, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	files := map[string]string{}
	for i := 0; i < len(entries) && err == nil; i++ {
		var data []byte
		data, err = os.ReadFile(filepath.Join(folder, entries[i].Name()))
		files[entries[i].Name()] = string(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestADatabaseTellsWhatAnExportDoes(t *testing.T) {
	o := startOpenCode(t)
	want := soleRun(t, format.Options{}, fixtureBytes(t, "opencode/export.json"))
	o.add(want.ID, "")
	want.Project = "/srv/" + want.ID
	for _, path := range []string{o.path, o.path + "#" + want.ID, filepath.Dir(o.path)} {
		got := soleRun(t, format.Options{Paths: []string{path}})
		if diff := cmp.Diff(asNative(want), asNative(got)); diff != "" || got.Source != o.path+"#"+want.ID {
			t.Errorf("%s, read from %s (-export +database):\n%s", path, got.Source, diff)
		}
	}
}

func TestReadingADatabaseChangesNoFile(t *testing.T) {
	o := startOpenCode(t)
	o.add("a", "")
	killed := contentsOf(t, filepath.Dir(o.path))
	o.check(o.db.Close())
	stopped := contentsOf(t, filepath.Dir(o.path))
	for state, files := range map[string]map[string]string{
		"killed":   killed,
		"copied":   {"opencode.db": killed["opencode.db"], "opencode.db-wal": killed["opencode.db-wal"]},
		"stopped":  stopped,
		"starting": {"opencode.db": stopped["opencode.db"], "opencode.db-wal": ""},
	} {
		folder := filepath.Join(t.TempDir(), "what #1 100%")
		o.check(os.Rename(saveAll(t, files), folder))
		o.expect(o.read(filepath.Join(folder, "opencode.db")), "a in /srv/a")
		if !cmp.Equal(files, contentsOf(t, folder)) {
			t.Errorf("%s: the folder has changed", state)
		}
	}
}

// The writer is another process, as OpenCode is: within one, SQLite's connections share their locks and their log's index.
func TestADatabaseIsReadWhileOpenCodeWritesStopsAndStarts(t *testing.T) {
	const databaseToWrite, sessions = "SETBACK_TEST_OPENCODE_DATABASE", 30
	o := startOpenCode(t)
	o.add("a", "")
	o.check(o.db.Close())
	if path := os.Getenv(databaseToWrite); path != "" {
		o.path = path
		for i := range sessions / 3 {
			o.reopen()
			for j := range 3 {
				o.add(fmt.Sprint("s", i, j), "")
			}
			o.check(o.db.Close())
		}
		return
	}
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	writer.Env = append(os.Environ(), databaseToWrite+"="+o.path)
	var stopped atomic.Bool
	var output []byte
	var writeErr error
	go func() {
		defer stopped.Store(true)
		output, writeErr = writer.CombinedOutput()
	}()
	var runs []*trace.Run
	for writing := true; writing; {
		writing = !stopped.Load()
		runs = cleanRuns(t, format.Options{Paths: []string{o.path}})
		for _, run := range runs {
			if diff := cmp.Diff(correctedOnce, verdictsOf(auditByDefault(run))); diff != "" {
				t.Fatalf("%s: %s", run.ID, diff)
			}
		}
	}
	if writeErr != nil || len(runs) != sessions+1 {
		t.Errorf("%d sessions are left, and the writer gave %v: %s", len(runs), writeErr, output)
	}
}

func TestEachSessionOfADatabaseIsInOneFamily(t *testing.T) {
	o := startOpenCode(t)
	for id, parent := range map[string]string{"z": "", "child": "z", "grandchild": "child", "orphan": "deleted", "ring1": "ring2", "ring2": "ring1"} {
		o.add(id, parent)
	}
	o.exec("INSERT INTO session VALUES ('unused', NULL, '/', '', 1)")
	var keys, paths []string
	for _, family := range o.find(nil).Families {
		keys, paths = append(keys, family.Key), append(paths, family.Paths...)
	}
	o.expect(keys, "opencode/orphan", "opencode/ring1", "opencode/z")
	o.expect(o.read(paths...), "orphan in /srv/orphan", "ring1 in /srv/ring1", "ring2 in /srv/ring1", "z in /srv/z", "child in /srv/z", "grandchild in /srv/z")
}

func TestAStampChangesOnlyWithItsFamily(t *testing.T) {
	o := startOpenCode(t)
	o.add("a", "")
	o.add("b", "")
	o.add("child", "b")
	for _, change := range []string{
		"UPDATE session SET time_updated = 2 WHERE id = 'child'",
		"UPDATE message SET time_updated = 2 WHERE id = 'b-0'",
		"UPDATE part SET time_updated = 2 WHERE message_id = (SELECT max(id) FROM message WHERE session_id = 'child')",
		"DELETE FROM message WHERE id = 'b-1'",
		"DELETE FROM session WHERE id = 'child'",
	} {
		before := o.find(nil).Families
		o.exec(change)
		if after := o.find(nil).Families; after[0].Stamp != before[0].Stamp || after[1].Stamp == before[1].Stamp {
			t.Errorf("%s: %v became %v", change, before, after)
		}
	}
}

func TestWhereOpenCodesDatabaseIsFound(t *testing.T) {
	o := startOpenCode(t)
	o.add("a", "")
	o.check(o.db.Close())
	data := filepath.Dir(o.path)
	o.check(os.MkdirAll(filepath.Join(data, "storage", "session"), 0o700))
	for _, c := range []struct {
		name, variable, value string
		families, errors      int
	}{
		{"opencode-dev.db", "", "", 1, 0},
		{"opencode.db", "XDG_DATA_HOME", o.home, 0, 0},
		{"own.sqlite", "OPENCODE_DB", "own.sqlite", 1, 0},
		{"own.sqlite", "OPENCODE_DB", filepath.Join(data, "own.sqlite"), 1, 0},
		{"own.sqlite", "", "", 0, 1},
	} {
		o.check(os.Rename(o.path, filepath.Join(data, c.name)))
		o.path = filepath.Join(data, c.name)
		if got := o.find(map[string]string{c.variable: c.value}); len(got.Families) != c.families || len(got.Errors)+len(got.Warnings) != c.errors {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestWhatADatabaseHidesIsSaid(t *testing.T) {
	const unknown = "not a database of OpenCode's that Setback can read"
	for change, want := range map[string][]string{
		`UPDATE part SET data = '{"type":' WHERE id = 'a-1-0'`:                          {"a in /srv/a 1 × damaged row, at line 2", "b in"},
		`UPDATE message SET data = NULL WHERE id = 'b-0'`:                               {"a in", "b in /srv/b 1 × damaged row, at line 1"},
		`ALTER TABLE part RENAME TO piece`:                                              {unknown},
		`DELETE FROM session`:                                                           {"the database has no sessions"},
		`CREATE TABLE session_message AS SELECT 'c' AS session_id, 'assistant' AS type`: {"a in", "b in", "sessions that are only in the table session_message"},
	} {
		o := startOpenCode(t)
		o.add("a", "")
		o.add("b", "")
		o.exec(change)
		o.expect(o.read(o.path), want...)
	}
	o := startOpenCode(t)
	o.expect(o.read(o.path+"#a' OR 1"), "the database has no session")
	o.exec("DROP TABLE message")
	o.check(o.db.Close())
	o.expect(o.read(filepath.Dir(o.path)), unknown)
	if notes := o.find(nil).Errors; len(notes) != 1 || !strings.HasPrefix(notes[0].Message, unknown) {
		t.Errorf("discovery says %v", notes)
	}
	// Another program's database is no more a fault in a folder than its other files are.
	o.check(os.Rename(o.path, o.path+".ledger"))
	o.expect(o.read(filepath.Dir(o.path)))
}

// BenchmarkDatabase compares listing 1,000 sessions with reading them, whole and one by one.
func BenchmarkDatabase(b *testing.B) {
	o := startOpenCode(b)
	var paths []string
	for i := range 1000 {
		o.add(fmt.Sprint(i), "")
		paths = append(paths, fmt.Sprint(o.path, "#", i))
	}
	for name, work := range map[string]func(){"list": func() { o.find(nil) }, "whole": func() { o.read(o.path) }, "each": func() { o.read(paths...) }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
