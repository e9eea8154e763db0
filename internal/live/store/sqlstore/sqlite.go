package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// lockWait is how long a transaction waits for another process's lock.
	lockWait = 10 * time.Second
	readers  = 4
)

// sqliteFile has one writing connection, for which goroutines queue in order, and a few that only read.
type sqliteFile struct {
	writer, reader *sql.DB
	turn           chan struct{}
	lockWait       time.Duration
	// opened has the database and its log as they were found, by path.
	opened map[string]fs.FileInfo
}

func (*sqliteFile) dialect() string { return "sqlite" }

func (s *sqliteFile) close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

func (s *sqliteFile) transact(ctx context.Context, a access, fn func(*tx) error) error {
	deadline := time.Now().Add(s.lockWait)
	if a == reading {
		return s.transactInPlace(ctx, deadline, s.reader, "BEGIN", fn)
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return fmt.Errorf("it was still locked or busy: %w", ctx.Err())
	}
	return s.transactInPlace(ctx, deadline, s.writer, "BEGIN IMMEDIATE", fn)
}

func (s *sqliteFile) transactInPlace(ctx context.Context, deadline time.Time, pool *sql.DB, begin string, fn func(*tx) error) error {
	return whileBusy(ctx, deadline, func() error {
		if err := s.checkInPlace(); err != nil {
			return err
		}
		return sqliteTransaction(ctx, pool, begin, fn)
	})
}

// checkInPlace is needed because SQLite goes on writing to a deleted file, which no restart would find.
func (s *sqliteFile) checkInPlace() error {
	for path, opened := range s.opened {
		found, err := os.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err != nil || !os.SameFile(opened, found) {
			return fmt.Errorf("%s was removed or replaced while in use, so nothing more can be recorded: put it back, or restart", filepath.Base(path))
		}
	}
	return nil
}

// whileBusy does the waiting in place of SQLite, whose own wait cannot be cancelled and lets a busy process starve the others.
func whileBusy(ctx context.Context, deadline time.Time, try func() error) error {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		err := try()
		code := sqliteCode(err)
		busy := code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_PROTOCOL
		if !busy || time.Now().After(deadline) {
			return err
		}
		if cancelled := jitter(ctx, pause); cancelled != nil {
			return fmt.Errorf("%w (%w)", err, cancelled)
		}
	}
}

func sqliteTransaction(ctx context.Context, pool *sql.DB, begin string, fn func(*tx) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A transaction is short, and one that is never interrupted is never in doubt.
	t := &tx{ctx: context.WithoutCancel(ctx), conn: conn}
	t.exec(begin)
	if t.err != nil {
		return t.err
	}
	committed := false
	defer func() {
		if !committed {
			// This fails only if SQLite has rolled back already.
			_, _ = conn.ExecContext(t.ctx, "ROLLBACK")
		}
	}()
	t.now = time.Now().UTC()
	if err := fn(t); err != nil {
		return err
	}
	t.exec("COMMIT")
	committed = t.err == nil
	return t.err
}

// sqliteCode is an error's primary result code, or 0.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func (*sqliteFile) explain(err error) error {
	switch sqliteCode(err) {
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full: %w", err)
	case sqlite3.SQLITE_IOERR:
		return fmt.Errorf("the disk is full, over its quota or failing: %w", err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("another process holds it locked: %w", err)
	case sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("it is corrupt, and must be restored from a backup: %w", err)
	case sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("it is corrupt, or not a Setback ledger: %w", err)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("this user must be able to write to it and to its folder: %w", err)
	}
	return err
}
