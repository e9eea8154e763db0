package contract

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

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
