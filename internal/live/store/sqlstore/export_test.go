package sqlstore

import (
	"context"
	"errors"
	"time"
)

// SetClock replaces the database's clock.
func (db *DB) SetClock(now func() time.Time) { db.clock = now }

// SetWait replaces every limit on waiting for the database.
func (db *DB) SetWait(d time.Duration) {
	switch database := db.database.(type) {
	case *sqliteFile:
		database.lockWait = d
	case *postgres:
		database.answerWait, database.confirmWait = d, d
	}
}

// Exec runs a statement on a connection that writes.
func (db *DB) Exec(ctx context.Context, statement string, args ...any) error {
	return db.write(ctx, func(t *tx) error {
		t.exec(statement, args...)
		return nil
	})
}

// Value returns the first value of a query on a connection that writes.
func (db *DB) Value(ctx context.Context, query string) (value any, err error) {
	err = db.write(ctx, func(t *tx) error {
		t.query(query).scan(&value)
		return nil
	})
	return value, err
}

// Hold keeps a writing transaction open, after a statement, until during returns.
func (db *DB) Hold(ctx context.Context, statement string, during func()) error {
	return db.write(ctx, func(t *tx) error {
		if t.exec(statement); t.err == nil {
			during()
		}
		return nil
	})
}

// TidyReceipts does what a PostgreSQL ledger does now and then.
func (db *DB) TidyReceipts(ctx context.Context) { db.database.(*postgres).tidy(ctx) }

// SetConfirmWait replaces the time for which a PostgreSQL ledger looks for a lost commit.
func (db *DB) SetConfirmWait(d time.Duration) { db.database.(*postgres).confirmWait = d }

// Dump lists the rows of the given tables, or of all of a SQLite ledger's, in no order.
func (db *DB) Dump(ctx context.Context, tables ...string) (map[string][]map[string]any, error) {
	dump := map[string][]map[string]any{}
	return dump, db.read(ctx, func(t *tx) error {
		if tables == nil {
			tables = tablesOf(t)
		}
		for _, table := range tables {
			empty, err := t.conn.QueryContext(ctx, "SELECT * FROM "+table+" LIMIT 0")
			if err != nil {
				return err
			}
			columns, err := empty.Columns()
			t.fail(errors.Join(err, empty.Close()))
			places := make([]any, len(columns))
			for i := range places {
				places[i] = new(any)
			}
			dump[table] = nil
			t.query("SELECT * FROM "+table).each(func() {
				row := map[string]any{}
				for i, column := range columns {
					row[column] = *places[i].(*any)
				}
				dump[table] = append(dump[table], row)
			}, places...)
		}
		return nil
	})
}
