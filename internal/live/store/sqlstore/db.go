// Package sqlstore keeps the ledger in SQLite or PostgreSQL.
package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// DB is a ledger in a database. It is safe for concurrent use, and by several processes.
type DB struct {
	store.Store
	database database
	// name is the path, or the server and database without credentials.
	name   string
	closed atomic.Bool
	// owners is nil where a process's death cannot be known.
	owners *owners
	// clock, if set, stands in for the database's.
	clock func() time.Time
}

// access is what a transaction may do.
type access uint8

const (
	reading access = iota
	writing
	// maintaining is writing with no time limit, while no other process maintains.
	maintaining
)

// database is what differs between SQLite and PostgreSQL.
type database interface {
	// transact runs a serializable transaction, again if need be, and rolls back on an error.
	transact(context.Context, access, func(*tx) error) error
	// explain puts a fault in plain words.
	explain(error) error
	// dialect is "sqlite" or "postgres".
	dialect() string
	close() error
}

// Open opens the ledger at a postgres:// URL, or else in the SQLite file at a path.
func Open(ctx context.Context, location string) (*DB, error) {
	if IsPostgres(location) {
		return OpenPostgres(ctx, location)
	}
	return OpenSQLite(ctx, location)
}

// IsPostgres reports whether a location is a PostgreSQL URL.
func IsPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

func newDB(name string, d database) *DB {
	db := &DB{database: d, name: name}
	db.Store = store.New(backend{db})
	return db
}

// String names the ledger, without credentials.
func (db *DB) String() string { return db.name }

// read runs a transaction that sees one snapshot and cannot write.
func (db *DB) read(ctx context.Context, fn func(*tx) error) error { return db.run(ctx, reading, fn) }

// write runs a serializable transaction, and returns once it is on disk. An error from fn rolls it back.
// It may call fn more than once, so fn must set its results afresh and touch nothing outside the database.
func (db *DB) write(ctx context.Context, fn func(*tx) error) error { return db.run(ctx, writing, fn) }

func (db *DB) run(ctx context.Context, a access, fn func(*tx) error) error {
	if db.closed.Load() {
		return store.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var refusal error
	err := db.database.transact(ctx, a, func(t *tx) error {
		if db.clock != nil {
			t.now = db.clock()
		}
		refusal = fn(t)
		if t.err != nil {
			refusal = nil
			return t.err
		}
		return refusal
	})
	refused := refusal != nil && errors.Is(err, refusal)
	if err == nil || refused {
		return err
	}
	return db.fault(err)
}

func (db *DB) fault(err error) error {
	return fmt.Errorf("ledger %s: %w", db.name, db.database.explain(err))
}

// backend is a DB as the ledger's rules see it.
type backend struct{ db *DB }

func (b backend) View(ctx context.Context, read func(store.Rows)) error {
	for {
		// An owner found dead during the read may have reported after the snapshot was taken.
		known := b.db.owners.deaths()
		err := b.db.read(ctx, b.onRows(read))
		if err != nil || b.db.owners.deaths() == known {
			return err
		}
	}
}

func (b backend) Update(ctx context.Context, change func(store.Rows)) error {
	return b.db.write(ctx, b.onRows(change))
}

func (b backend) onRows(fn func(store.Rows)) func(*tx) error {
	return func(t *tx) error {
		fn(&rows{tx: t, owners: b.db.owners})
		return nil
	}
}

func (b backend) Close() error {
	db := b.db
	if db.closed.Swap(true) {
		return nil
	}
	if db.owners != nil {
		db.owners.leave(db.database)
	}
	if err := db.database.close(); err != nil {
		return db.fault(err)
	}
	return nil
}
