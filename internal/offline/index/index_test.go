package index_test

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/index"
)

func (h *home) indexBytes() []byte {
	content, err := os.ReadFile(h.index)
	h.must(err)
	return content
}

func (h *home) exec(statement string) {
	db, err := sql.Open("sqlite", h.index)
	h.must(err)
	_, err = db.ExecContext(h.Context(), statement)
	h.must(errors.Join(err, db.Close()))
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	h := newHome(t, t.TempDir())
	h.session("s", "abc")
	h.session("fork", "ax")
	h.expect("fork x", "s abc")
	before := h.indexBytes()
	h.same(0, h.expect("fork x", "s abc").bytesRead)
	h.same(before, h.indexBytes())
	h.session("t", "mn")
	h.same(len(claudeSession("t", "mn", "")), h.expect("fork x", "s abc", "t mn").bytesRead)
}

func TestResultsOutliveTheirSessions(t *testing.T) {
	h := newHome(t, t.TempDir())
	subagent := claudePath("s/subagents/agent-q")
	h.session("s", "abc")
	h.session("fork", "ax")
	h.write(subagent, claudeSession("s", "k", `"isSidechain":true,"agentId":"q",`))
	h.expect("fork x", "s abc", "s/q k")
	h.remove(subagent)
	h.expect("fork x", "s abc", "s/q k deleted")
	h.remove(claudePath("s"))
	h.same([]bool{true, true, false}, h.expect("fork x", "s abc deleted", "s/q k deleted").Tasks)
	// The longer would now have the better claim, but the deleted one cannot be cut.
	h.session("fork", "axyzw")
	h.expect("fork xyzw", "s abc deleted", "s/q k deleted")
	h.session("resumed", "abcd")
	h.expect("fork axyzw", "resumed bcd", "s/q k deleted")
	h.session("s", "abcefg")
	h.expect("fork xyzw", "resumed d", "s abcefg", "s/q k deleted")
}

func TestACopyThatWasLeftOutStaysOutOnceAllAreDeleted(t *testing.T) {
	for _, ids := range [][2]string{{"f", "g"}, {"h", "i"}, {"j", "k"}, {"l", "m"}} {
		h := newHome(t, t.TempDir())
		h.session("s", "abcd")
		h.session(ids[0], "ax")
		h.session(ids[1], "ax")
		h.expect(ids[0]+" x", "s abcd")
		h.must(os.RemoveAll(h.path(".claude")))
		h.expect(ids[0]+" x deleted", "s abcd deleted")
	}
}

func TestAHalfWrittenFileLosesNothing(t *testing.T) {
	whole := claudeSession("s", "abc", "")
	for name, text := range map[string]string{"cut off": whole[:len(whole)/2+20], "barely begun": whole[:10], "zeros": strings.Repeat("\x00", 99), "bookkeeping": "{}"} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t, t.TempDir())
			h.session("s", "abc")
			h.audit()
			h.write(claudePath("s"), text)
			h.same(h.auditWithoutIndex().Tally, h.expect("s abc").Tally)
			h.session("s", "abcd")
			h.same(h.auditWithoutIndex(), h.expect("s abcd"))
		})
	}
}

func TestAFileThatCouldNotBeReadIsTriedAgain(t *testing.T) {
	h := newHome(t, t.TempDir())
	h.session("s", "a")
	h.audit()
	h.session("s", "ab")
	// The stamps stay as they are while the file is away.
	h.found = h.discover()
	h.remove(claudePath("s"))
	h.same(1, len(h.expect("s a").Tally.Errors))
	h.session("s", "ab")
	h.same(0, len(h.expect("s ab").Tally.Errors))
}

func TestWhatWasNotUnderstoodIsSaidWhileTheFileLasts(t *testing.T) {
	h := newHome(t, t.TempDir())
	h.write(claudePath("s"), claudeSession("s", "a", "")+"{broken\n"+strings.Replace(claudeSession("s", "bc", ""), `"tool_use_id":"b"`, `"tool_use_id":"z"`, 1))
	h.write(claudePath("other")+".gz", "\x1f\x8b not gzip")
	want := h.auditWithoutIndex()
	if len(want.Tally.Warnings) < 2 || len(want.Tally.Errors) == 0 || len(want.Unread) == 0 {
		t.Fatalf("the files are too sound: %+v", want)
	}
	h.same(want, h.audit())
	h.same(want, h.audit())
	h.remove(claudePath("s"))
	if got := h.audit(); len(got.Tally.Warnings)+len(got.Unread) > 0 || !got.Runs[0].Incomplete {
		t.Errorf("after deletion: %+v", got)
	}
}

func TestHomesThatShareAnIndexStayApart(t *testing.T) {
	first, second := newHome(t, t.TempDir()), newHome(t, t.TempDir())
	second.index = first.index
	first.session("s", "abc")
	first.session("t", "x")
	second.session("s", "a")
	first.expect("s abc", "t x")
	second.expect("s a")
	first.remove(claudePath("s"))
	second.same(0, second.expect("s a").bytesRead)
	first.same(0, first.expect("s abc deleted", "t x").bytesRead)
}

func TestAnotherJudgeJudgesWhatItCanRead(t *testing.T) {
	h := newHome(t, t.TempDir())
	h.session("s", "abc")
	h.session("t", "x")
	h.audit()
	h.remove(claudePath("s"))
	original := h.audit()

	h.write("own.yaml", "version: 1\n")
	h.use(h.path("own.yaml"))
	h.same(0, h.expect("s abc deleted", "t x").bytesRead)
	h.write("own.yaml", "version: 1\nextends: strict\n")
	h.use(h.path("own.yaml"))
	size := len(claudeSession("t", "x", ""))
	h.same(size, h.expect("s abc deleted contract default", "t x").bytesRead)
	h.Version = "v2"
	h.same(size, h.expect("s abc deleted Setback v1", "t x").bytesRead)

	h.Version = "v1"
	h.use(contract.Default)
	h.same(original, h.audit())
}

func TestWhatIsWantedNeverShapesWhatIsStored(t *testing.T) {
	for _, wanted := range []audit.Options{{Focus: "make"}, {Detail: true}, {NoEffects: true}} {
		h := newHome(t, t.TempDir())
		h.session("s", "abc")
		want := h.auditWithoutIndex().Runs
		want[0].Deleted = true
		h.Wanted = wanted
		h.same(h.auditWithoutIndex(), h.audit())
		h.remove(claudePath("s"))
		if wanted.Focus != "" {
			h.same(1, h.expect().unfocused)
		} else {
			h.expect("s abc deleted")
		}
		h.Wanted = audit.Options{}
		h.same(want, h.audit().Runs)
	}
}

func TestTheIndexIsMaskedAndPrivate(t *testing.T) {
	secret := "ghp_" + strings.Repeat("a1B2c3", 6)
	h := newHome(t, t.TempDir())
	text := strings.NewReplacer("coder", secret, "/src/app", "/src/"+secret, "make", "make "+secret, "denied", "denied to "+secret).Replace(claudeSession(secret, "bdf", ""))
	text += strings.Replace(claudeSession(secret, "g", ""), "Bash", secret, 1)
	h.write(claudePath(secret), text+`{"type":"`+secret+`","tool_calls":[{"name":"x"}]}`+"\n{broken\n")
	if o := h.audit(); len(o.Runs) != 1 || len(o.Tally.Warnings) == 0 {
		t.Fatalf("%+v", o)
	}
	x, err := index.Open(t.Context(), h.index)
	h.must(err)
	defer x.Close()
	h.must(x.Advised(t.Context(), "p", "/src/"+secret, time.Unix(1, 0)))
	if content := h.indexBytes(); bytes.Contains(content, []byte(secret[4:])) || !bytes.Contains(content, []byte("denied to [secret:")) {
		t.Error("the index holds the secret, or not the message")
	}
	for path, want := range map[string]os.FileMode{h.index: 0o600, filepath.Dir(h.index): 0o700} {
		if info, err := os.Stat(path); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != want) {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestAnIndexThatCannotBeUsedIsLeftAsItIs(t *testing.T) {
	replace := func(edit func([]byte) []byte) func(*home) {
		return func(h *home) { h.must(os.WriteFile(h.index, edit(h.indexBytes()), 0o600)) }
	}
	for want, spoil := range map[string]func(*home){
		"newer Setback":                   func(h *home) { h.exec("PRAGMA user_version = 2") },
		"another database":                func(h *home) { h.exec("PRAGMA application_id = 0") },
		"new one (file is not a database": replace(func([]byte) []byte { return []byte("my notes\n") }),
		"new one (database disk image":    replace(func(content []byte) []byte { return content[:len(content)/2] }),
		"damaged":                         replace(func(content []byte) []byte { return bytes.ReplaceAll(content, []byte("denied"), []byte("defied")) }),
	} {
		h := newHome(t, t.TempDir())
		h.session("s", "abc")
		h.audit()
		spoil(h)
		before := h.indexBytes()
		h.session("t", "x")
		if _, err := h.tryAudit(); err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(before, h.indexBytes()) {
			t.Errorf("%s: the file changed, or the error is %v", want, err)
		}
	}
}

func TestAdviceKeepsItsFirstTime(t *testing.T) {
	h := newHome(t, t.TempDir())
	x, err := index.Open(t.Context(), h.index)
	h.must(err)
	defer x.Close()
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	for i, project := range []string{"/app'", "", "/app'"} {
		h.must(x.Advised(t.Context(), "p", project, day(i+1)))
	}
	got, err := x.Advice(t.Context())
	h.must(err)
	h.same([]index.Advice{{Problem: "p", Project: "/app'", At: day(1)}, {Problem: "p", At: day(2)}}, got)
}

func TestWhatWasPreventedOutlivesItsSession(t *testing.T) {
	h := newHome(t, t.TempDir())
	const refusal = `[setback] error_class: approval_required; effect: not_occurred; retry: never\nThis call was not sent.`
	h.write(claudePath("s"), claudeSession("s", "b", "")+strings.Replace(claudeSession("s", "c", ""), `Exit code 1\npermission denied`, refusal, 1))
	want := h.auditWithoutIndex().Runs[0].Prevented
	h.same(audit.Approval, want[0].Kind)
	h.same(want, h.expect("s b").Runs[0].Prevented)
	h.remove(claudePath("s"))
	h.same(want, h.expect("s b deleted").Runs[0].Prevented)
}
