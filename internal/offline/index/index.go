// Package index keeps the audits of discovered sessions in a SQLite file, so that a later
// audit reads only what has changed, and results outlive the sessions that an agent deletes.
package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/setback-dev/setback/internal/base/sqlitefile"
)

// The file's header has both: applicationID tells an index from other databases.
const (
	applicationID = 0x53426978
	schemaVersion = 1
)

const schema = `
CREATE TABLE families (
	key INTEGER NOT NULL, place INTEGER NOT NULL, stamp INTEGER NOT NULL, checksum INTEGER NOT NULL,
	contents BLOB NOT NULL, results BLOB NOT NULL, UNIQUE (key, place)
);
CREATE TABLE advice (problem TEXT NOT NULL, project TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (problem, project));`

// Pages are read once, so a large cache would only cost time. Every transaction is short,
// so the rollback journal does, which unlike a WAL works in a home on a network drive.
const connectionOptions = "mode=rw&_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=page_size(16384)&_pragma=cache_size(-256)"

var errDamaged = errors.New("it is damaged, or is no index: move it away to start a new one")

// explained adds advice to SQLite's word for a damaged file.
func explained(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok && (e.Code() == sqlite3.SQLITE_CORRUPT || e.Code() == sqlite3.SQLITE_NOTADB) {
		return fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return err
}

// Index is an open index. Several processes may use one file at once.
type Index struct {
	db *sql.DB
	// size is that of the file when it was opened.
	size int64
}

// Open creates the index if need be, private to this user. It refuses a file that is newer
// than this program or is not an index, and leaves it as it is.
func Open(ctx context.Context, path string) (*Index, error) {
	path, err := sqlitefile.Create(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	// SQLite would take a file of one byte for an empty database.
	if info.Size() == 1 {
		return nil, errDamaged
	}
	db, err := sql.Open("sqlite", sqlitefile.URL(path, connectionOptions))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	x := &Index{db, info.Size()}
	if err := x.prepare(ctx); err != nil {
		x.Close()
		return nil, explained(err)
	}
	return x, nil
}

// Close releases the file. Everything has been committed by then.
func (x *Index) Close() { _ = x.db.Close() }

// prepare writes nothing to an index that has its tables.
func (x *Index) prepare(ctx context.Context) error {
	if empty, err := inspect(x.db.QueryRowContext(ctx, headerQuery)); err != nil || !empty {
		return err
	}
	return x.write(ctx, func(tx *sql.Tx) error {
		// Another process may have got here first.
		if empty, err := inspect(tx.QueryRowContext(ctx, headerQuery)); err != nil || !empty {
			return err
		}
		_, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d", schema, applicationID, schemaVersion))
		return err
	})
}

const headerQuery = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"

func inspect(header *sql.Row) (empty bool, _ error) {
	var application, version, objects int64
	switch err := header.Scan(&application, &version, &objects); {
	case err != nil:
		return false, err
	case application == 0 && objects == 0:
		return true, nil
	case application != applicationID:
		return false, errors.New("it is another database, not a Setback index")
	case version > schemaVersion:
		return false, fmt.Errorf("a newer Setback wrote it (schema %d, and this one knows %d): upgrade Setback", version, schemaVersion)
	}
	return false, nil
}

func (x *Index) write(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := x.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (x *Index) eachRow(ctx context.Context, visit func(*sql.Rows) error, query string) error {
	rows, err := x.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
