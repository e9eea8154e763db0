package engine

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Neither the key nor the spelling of the arguments is any part of a hash.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{`{"b":[1,{"d":null,"c":"\u00e9"}],"a":1.0,"key":"k"}`, `{}`, `[1]`, `{"a":`} {
		f.Add(seed)
	}
	tool := &contract.Tool{Idempotency: &contract.Idempotency{Argument: "key"}}
	f.Fuzz(func(t *testing.T, arguments string) {
		original := readRequest(arguments, "", tool)
		var decoded map[string]any
		decoder := json.NewDecoder(strings.NewReader(arguments))
		if decoder.UseNumber(); !json.Valid([]byte(arguments)) || decoder.Decode(&decoded) != nil || decoded == nil || original.Flaw != nil {
			return
		}
		respelled, _ := json.MarshalIndent(decoded, "", " ")
		keyed := WithKey(string(respelled), "key", "another")
		if again := readRequest(keyed, "", tool); again.Exact != original.Exact || jsontree.Parse(keyed).Get("key").Str() != "another" {
			t.Errorf("%s and %s differ", arguments, keyed)
		}
	})
}
