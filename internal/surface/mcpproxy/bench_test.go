package mcpproxy

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// loopback is a link and a client with no pipes.
type loopback struct {
	link
	out      *request
	answered int
}

func (l *loopback) request(r *request)        { l.out = r }
func (l *loopback) notify(*message) bool      { return true }
func (l *loopback) answer(*reply, func(bool)) { l.answered++ }
func (l *loopback) abandon()                  {}

// BenchmarkCall is for profiles: it is the work on a healthy call, without the I/O. peers/mcp has the comparison with a relay.
func BenchmarkCall(b *testing.B) {
	policy, err := contract.Parse("recovery.yaml", []byte(shop))
	if err != nil {
		b.Fatal(err)
	}
	result := says(strings.Repeat("an order's line ", 32))
	// The second plainly reads. Any other would wait for the ledger, which is I/O.
	for name, tool := range map[string]string{"read": "get_order", "undescribed": "list_parcels"} {
		b.Run(name, func(b *testing.B) {
			ledger, err := sqlstore.Open(b.Context(), filepath.Join(b.TempDir(), "ledger.db"))
			if err != nil {
				b.Fatal(err)
			}
			defer ledger.Close()
			guard := engine.New(engine.Options{Contract: policy, Store: ledger, Journal: true})
			defer guard.Close()
			p, _ := New(guard, Options{Start: func() (*Process, error) { return nil, http.ErrNotSupported }})
			defer p.Close(context.Background())
			ends := &loopback{}
			s := &session{p: p, peer: peer{sessionID: "bench"}, link: ends}
			b.ReportAllocs()
			for b.Loop() {
				id := strconv.Itoa(ends.answered)
				call, _ := parse(`{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"order":` + id + `}}}`)
				s.accept(call, nil, ends)
				answer, _ := parse(`{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`)
				ends.out.to.replied(&reply{message: answer})
			}
			if ends.answered != b.N {
				b.Fatalf("%d of %d calls were answered", ends.answered, b.N)
			}
		})
	}
}
