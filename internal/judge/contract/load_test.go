package contract

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

const fullPath = "testdata/full.yaml"

func parse(t testing.TB, text string) *Contract {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func load(t testing.TB, name string) *Contract {
	t.Helper()
	c, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func shown(t testing.TB, c *Contract) string {
	t.Helper()
	text, err := c.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func fileText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// inFolder makes a new folder of these files the working one.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// Each text is wrong on its second line.
var mistakes = []struct{ text, want string }{
	{"version: 1\nbudjet: {}", `unknown key "budjet"; did you mean "budget"?`},
	{"budget:\n  max_retrys: 1", `did you mean "max_retries"?`},
	{"recovery_rules:\n- error_class: timout", `unknown error class "timout"; did you mean "timeout"?`},
	{"classes: {parcel_lost: terminal}\nerror_class: parcel_last", `did you mean "parcel_lost"?`},
	{"error_class: timeout\nallowed_decisions: [fail_close]", `unknown decision "fail_close"; did you mean "fail_closed"?`},
	{"error_class: timeout\nconstraints: [customer_facing_forbidden]", `did you mean "customer_facing_decision_forbidden"?`},
	{"error_class: timeout\nconstraints: [max_retries]", "max_retries needs a number"},
	{"fallback_rules:\n- {from: a, to: b, allowed_when: [budget_exausted]}", `unknown condition "budget_exausted"; did you mean "budget_exhausted"?`},
	{"tools:\n- {match: a, effect: reed}", `did you mean "read"?`},
	{"classes:\n  parcel_lost: termnal", `did you mean "terminal"?`},
	{"rules:\n  blind_rety: high", `did you mean "blind_retry"?`},
	{"rules:\n  blind_retry: hihg", `did you mean "high"?`},
	{"version: 1\nextends: strickt", `did you mean "strict"?`},
	{"classify:\n- {when: reslt.ok, error_class: conflict}", `unknown name "reslt"; did you mean "result"?`},
	{"classify:\n- {when: attempts + 1, error_class: conflict}", "type int, not true or false"},
	{"classify:\n- {when: 'result.n >', error_class: conflict}", "Syntax error"},
	{"classify:\n- {error_class: conflict}", "when is missing"},
	{"classes:\n  timeout: terminal", "already a built-in name"},
	{"\nversion: 2", "reads version 1, not 2"},
	{"budget:\n  max_retries: -1", "a whole number, 0 or more"},
	{"budget:\n  max_cost_usd: .inf", "a number, 0 or more"},
	{"budget:\n  max_time: 30", "not a length of time"},
	{"budget:\n  max_time: -200000d", "not a length of time"},
	{"budget:\n\tmax_retries: 1", "indented with a tab"},
	{"budget: {}\nbudget: {}", "given twice"},
	{"version: 1\n--- {version: 1}", "a second YAML document"},
	{"tools:\n- {effect: read}", "either match or command"},
	{"tools:\n- {match: a, max_attempts: 0}", "at least 1"},
	{"tools:\n- {match: a, verify: {tool: b}}", "needs occurred_when or not_occurred_when"},
	{"tools:\n- {match: a, effect: read, identity: {arguments: [id]}}", "this tool is a read"},
	{"fallback_rules:\n- {from: a, to: a}", "its own fallback"},
	{"recovery_rules:\n- {severity: high}", "needs error_class or tool"},
}

func TestAMistakeIsPlacedAndExplained(t *testing.T) {
	for _, m := range mistakes {
		t.Run(m.want, func(t *testing.T) {
			_, err := Parse("c.yaml", []byte(m.text))
			wantError(t, err, "c.yaml:2: ")
			wantError(t, err, m.want)
		})
	}
}

func TestSeveralMistakesAreReportedAtOnce(t *testing.T) {
	_, err := Parse("c.yaml", []byte("vrsion: 1\nbudget: {max_time: soon}\n"))
	wantError(t, err, "c.yaml:1: ")
	wantError(t, err, "\nc.yaml:2: ")
}

func TestExtends(t *testing.T) {
	inFolder(t, map[string]string{
		"team/app.yaml": "extends: ../org/base.yaml\nbudget: {max_retries: 0}\ntools: [{match: ship, effect: read}]\nerror_class: parcel_lost\nallowed_decisions: [fail_closed]",
		"org/base.yaml": "extends: root.yaml\nbudget: {max_retries: 7, max_tokens: 9}\ntools: [{match: '*', effect: write}]",
		"org/root.yaml": "extends: strict\nclasses: {parcel_lost: terminal}",
	})
	c := load(t, "team/app.yaml")
	if b := c.doc.Budget; *b.MaxRetries != 0 || *b.MaxTokens != 9 || *b.MaxUnchangedRetries != 2 || *b.MaxWriteResends != 1 {
		t.Errorf("the nearest file must set each limit:\n%s", shown(t, c))
	}
	if own, inherited := c.Describe(Subject{Name: "ship"}), c.Describe(Subject{Name: "pack"}); own.Effect != "read" || inherited.Effect != "write" {
		t.Errorf("effects: %s and %s", own.Effect, inherited.Effect)
	}
	if c.Retry("parcel_lost") != failure.RetryNever {
		t.Error("an inherited class lost its family")
	}
}

func TestExtendsGoesWrong(t *testing.T) {
	files := map[string]string{
		"a.yaml": "extends: b.yaml", "b.yaml": "\nextends: ./a.yaml", "self.yaml": "extends: self.yaml",
		"orphan.yaml": "extends: gone.yaml", "heir.yaml": "extends: bad.yaml", "bad.yaml": "\n\nbudjet: {}",
		"default": "version: 1", "0.yaml": "version: 1",
	}
	for i := 1; i <= maxChain+1; i++ {
		files[fmt.Sprint(i, ".yaml")] = fmt.Sprintf("extends: %d.yaml", i-1)
	}
	inFolder(t, files)
	for name, want := range map[string]string{
		"a.yaml":      "b.yaml:2: extends: the contracts extend each other in a circle: a.yaml → b.yaml → a.yaml",
		"self.yaml":   "self.yaml → self.yaml",
		"orphan.yaml": "orphan.yaml:1: extends: gone.yaml: ",
		"heir.yaml":   "bad.yaml:3: ",
		"17.yaml":     "chain of more than 16",
	} {
		_, err := Load(name)
		wantError(t, err, want)
	}
	load(t, "16.yaml")
	// A file that happens to be called default does not extend itself.
	load(t, "./default")
}

func TestLimits(t *testing.T) {
	largest := "#" + strings.Repeat(" ", maxSize-1)
	inFolder(t, map[string]string{"largest.yaml": largest, "larger.yaml": largest + " "})
	load(t, "largest.yaml")
	_, err := Load("larger.yaml")
	wantError(t, err, "larger.yaml: past a limit: a contract larger than 4 MiB")
	_, err = Parse("c.yaml", []byte("budget: &b {<<: *b}"))
	wantError(t, err, "aliases expand too far")
}

func TestSpellingsGiveTheSameContract(t *testing.T) {
	text, want := fileText(t, fullPath), shown(t, load(t, fullPath))
	wide := func(order binary.AppendByteOrder, text string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
	files := map[string]string{
		"bom": "\ufeff" + text, "crlf": strings.ReplaceAll(text, "\n", "\r\n"), "markers": "---\n" + text + "...\n",
		"utf16le": wide(binary.LittleEndian, "\ufeff"+text), "utf16be": wide(binary.BigEndian, "\ufeff"+text),
		"letter-case": strings.NewReplacer(
			"strict", "Strict", "terminal", "TERMINAL", "irreversible", "Irreversible", "not_found", "NotFound", "high", "HIGH", "true", "True",
			"escalate_to_human", "Escalate-To-Human", "parcel_oversize", "PARCEL_OVERSIZE", `"off"`, "Off", "7d", "7D", "blind_retry", "Blind_Retry",
		).Replace(text),
	}
	inFolder(t, files)
	for name := range files {
		if diff := cmp.Diff(want, shown(t, load(t, name))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAFileThatIsNotTextNamesTheCause(t *testing.T) {
	inFolder(t, map[string]string{"wide.yaml": "{\x00}\x00", "western.yaml": "version: 1\n# caf\xe9\n", "child.yaml": "extends: western.yaml\n"})
	for name, want := range map[string]string{
		"wide.yaml":    "wide.yaml: not UTF-8 at line 1: save it as UTF-8",
		"western.yaml": "western.yaml: not UTF-8 at line 2: save it as UTF-8",
		"child.yaml":   "western.yaml: not UTF-8 at line 2: save it as UTF-8",
	} {
		_, err := Load(name)
		wantError(t, err, want)
	}
}

func TestAFileMayBeOneRule(t *testing.T) {
	rule := "error_class: malformed_output\nallowed_decisions:\n  - repair_payload\n  - escalate_model\nconstraints:\n  - final_answer_requires_source_disclosure\n  - max_retries: 1\n"
	listed := "recovery_rules:\n- " + strings.ReplaceAll(rule, "\n", "\n  ")
	got := shown(t, parse(t, rule))
	if diff := cmp.Diff(shown(t, parse(t, listed)), got); diff != "" || !strings.Contains(got, "repair_payload") {
		t.Errorf("%s\n%s", diff, got)
	}
}

func TestShownLoadsBackAsTheSameContract(t *testing.T) {
	sameMeaning := cmp.Options{
		cmp.AllowUnexported(document{}, recoveryRule{}, constraint{}),
		cmp.FilterPath(func(p cmp.Path) bool {
			return slices.Contains([]string{".Place", ".Extends", ".Version"}, p.Last().String())
		}, cmp.Ignore()),
		cmp.Comparer(func(a, b classWord) bool { return a.class == b.class }),
		cmp.Comparer(func(a, b occasion) bool { return a.String() == b.String() }),
		cmp.Comparer(func(a, b expression) bool { return a.Source == b.Source }),
		cmp.Comparer(func(a, b condition) bool {
			return a == b || a.Expression != nil && b.Expression != nil && a.Source == b.Source
		}),
	}
	for _, name := range []string{Default, Strict, fullPath} {
		c := load(t, name)
		if diff := cmp.Diff(c.doc, parse(t, shown(t, c)).doc, sameMeaning); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(fileText(f, fullPath))
	f.Add(string(defaultYAML))
	f.Add("tools: [&t {match: a, effect: write}, {<<: *t, match: \"b\\n\"}]\nmodels: {prices: {'<<': {}}}")
	for _, m := range slices.Concat(mistakes, misreadings) {
		f.Add(m.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// An extends path would let the input name any file on the machine.
		var doc document
		if yamlform.Decode("c.yaml", []byte(text), &doc) == nil && doc.Extends != nil && !slices.Contains([]string{Default, Strict, none}, doc.Extends.path) {
			t.Skip()
		}
		c, err := Parse("c.yaml", []byte(text))
		if err != nil {
			wantError(t, err, "c.yaml")
			return
		}
		first := shown(t, c)
		if second := shown(t, parse(t, first)); second != first {
			t.Errorf("shown, loaded and shown again:\n%s", cmp.Diff(first, second))
		}
	})
}
