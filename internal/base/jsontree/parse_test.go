package jsontree_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// standard decodes as encoding/json does, with numbers as Native gives them.
func standard(t *testing.T, text []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("encoding/json refuses %q: %v", text, err)
	}
	return withNumbers(v)
}

func withNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if _, isFloat := jsontree.Parse(string(v)).Native().(float64); isFloat {
			f, _ := v.Float64()
			return f
		}
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = withNumbers(v[name])
		}
	}
	return v
}

// lenient reports whether text may hold something that only this parser accepts:
// Python's literals, or a bad escape or control character in a string.
func lenient(text []byte) bool {
	return bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) ||
		bytes.ContainsFunc(text, func(r rune) bool { return r == '\\' || r < ' ' && r != '\n' })
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e3,true,false,null],"b":{"c":""},"a":0}`, " [ ] ", `-0`, `1e999`, `9223372036854775808`,
		`"\u00e9\ud83d\ude00\ud800x\/\b\f"`, `{"k\u0065y":"\\"}`, `[1,]`, `{"a" 1}`, `01`, `[NaN]`, `"\x"`, `tru`,
		`{"":1,"\"":2,"\u0061":3,"` + strings.Repeat("long", 70) + `":4,"z":5}`,
		`"` + strings.Repeat(`line \"one\"\n\\\u20ac and plain words, `, 12) + `"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := new(jsontree.Parser).Whole(text, 1)
		var limit *jsontree.LimitError
		switch valid := json.Valid(text); {
		case errors.As(err, &limit), err != nil && !valid:
			return
		case err != nil:
			t.Fatalf("valid JSON is refused: %v", err)
		case !valid && !lenient(text):
			t.Fatal("invalid JSON is accepted")
		case !valid || !utf8.Valid(text):
			if rewritten := v.Rewrite(func(_, s string) string { return s }); !json.Valid([]byte(rewritten)) {
				t.Fatalf("rewritten as invalid JSON: %q", rewritten)
			}
			return
		}
		want := standard(t, text)
		for name := range v.Fields() {
			if !v.Has(name) {
				t.Fatalf("the field %q is not found", name)
			}
		}
		for name, got := range map[string]any{
			"Native":  v.Native(),
			"JSON":    standard(t, []byte(v.JSON())),
			"Rewrite": standard(t, []byte(v.Rewrite(func(_, s string) string { return s }))),
		} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s (-encoding/json +jsontree):\n%s", name, diff)
			}
		}
	})
}

func TestEveryPrefixIsTruncated(t *testing.T) {
	text := `{"a": [1.5e+3, -7, true, null, -Infinity], "b\n": "` + strings.Repeat(`x\"\\`, 20) + `"}`
	for n := range len(text) {
		if _, _, err := new(jsontree.Parser).First([]byte(text[:n]), 1); !errors.Is(err, jsontree.ErrTruncated) {
			t.Errorf("%q: got %v, want ErrTruncated", text[:n], err)
		}
	}
}

func TestPythonLiteralsAreNull(t *testing.T) {
	if got := jsontree.Parse(`[NaN,Infinity,-Infinity]`).JSON(); got != `[null,null,null]` {
		t.Errorf("got %s", got)
	}
}

func TestDepthLimit(t *testing.T) {
	for depth, want := range map[int]bool{jsontree.MaxDepth: true, jsontree.MaxDepth + 1: false} {
		if got := jsontree.Parse(strings.Repeat("[", depth) + strings.Repeat("]", depth)).Exists(); got != want {
			t.Errorf("depth %d: accepted = %v, want %v", depth, got, want)
		}
	}
}

// Every mix of quotes, backslashes and letters, at every alignment, after enough quotes to take the path for crowded ones.
func TestAStringOfQuotedJSONEndsWhereItShould(t *testing.T) {
	const length = 7
	for shift := range 8 {
		for mix := range 3 * 3 * 3 * 3 * 3 * 3 * 3 {
			text := strings.Repeat(`ab"`, 20) + strings.Repeat("b", shift)
			for rest := mix; len(text) < 60+shift+length; rest /= 3 {
				text += `"\c`[rest%3 : rest%3+1]
			}
			quoted, _ := json.Marshal([]string{text, strings.Repeat("d", 16)})
			if v := jsontree.Parse(string(quoted)); v.First().Str() != text || v.Last().Str() != strings.Repeat("d", 16) {
				t.Fatalf("%s is read as %q", quoted, v.First().Str())
			}
		}
	}
}

// A copy and AppendText must give what the document itself gives.
func FuzzCopy(f *testing.F) {
	f.Add("{\"a\": [1,\n{\"b\": \"c\\n\\u00e9\"}],\n\"\": null, \"d\":NaN}")
	f.Fuzz(func(t *testing.T, text string) {
		parser := jsontree.NewParser()
		document, err := parser.Whole([]byte(text), 7)
		if err != nil {
			return
		}
		for name, field := range document.Fields() {
			if !document.Has(name) {
				t.Errorf("the field %q is not found", name)
			}
			held := field.Copy()
			if got := held.Value(); got.JSON() != field.JSON() || got.Last().Line() != field.Last().Line() {
				t.Errorf("the copy of %s is %s, ending at line %d", field.JSON(), got.JSON(), got.Last().Line())
			}
			if got := string(held.Value().AppendText([]byte("x"))); got != "x"+field.Text() {
				t.Errorf("appended %q, want %q", got, field.Text())
			}
			held.Release()
		}
	})
}
