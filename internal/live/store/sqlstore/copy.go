package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Copied is how many rows of a table were copied.
type Copied struct {
	Table string
	Rows  int64
}

// Copy puts all of a SQLite ledger into an empty PostgreSQL one, in one transaction. The source does not change.
func Copy(ctx context.Context, from, to *DB) (copied []Copied, _ error) {
	if from.database.dialect() != "sqlite" || to.database.dialect() != "postgres" {
		return nil, errors.New("a ledger can be copied only from SQLite to PostgreSQL")
	}
	// The source's write lock keeps it still until the target has committed.
	err := from.write(ctx, func(source *tx) error {
		if from.owners.anyAlive() {
			return fmt.Errorf("ledger %s is in use, and what is written after a copy would be missing from it: stop its processes first", from)
		}
		tables := tablesOf(source)
		return to.run(ctx, maintaining, func(target *tx) error {
			copied = nil
			if err := lockEmpty(target, to, tables); err != nil {
				return err
			}
			for _, table := range tables {
				copied = append(copied, Copied{table, copyTable(source, target, table)})
			}
			carryDeaths(&rows{tx: target}, from.owners)
			return source.err
		})
	})
	if err != nil {
		return nil, err
	}
	return copied, nil
}

// tablesOf lists a SQLite ledger's tables in order of creation, which puts each after those that it refers to.
func tablesOf(t *tx) (tables []string) {
	var name string
	t.query(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'setback_schema' AND substr(name, 1, 7) != 'sqlite_'
		ORDER BY rowid`).each(func() { tables = append(tables, name) }, &name)
	return tables
}

func quoted(table string) string { return pgx.Identifier{table}.Sanitize() }

func lockEmpty(t *tx, db *DB, tables []string) error {
	var used []string
	for _, table := range tables {
		var one int
		t.exec("LOCK TABLE " + quoted(table) + " IN EXCLUSIVE MODE")
		if t.query("SELECT 1 FROM " + quoted(table) + " LIMIT 1").scan(&one) {
			used = append(used, table)
		}
	}
	if len(used) > 0 {
		return fmt.Errorf("ledger %s is not empty (it has rows in %s), so nothing was copied", db, strings.Join(used, ", "))
	}
	return nil
}

// copyTable streams the stored values as they are, since both databases encode them alike.
func copyTable(source, target *tx, table string) (n int64) {
	if source.err != nil || target.err != nil {
		return 0
	}
	stored, err := source.conn.QueryContext(source.ctx, "SELECT * FROM "+quoted(table))
	if err != nil {
		source.fail(err)
		return 0
	}
	defer stored.Close()
	columns, err := stored.Columns()
	source.fail(err)
	values, places := make([]any, len(columns)), make([]any, len(columns))
	for i := range places {
		places[i] = &values[i]
	}
	next := pgx.CopyFromFunc(func() ([]any, error) {
		if !stored.Next() {
			source.fail(stored.Err())
			return nil, source.err
		}
		source.fail(stored.Scan(places...))
		for i, value := range values {
			if blob, ok := value.([]byte); ok && blob == nil {
				values[i] = []byte{}
			}
		}
		return values, source.err
	})
	target.fail(target.conn.Raw(func(raw any) (err error) {
		n, err = raw.(*stdlib.Conn).Conn().CopyFrom(target.ctx, pgx.Identifier{table}, columns, next)
		return err
	}))
	return n
}

// carryDeaths records which attempts have lost their senders, which PostgreSQL could never find out.
func carryDeaths(r *rows, owners *owners) {
	for _, e := range r.AllUnfinished() {
		e.Tries = slices.Clone(e.Tries)
		for i := range e.Tries {
			if try := &e.Tries[i]; try.Out && try.Owner != "" && owners.dead(try.Owner) {
				try.Out, try.Lease = false, r.now
				e.QuietSince = r.now
				e.Fence++
				r.PutEffect(e)
			}
		}
	}
}
