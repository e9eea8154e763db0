//go:build linux

package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// rows returns records of about 100 bytes each.
func rows(count int) (list []object) {
	for i := range count {
		list = append(list, object{"id": i, "sku": fmt.Sprintf("A-%06d", i), "price": float64(i) + 0.25, "note": "Leave it at the \"side\" door.", "tags": []string{"new", "é"}})
	}
	return list
}

// BenchmarkGuardedCall times a tool that does nothing, beside one request that carries the same values to a server that does nothing.
func BenchmarkGuardedCall(b *testing.B) {
	idle := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "{}")
	}))
	defer idle.Close()
	small, text := object{"order": "A-4711"}, strings.Repeat("A line of a long \"document\", with an é.\n", 25_000)
	for _, values := range []struct {
		name              string
		arguments, result any
		rounds            int
	}{
		{"small", small, rows(1), 1500},
		{"rows", small, rows(10_000), 30},
		{"text", small, text, 30},
		{"argument", object{"text": text}, "ok", 30},
	} {
		for _, client := range []framework{{client: python, variant: "sync"}, {client: python, variant: "async"}, {client: typescript, variant: "async"}} {
			for _, link := range []string{"private", "server"} {
				b.Run(strings.Join([]string{values.name, client.client.name, client.variant, link}, "/"), func(b *testing.B) {
					s := newSite(b, client.client, conformanceContract)
					s.needModules("aiohttp")
					s.write("recovery.yaml", "tools: [{match: 'get_*', effect: read}, {match: unbook, effect: write}]")
					if link == "server" {
						s.useServer()
					}
					s.write("values.json", string(must(json.Marshal([]any{values.arguments, values.result}))))
					var bare, read, modelsRead, write float64
					for b.Loop() {
						times := must(run(s.agentCommand("timing", idle.Listener.Addr().String(), client.variant, strconv.Itoa(values.rounds))))
						must(fmt.Sscan(times, &bare, &read, &modelsRead, &write))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(bare*1e6, "bare-µs")
					b.ReportMetric(read/bare, "read/bare")
					b.ReportMetric(modelsRead/bare, "read-by-model/bare")
					b.ReportMetric(write/bare, "write/bare")
				})
			}
		}
	}
}
