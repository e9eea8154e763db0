package format_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/setback-dev/setback/internal/format"
)

const saveAsUTF8 = "not UTF-8 at line 1: save it as UTF-8"

func TestInputInAWideEncodingNamesTheCause(t *testing.T) {
	for name, e := range map[string]encoding.Encoding{
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-32LE":          utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
		"UTF-32LE with BOM": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE with BOM": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			saved := func(text string) string {
				out, err := e.NewEncoder().String(text)
				if err != nil {
					t.Fatal(err)
				}
				return out
			}
			for file, content := range map[string]string{
				"run.jsonl":    saved(inputLines),
				"run.log":      saved(inputLines),
				"list.txt":     saved("[\r\n  {\r\n    \"type\": \"tool_call\"}]"),
				"run.jsonl.gz": inputGzip(saved(inputLines)),
				"logged.jsonl": saved(strings.Repeat("記録", 40) + ".\n" + inputLines),
			} {
				inputFolder(t, map[string]string{file: content, "good.jsonl": inputLines})
				inputRead(t, nil, file).want(t, "", "", file+": "+saveAsUTF8)
				inputRead(t, nil, ".").want(t, inputRun, "", file+": "+saveAsUTF8)
			}
		})
	}
}

func TestInputWithInvalidBytesIsReadAndOnlyAToolMayPrintThem(t *testing.T) {
	const opening = `{"type":"user_message","run_id":"r","text":"hi"}` + "\n"
	for _, c := range []struct{ name, record, run, warning string }{
		{"output", `{"type":"tool_call","name":"cat","result":{"status":"success","output":"caf` + "\xe9\xff" + `"}}`, "r: hi, cat success", ""},
		{"words", `{"type":"user_message","text":"caf` + "\xe9" + `"}`, "r: hi, caf\xe9", "not UTF-8 at line 2: save it as UTF-8"},
		{"arguments", `{"type":"tool_call","name":"cat","arguments":{"path":"caf` + "\xe9" + `"}}`, "r: hi", "not UTF-8 at line 2: save it as UTF-8"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inputRead(t, strings.NewReader(opening+c.record), format.Stdin).want(t, c.run, c.warning, "")
		})
	}
}
