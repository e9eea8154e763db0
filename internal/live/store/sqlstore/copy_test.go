package sqlstore_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

const addedTable = "CREATE TABLE setback_added (effect TEXT NOT NULL REFERENCES setback_effects (id), body BYTEA NOT NULL, score DOUBLE PRECISION)"

// filled returns a SQLite ledger with rows in each of the ledger's tables, and in one that Copy has never heard of.
func filled(t *testing.T, path string) (*world, *sqlstore.DB) {
	w, db := opened(t, path)
	text := awkward()
	done := w.sent(write("r", "done", text, identity("order", 0)), occurred)
	w.escalate(w.sent(write("r", "doubted", "b", keyed), unknown))
	w.decide(w.ask(store.KindApproval, "r", "pay"), store.Approve)
	w.ok(w.Keep(w.ctx, &store.Kept{Run: "r", Step: "read", Result: text}, &store.Journal{Run: store.Run{ID: "r", Spent: store.Spent{Cost: 2}}, Events: []string{"1", text}}))
	w.ok(db.Exec(w.ctx, addedTable))
	w.ok(db.Exec(w.ctx, "INSERT INTO setback_added VALUES (?, ?, 1), (?, ?, NULL)", done.ID, []byte(text), done.ID, []byte{}))
	return w, db
}

func copiesWhole(t *testing.T, location string) {
	path := sqlitePath(t)
	_, writer := filled(t, path)
	w, to := opened(t, location)
	w.ok(to.Exec(w.ctx, addedTable))
	from := open(t, path)
	w.says(errorOf(sqlstore.Copy(w.ctx, from, to)), "is in use")
	w.says(errorOf(sqlstore.Copy(w.ctx, to, from)), "only from SQLite to PostgreSQL")
	w.ok(writer.Close())
	server, remote := open(t, path), write("r", "remote", "d")
	remote.Remote = true
	must(server.Claim(w.ctx, remote, nil))
	w.says(errorOf(sqlstore.Copy(w.ctx, from, to)), "is in use")
	w.ok(server.Close())

	before := must(from.Dump(w.ctx))
	copied := must(sqlstore.Copy(w.ctx, from, to))
	w.equal(len(copied), len(before))
	for _, table := range copied {
		w.equal(int(table.Rows), len(before[table.Table]))
	}
	w.equal(sorted(must(to.Dump(w.ctx, slices.Collect(maps.Keys(before))...))), sorted(before))
	w.equal(sorted(must(from.Dump(w.ctx))), sorted(before))
	w.claim(write("r", "done", "other"), store.Conflict)
	w.claim(write("r", "doubted", "b"), store.Unsettled)
	w.fresh(write("r", "approved", "c", needing("pay")))
	w.says(errorOf(sqlstore.Copy(w.ctx, from, to)), "is not empty")
}

func copyFailsWhole(t *testing.T, location string) {
	path := sqlitePath(t)
	w, writer := filled(t, path)
	w.ok(writer.Close())
	to := open(t, location)
	w.says(errorOf(sqlstore.Copy(w.ctx, open(t, path), to)), "setback_added")
	w.ok(to.Exec(w.ctx, addedTable+"; ALTER TABLE setback_added ADD CHECK (score < 0)"))
	w.says(errorOf(sqlstore.Copy(w.ctx, open(t, path), to)), "setback_added")
	lists(w, must(to.Runs(w.ctx, 0)))
}

func sorted(dump map[string][]map[string]any) (rows []string) {
	for table, all := range dump {
		for _, row := range all {
			rows = append(rows, fmt.Sprint(table, row))
		}
	}
	slices.Sort(rows)
	return rows
}
