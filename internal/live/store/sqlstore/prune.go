package sqlstore

import (
	"context"
	"time"
)

// pruners tidy the tables that the ledger's own rules do not know of.
var pruners = []func(ctx context.Context, db *DB, age time.Duration) error{pruneSpans, pruneMessages}

// Prune is store.Store's, over every table.
func (db *DB) Prune(ctx context.Context, age time.Duration) (int, error) {
	runs, err := db.Store.Prune(ctx, age)
	for i := 0; i < len(pruners) && err == nil; i++ {
		err = pruners[i](ctx, db, age)
	}
	return runs, err
}
