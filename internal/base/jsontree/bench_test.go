package jsontree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-faster/jx"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// BenchmarkParse indexes a tool result, and lets jx merely validate it.
func BenchmarkParse(b *testing.B) {
	output := jsontree.Quote(strings.Repeat("\tif total := add(row, limit); total > 0 {\n", 60))
	record := fmt.Appendf(nil, `{"uuid":"00000000-0000-4000-8000-000000000001","isSidechain":false,"cwd":"/src/shop","type":"user",`+
		`"message":{"role":"user","content":[{"tool_use_id":"toolu_1","type":"tool_result","content":%s}]},"usage":{"input_tokens":20412}}`, output)
	var parser jsontree.Parser
	var decoder jx.Decoder
	for name, parse := range map[string]func() error{
		"index":       func() error { _, err := parser.Whole(record, 1); return err },
		"jx-validate": func() error { decoder.ResetBytes(record); return decoder.Validate() },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(record)))
			for b.Loop() {
				if err := parse(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
