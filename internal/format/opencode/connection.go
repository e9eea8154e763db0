package opencode

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/base/sqlitefile"
)

// Database reads OpenCode's SQLite file, from any goroutine, and never writes to it or beside it. Close it after use.
type Database struct {
	path string

	mu     sync.Mutex
	pool   *sql.DB
	access access
}

// NewDatabase opens nothing until it is read.
func NewDatabase(path string) *Database { return &Database{path: path} }

// Close lets go of the file.
func (d *Database) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closePool()
}

func (d *Database) closePool() {
	if d.pool != nil {
		_ = d.pool.Close()
		d.pool = nil
	}
}

// access is a way to open the file. What was read is sound only if the access is still the same afterwards.
type access struct {
	url string
	// These are set if no lock keeps a writer from changing the file.
	size, modified int64
}

// accessNow avoids SQLite's usual way to read, which creates the files -wal and -shm and leaves them behind.
func (d *Database) accessNow() (access, error) {
	path, err := filepath.Abs(d.path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return access{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return access{}, err
	}
	if !info.Mode().IsRegular() {
		return access{}, errors.New("a database must be a file of its own")
	}
	var options string
	switch {
	case !exists(path + "-wal"):
		options = "mode=ro&immutable=1"
	case !exists(path + "-shm"):
		// It is a copy. In this mode SQLite indexes the log in its own memory.
		options = "mode=ro&_pragma=locking_mode(exclusive)&vfs=" + locklessVFS()
	default:
		// OpenCode is running, or was killed.
		return access{url: sqlitefile.URL(path, "mode=ro&readonly_shm=1&_pragma=busy_timeout(5000)")}, nil
	}
	return access{sqlitefile.URL(path, options), info.Size(), info.ModTime().UnixNano()}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func locklessVFS() string {
	if runtime.GOOS == "windows" {
		return "win32-none"
	}
	return "unix-none"
}

// view calls read on one state of the database. It calls it again if OpenCode starts or stops meanwhile.
func (d *Database) view(ctx context.Context, read func(*sql.Tx) error) (err error) {
	const attempts = 10
	for attempt := range attempts {
		var before access
		if before, err = d.accessNow(); err != nil {
			return err
		}
		err = d.transaction(ctx, before, read)
		if after, _ := d.accessNow(); after != before {
			err = errors.New("the database kept changing while it was read")
		} else if !lostItsLog(err) {
			return err
		}
		d.Close()
		_ = pause.For(ctx, time.Duration(attempt*attempt)*time.Millisecond)
	}
	return err
}

// lostItsLog knows the errors of a connection whose -wal and -shm files were replaced, or are still being set up.
func lostItsLog(err error) bool {
	failed, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	primaryCode := failed.Code() & 0xff
	return primaryCode == sqlite3.SQLITE_IOERR || primaryCode == sqlite3.SQLITE_CANTOPEN || primaryCode == sqlite3.SQLITE_READONLY
}

func (d *Database) transaction(ctx context.Context, a access, read func(*sql.Tx) error) error {
	tx, err := d.begin(ctx, a)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return read(tx)
}

func (d *Database) begin(ctx context.Context, a access) (*sql.Tx, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if d.pool == nil || d.access != a {
		d.closePool()
		connector, err := sqlite.NewConnector(a.url)
		if err != nil {
			return nil, err
		}
		d.pool = sql.OpenDB(logKeeper{connector})
		d.pool.SetMaxIdleConns(runtime.GOMAXPROCS(0))
		d.access = a
	}
	return d.pool.BeginTx(ctx, nil)
}

// logKeeper's connections never delete the -wal file. One that takes no locks would, when it closes, though OpenCode has it open.
type logKeeper struct{ driver.Connector }

func (k logKeeper) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := k.Connector.Connect(ctx)
	if control, ok := conn.(sqlite.FileControl); ok {
		if _, err = control.FileControlPersistWAL("main", 1); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, err
}

// scan puts each row in columns and calls visit, until that returns false.
func scan(rows *sql.Rows, columns []any, visit func() bool) error {
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil || !visit() {
			return err
		}
	}
	return rows.Err()
}

// collect returns a query's rows. columns lists the fields to fill.
func collect[T any](ctx context.Context, tx *sql.Tx, columns func(*T) []any, query string, arguments ...any) (list []T, err error) {
	rows, err := tx.QueryContext(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	var row T
	err = scan(rows, columns(&row), func() bool {
		list = append(list, row)
		return true
	})
	return list, err
}
