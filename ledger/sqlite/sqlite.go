// Package sqlite keeps Setback's ledger in a file. It is pure Go, and needs no set-up.
package sqlite

import (
	"context"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// Open opens the ledger in a file on a local disk, and creates it if need be, readable only by this user.
// Several processes may use it at once. A file that is corrupt, was written by a newer Setback
// or is not a ledger is refused, and left as it is.
//
// Close the ledger after the guards that use it: a write that is still out then counts as abandoned.
func Open(ctx context.Context, path string) (*setback.Ledger, error) {
	db, err := sqlstore.OpenSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	return (*setback.Ledger)(store.NewHandle(db)), nil
}
