package unwrap

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
)

// opened is a Content that can be compared. exit is -1 if there is none.
type opened struct {
	text, err               string
	isData, failed, program bool
	status, exit            int
}

func open(text string) opened {
	c := Open(text)
	got := opened{text: c.Text, err: c.Error, isData: c.Data.Exists(), failed: c.Failed, program: c.Program, status: c.Status, exit: -1}
	if c.ExitCode != nil {
		got.exit = *c.ExitCode
	}
	return got
}

func TestOpen(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       opened
	}{
		{"plain text", " high tide \n", opened{text: "high tide", exit: -1}},
		{"plain data", `{"tide":4}`, opened{text: `{"tide":4}`, isData: true, exit: -1}},
		{"content blocks", `[{"type":"text","text":"a"},{"type":"text","text":"b"}]`, opened{text: "a\nb", exit: -1}},
		{"an MCP result", `{"content":[{"type":"text","text":"no"}],"isError":true}`, opened{text: "no", failed: true, exit: -1}},
		{"a printed object", `meta=None content=[TextContent(type='text', text='it\'s off', annotations=None)] isError=True`, opened{text: "it's off", failed: true, exit: -1}},
		{"a flag inside a success", `Result(content=[Text(type='text', text='{"content":"no","isError":true}')], isError=False)`, opened{text: "no", failed: true, exit: -1}},
		{"JSON in a string", `"{\"tide\":4}"`, opened{text: `{"tide":4}`, isData: true, exit: -1}},
		{"a sentence that opens a quotation", `"high tide is late`, opened{text: `"high tide is late`, exit: -1}},
		{"an envelope's error", `{'error': 'late', 'response': ''}`, opened{err: "late", failed: true, exit: -1}},
		{"an envelope's status", `{"status":404,"body":"gone"}`, opened{text: "gone", failed: true, status: 404, exit: -1}},
		{"a printed absent error", `{"error":"None","result":"4"}`, opened{text: "4", exit: -1}},
		{"a record is no envelope", `{"id":7,"body":"hi","error":"x"}`, opened{text: `{"id":7,"body":"hi","error":"x"}`, isData: true, exit: -1}},
		{"a sandbox", `{"stdout":"a\n","stderr":"b","returncode":2}`, opened{text: "a\nb", program: true, exit: 2}},
		{"a warning in the error field", `{"stdout":"a","error":"UserWarning: old"}`, opened{text: "a\nUserWarning: old", program: true, exit: -1}},
		{"what a program prints stays shut", `{"output":"{\"isError\":true,\"content\":\"x\"}","exit_code":0}`, opened{text: `{"isError":true,"content":"x"}`, program: true}},
		{"labelled streams", "STDOUT:\na\nSTDERR:\nb\nExit code: 1", opened{text: "a\n\nb", program: true, exit: 1}},
		{"an exit code in Chinese", "a\n退出码: 3", opened{text: "a", program: true, exit: 3}},
		{"an exit code in a sentence", "It ends with exit code 1 at times", opened{text: "It ends with exit code 1 at times", exit: -1}},
		{"an enclosure", "<tool_use_error>no</tool_use_error>", opened{text: "no", failed: true, exit: -1}},
		{"a client's account of an error", "tool call error: tool call failed for `a/b`\n\nCaused by:\n    it is locked", opened{text: "it is locked", failed: true, exit: -1}},
		{"a reminder", "4\n<system-reminder>be brief</system-reminder>", opened{text: "4", exit: -1}},
		{"a log's time stays", "[10:02] pump on", opened{text: "[10:02] pump on", exit: -1}},
		{"a result that was cut off", `{"isError":true,"content":"no spa`, opened{text: "no spa", failed: true, exit: -1}},
	} {
		if got := open(c.text); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestALongDocumentIsParsedOnlyIfItIsAWrapping(t *testing.T) {
	long := strings.Repeat("word ", longestPayload)
	if got := open(`{"stdout":"` + long + `","exit_code":1}`); got.exit != 1 {
		t.Errorf("a sandbox's exit code is %d", got.exit)
	}
	if open(`{"page":"` + long + `"}`).isData {
		t.Error("a page was parsed")
	}
}

func TestCutDiagnosisReadsWhatSetbackWrites(t *testing.T) {
	for _, held := range []bool{false, true} {
		stop := &failure.Error{Class: failure.Timeout, Refused: held, Waiting: !held, Record: failure.Record{Effect: failure.EffectUnknown}, Reason: "It may have run."}
		text := "no answer\n" + stop.Diagnosis()
		for _, printed := range []string{text, jsontree.Quote(text)} {
			own, got := CutDiagnosis(printed)
			if got == nil || *got != (Diagnosis{failure.Timeout, failure.EffectUnknown, held, !held}) || !strings.Contains(own, "no answer") {
				t.Errorf("%s: got %q and %+v", printed, own, got)
			}
		}
	}
	if _, got := CutDiagnosis("[setback] error_class: timeout; effect: maybe; retry: never"); got != nil {
		t.Errorf("an effect that does not exist was read: %+v", got)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(`meta=None content=[TextContent(type='text', text='{"error": "\x41\u00e9"}', n=<Level.A: 1>)] isError=False`)
	f.Add(`{'stdout': ['a', b'b'], 'exit_code': 1, 'x': (1, -2.5, ...)`)
	f.Add("[10:00] [Call #1] <error>STDERR: x\n[exit code: 9]")
	f.Add(`{"_meta":{"dev.setback/diagnosis":{"error_class":"timeout","effect":"unknown"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if c := Open(text); c.Error != "" && !c.Failed {
			t.Fatalf("an error of %q is no failure", c.Error)
		}
		if own, _ := CutDiagnosis(text); !strings.HasPrefix(text, own) {
			t.Fatalf("%q is not the text's opening", own)
		}
		Leading(text)
	})
}
