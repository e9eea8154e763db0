package cond

import (
	"encoding/json"
	"testing"
)

func TestHolds(t *testing.T) {
	many := make([]any, 200)
	v := Variables{
		Tool: "weigh", Class: "timeout", Attempts: 2, Args: map[string]any{"limit": 10.0},
		Result: map[string]any{"grams": 12.5, "error": "scale is cold", "many": many},
	}
	for source, want := range map[string]bool{
		`tool == "weigh" && error_class == "timeout" && attempts == 2`: true,
		`result.grams > args.limit && args.limit == 10`:                true,
		`result.error.contains("cold")`:                                true,
		`!has(result.missing)`:                                         true,
		`result.missing != 1`:                                          false,
		`result.grams`:                                                 false,
		`result.many.all(a, true)`:                                     true,
		// This one passes the cost limit.
		`result.many.all(a, result.many.all(b, result.many.all(c, true)))`: false,
	} {
		e, err := Condition(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Holds(v); got != want {
			t.Errorf("%s: got %t", source, got)
		}
	}
}

func TestALongNumberIsPassedOnWhole(t *testing.T) {
	const id = "123456789012345678901234567890"
	v := Variables{Args: map[string]any{"id": json.Number(id), "huge": json.Number("1e400")}}
	for source, want := range map[string]string{
		`args.id`: id, `[args.id]`: "[" + id + "]", `string(args.id)`: `"` + id + `"`, `args`: `{"huge":1e400,"id":` + id + "}",
	} {
		e, err := Value(source)
		if err != nil {
			t.Fatal(err)
		}
		value, err := e.JSON(v)
		if got, _ := json.Marshal(value); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", source, got, err)
		}
	}
	if e, err := Condition(`args.huge > 500 && args.id > 500`); err != nil || !e.Holds(v) {
		t.Errorf("a long number is not large: %v", err)
	}
}
