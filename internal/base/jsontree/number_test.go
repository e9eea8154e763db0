package jsontree_test

import (
	"encoding/json"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

func TestNativeChangesNoNumber(t *testing.T) {
	for text, want := range map[string]any{
		"-7": int64(-7), "9223372036854775807": int64(1<<63 - 1),
		"0.1": 0.1, "5E2": 500.0, "0.0": 0.0, "1e300": 1e300, "19.989999999999998": 19.99, "0.10000000000000000000": 0.1,
	} {
		if got := jsontree.Parse(text).Native(); got != want {
			t.Errorf("%s: got %T %[2]v", text, got)
		}
	}
	for _, text := range []string{"1e309", "-1e309", "1e-400", "9223372036854775808", "9007199254740993.0", "500.00000000000000001"} {
		if got := jsontree.Parse(text).Native(); got != json.Number(text) {
			t.Errorf("%s: got %T %[2]v", text, got)
		}
	}
}
