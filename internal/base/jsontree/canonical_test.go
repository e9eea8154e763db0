package jsontree

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

func TestCanonicalBytesNeverChange(t *testing.T) {
	for _, c := range []struct {
		text, skipped, want, repeated string
	}{
		{text: `{"b": [1, true, null], "a": {}}`, want: `{"a":{},"b":[1e0,true,null,],}`},
		{text: `"\u0041\/\n"`, want: `"A/\n"`},
		{text: `[64, 64.0, 6.4e1, -0.0, -1200, 0.05]`, want: `[64e0,64e0,64e0,0,-12e2,5e-2,]`},
		{text: `[9007199254740993, 1e99999999999]`, want: `[9007199254740993e0,1e99999999999,]`},
		{text: `{"key": 1, "in": {"key": "k"}}`, skipped: "key", want: `{"in":{"key":"k",},}`},
		{text: `[{"a": "x", "a": "x"}]`, want: `[{"a":"x","a":"x",},]`, repeated: "a"},
		{text: `not JSON`, want: `null`},
	} {
		got, repeated := AppendCanonical([]byte(">"), Parse(c.text), strings.Fields(c.skipped)...)
		if string(got) != ">"+c.want || repeated != c.repeated {
			t.Errorf("%s: got %s, with %q repeated", c.text, got, repeated)
		}
	}
}

func FuzzDecimal(f *testing.F) {
	for _, pair := range [][2]string{{"64", "6.40e1"}, {"0", "-0.0"}, {"100", "1E+2"}, {"0.01", "0.1"}, {"-1", "1"}, {"9007199254740993", "9007199254740992"}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		var values [2]big.Rat
		for i, number := range []string{a, b} {
			_, power, _ := strings.Cut(strings.ToLower(number), "e")
			if _, ok := values[i].SetString(number); len(power) > 4 || !json.Valid([]byte(number)) || !ok {
				t.Skip()
			}
		}
		if x, y := string(appendDecimal(nil, a)), string(appendDecimal(nil, b)); (x == y) != (values[0].Cmp(&values[1]) == 0) {
			t.Errorf("%s is %s, and %s is %s", a, x, b, y)
		}
	})
}
