package compat_test

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/server/ingest"
)

// Each folder in testdata/received has the ledger of one release's server, which was sent the OTLP
// fixture request.json under two trace ids, and was stopped before it audited the second.
func TestReceivedSpansAndTheirAuditsOpen(t *testing.T) {
	rules, err := contract.Load(contract.Default)
	must(t, err)
	eachVersion(t, "received", func(t *testing.T, folder string) {
		db, err := sqlstore.Open(t.Context(), filepath.Join(folder, "ledger.db"))
		must(t, err)
		defer db.Close()
		receiver := ingest.New(ingest.Options{Store: db, Contract: rules, Log: slog.Default(), OnAudit: func(*audit.Run) {}})
		must(t, receiver.AuditDue(t.Context()))

		for _, id := range []string{strings.Repeat("5b", 16), strings.Repeat("22", 16)} {
			stored, err := db.Audit(t.Context(), id)
			must(t, err)
			run, err := ingest.Verdict(&stored)
			must(t, err)
			if len(run.Episodes) != 1 || run.Episodes[0].Outcome != audit.Recovered || run.Seconds != audit.Some(10.0) {
				t.Errorf("%s is not the run of ten seconds with one recovery: %+v", id, run)
			}
		}
	})
}
