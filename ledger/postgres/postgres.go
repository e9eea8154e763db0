// Package postgres keeps Setback's ledger in PostgreSQL, for replicas on several machines.
package postgres

import (
	"context"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// Open opens the ledger in the database that a postgres:// URL names, and creates or upgrades its tables.
// Replicas may do so at the same moment. What the URL leaves out is read from PGPASSWORD, ~/.pgpass and the like.
//
// The database must be reachable now. If it goes away later, writes are refused until it is back.
func Open(ctx context.Context, url string) (*setback.Ledger, error) {
	db, err := sqlstore.OpenPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	return (*setback.Ledger)(store.NewHandle(db)), nil
}
