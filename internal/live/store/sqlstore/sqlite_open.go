package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/sqlitefile"
)

// checkedSize is the largest file whose every page is checked on opening. In a larger one, a bad page fails the transaction that reads it.
const checkedSize = 32 << 20

// OpenSQLite opens the ledger in a file, which it creates if need be, private to this user.
// It refuses a file that is corrupt, newer or not a ledger, and does not change it.
func OpenSQLite(ctx context.Context, path string) (*DB, error) { return openSQLite(ctx, path, false) }

// OpenBriefly is Open for a process that makes one transaction. It does not check a file's every page,
// so that its cost does not grow with the ledger, and a bad page fails the transaction that reads it.
func OpenBriefly(ctx context.Context, location string) (*DB, error) {
	if IsPostgres(location) {
		return OpenPostgres(ctx, location)
	}
	return openSQLite(ctx, location, true)
}

func openSQLite(ctx context.Context, path string, isBrief bool) (*DB, error) {
	if scheme, _, ok := strings.Cut(path, "://"); ok {
		// The rest may hold a password.
		return nil, fmt.Errorf("a ledger is a file's path or a postgres:// URL, not a %s:// URL", scheme)
	}
	if strings.Contains(path, "password=") || strings.Contains(path, "dbname=") {
		return nil, errors.New("a PostgreSQL ledger is named by a postgres:// URL, not by keywords")
	}
	if path == "" || path == ":memory:" {
		return nil, errors.New("a ledger needs a file's path")
	}
	file, err := sqlitefile.Create(path)
	if err != nil {
		return nil, fmt.Errorf("ledger %s: %w", path, err)
	}
	s := &sqliteFile{
		writer: connect(file, 1, "mode=rw&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=foreign_keys(1)&_pragma=journal_size_limit(67108864)"),
		reader: connect(file, readers, "mode=rw&_pragma=query_only(1)"),
		turn:   make(chan struct{}, 1), lockWait: lockWait,
	}
	db := newDB(path, s)
	if isBrief {
		// Each connection reads the schema.
		s.reader = s.writer
	}
	if !isBrief || !db.isReady(ctx) {
		err = db.prepare(ctx, s, file)
	}
	if err == nil {
		s.opened, err = identify(file, file+"-wal")
	}
	if err != nil {
		_ = s.close()
		return nil, err
	}
	db.owners = &owners{dir: file + "-owners"}
	return db, nil
}

// isReady reports whether the file is a ledger of this very version, in WAL mode.
func (db *DB) isReady(ctx context.Context) bool {
	var mode string
	var pending [][]string
	err := db.read(ctx, func(t *tx) error {
		t.query("PRAGMA journal_mode").scan(&mode)
		_, pending = schemaVersion(t, "sqlite")
		return nil
	})
	return err == nil && mode == "wal" && len(pending) == 0
}

func (db *DB) prepare(ctx context.Context, s *sqliteFile, file string) error {
	err := inspect(ctx, file)
	if err == nil {
		err = s.useWAL(ctx)
	}
	if err != nil {
		return db.fault(err)
	}
	return db.migrate(ctx)
}

func identify(paths ...string) (map[string]fs.FileInfo, error) {
	files := map[string]fs.FileInfo{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		files[path] = info
	}
	return files, nil
}

func connect(file string, connections int, options string) *sql.DB {
	pool := sql.OpenDB(sqliteConnector(sqlitefile.URL(file, options)))
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool
}

// inspect makes sure that a file is empty, or a sound ledger that this program knows.
func inspect(ctx context.Context, file string) error {
	// A connection that can write folds an abandoned WAL into the file as it closes, and one that cannot leaves a new WAL behind.
	options := "mode=rw&_pragma=query_only(1)"
	if _, err := os.Stat(file + "-wal"); err == nil {
		options = "mode=ro"
	}
	pool := connect(file, 1, options)
	defer pool.Close()
	return whileBusy(ctx, time.Now().Add(lockWait), func() error {
		return sqliteTransaction(ctx, pool, "BEGIN", func(t *tx) error {
			var objects, size int64
			t.query("SELECT count(*) FROM sqlite_schema").scan(&objects)
			t.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").scan(&size)
			if version, _ := schemaVersion(t, "sqlite"); version == 0 && objects > 0 {
				t.fail(errors.New("it is another program's database, not a Setback ledger"))
			}
			// SQLite takes a file of one byte for an empty database.
			if info, err := os.Stat(file); err == nil && info.Size() == 1 {
				t.fail(errors.New("it is corrupt, or not a Setback ledger"))
			}
			var verdict string
			if size <= checkedSize && t.query("PRAGMA quick_check(1)").scan(&verdict) && verdict != "ok" {
				t.fail(fmt.Errorf("it is corrupt, and must be restored from a backup: %s", strings.Join(strings.Fields(verdict), " ")))
			}
			return t.err
		})
	})
}

func (s *sqliteFile) useWAL(ctx context.Context) error {
	return whileBusy(ctx, time.Now().Add(s.lockWait), func() error {
		var mode string
		if err := s.writer.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode); err != nil || mode == "wal" {
			return err
		}
		return errors.New("its file system does not allow a write-ahead log: use a local disk")
	})
}
