package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/live/store"
)

const (
	connections    = 8
	connectTimeout = 5 * time.Second
	// answerWait bounds a transaction with its retries, and confirmWait the search for a lost commit.
	answerWait  = 15 * time.Second
	confirmWait = 5 * time.Second
	// receiptAge is far beyond the time for which a client looks for its receipt.
	receiptAge = time.Hour
	tidyEvery  = 2000
	// duplicateRetries is bounded, since a duplicate that no race caused never goes away.
	duplicateRetries = 20

	serverTime = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000"
	// A paused replica must not hold its locks for long. A sequential scan would make every transaction conflict with every other.
	settings = `SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL synchronous_commit = on;
		SET LOCAL enable_seqscan = off; SET LOCAL jit = off`
	// The lock's number spells "setback". Each statement after it sees what the last holder committed.
	beginMaintaining = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s';
		SET LOCAL synchronous_commit = on; SELECT pg_advisory_xact_lock(32481172862886763)`
)

type postgres struct {
	pool                    *sql.DB
	answerWait, confirmWait time.Duration
	// contended is held by a transaction that has lost twice, so that this process's losers do not defeat each other.
	contended chan struct{}
	queries   sync.Map
}

// OpenPostgres opens the ledger in the database that a URL names, and creates its tables if need be.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	// Given no URL, the driver would connect to whatever the environment names.
	if !IsPostgres(url) {
		return nil, errors.New("a PostgreSQL ledger is named by a postgres:// URL")
	}
	config, err := pgx.ParseConfig(url)
	// A slash in a password puts the rest of it in the database's name.
	if err != nil || strings.Contains(config.Database, "@") {
		// The driver's message repeats the URL, and cannot always tell which part is the password.
		return nil, errors.New("the ledger's URL cannot be read: it should look like postgres://USER@HOST:PORT/DATABASE?sslmode=require, " +
			"with any punctuation in a password percent-encoded, and name only certificate files that exist")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "setback")
	if config.ValidateConnect == nil {
		// After a failover the name may lead to a standby, whose connections must not stay in the pool.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	p := &postgres{
		pool:       stdlib.OpenDB(*config),
		answerWait: answerWait, confirmWait: confirmWait, contended: make(chan struct{}, 1),
	}
	p.pool.SetMaxOpenConns(connections)
	p.pool.SetMaxIdleConns(connections)
	db := newDB("postgres://"+net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))+"/"+config.Database, p)
	if err := db.migrate(ctx); err != nil {
		_ = p.close()
		return nil, err
	}
	return db, nil
}

func (*postgres) dialect() string { return "postgres" }

func (p *postgres) close() error { return p.pool.Close() }

func (p *postgres) transact(caller context.Context, a access, fn func(*tx) error) error {
	ctx := caller
	if a != maintaining {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(caller, p.answerWait)
		defer cancel()
	}
	for losses, breaks := 0, 0; ; {
		again, err := p.attempt(ctx, a, fn)
		switch {
		case err == nil:
			if a == writing && mathrand.N(tidyEvery) == 0 {
				p.tidy(ctx)
			}
			return nil
		case errors.Is(err, store.ErrUnconfirmed):
			return err
		case caller.Err() != nil:
			return fmt.Errorf("the database had not answered: %w", caller.Err())
		case ctx.Err() != nil:
			return fmt.Errorf("the database did not answer within %s", p.answerWait)
		case isConflict(err) || (isDuplicate(err) && losses < duplicateRetries):
			losses++
			if losses == 2 {
				select {
				case p.contended <- struct{}{}:
					defer func() { <-p.contended }()
				case <-ctx.Done():
				}
			}
			// The next attempt reports a context that has ended.
			_ = jitter(ctx, time.Millisecond<<min(losses, 5))
		case again && breaks <= connections:
			// After a restart, every connection in the pool is broken.
			breaks++
		default:
			return err
		}
	}
}

// attempt runs a transaction once. Again means that its connection broke, and it did not commit.
func (p *postgres) attempt(ctx context.Context, a access, fn func(*tx) error) (again bool, err error) {
	conn, err := p.pool.Conn(ctx)
	if err != nil {
		return false, err
	}
	release := sync.OnceValue(func() bool { return release(ctx, conn) })
	defer release()

	t, receipt := &tx{ctx: ctx, conn: conn, rewrite: p.numbered}, rand.Text()
	begin(t, a, receipt)
	err = t.err
	if err == nil {
		err = fn(t)
	}
	if err != nil {
		return release(), err
	}
	// A caller who gives up now would only leave the commit in doubt.
	commit, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.answerWait)
	defer cancel()
	if _, err = conn.ExecContext(commit, "COMMIT"); err == nil {
		return false, nil
	}
	broken := release()
	if !broken || a != writing {
		return broken && a == reading, err
	}
	saved, unknown := p.confirm(ctx, receipt)
	if unknown != nil {
		return false, fmt.Errorf("%w: %w", store.ErrUnconfirmed, unknown)
	}
	if saved {
		return false, nil
	}
	return true, err
}

func begin(t *tx, a access, receipt string) {
	switch a {
	case reading:
		t.exec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		t.query("SELECT " + serverTime).scan(&t.now)
	case maintaining:
		t.exec(beginMaintaining)
		t.query("SELECT " + serverTime).scan(&t.now)
	case writing:
		t.exec("BEGIN ISOLATION LEVEL SERIALIZABLE; " + settings)
		t.query("INSERT INTO setback_receipts (token, at) VALUES (?, "+serverTime+") RETURNING at", receipt).scan(&t.now)
	}
}

// release rolls back whatever is open, returns the connection to the pool, and reports whether it was broken.
func release(ctx context.Context, conn *sql.Conn) (broken bool) {
	defer conn.Close()
	err := conn.Raw(func(raw any) error {
		c := raw.(*stdlib.Conn).Conn()
		if !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			if _, err := c.Exec(ctx, "ROLLBACK"); err != nil {
				return driver.ErrBadConn
			}
		}
		if c.IsClosed() {
			return driver.ErrBadConn
		}
		return nil
	})
	return err != nil
}

// confirm learns whether a transaction committed, by trying to save its receipt. That
// waits for the transaction if it is still running, and afterwards it can never commit.
func (p *postgres) confirm(ctx context.Context, receipt string) (saved bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.confirmWait)
	defer cancel()
	// An earlier try of this loop may itself have been saved, so a negative time marks the receipt as void.
	const void = `INSERT INTO setback_receipts (token, at) VALUES ($1, -` + serverTime + `)
		ON CONFLICT (token) DO UPDATE SET at = setback_receipts.at RETURNING at > 0`
	for {
		fault := p.pool.QueryRowContext(ctx, void, receipt).Scan(&saved)
		if fault == nil {
			return saved, nil
		}
		if ctx.Err() == nil || err == nil {
			err = fault
		}
		if jitter(ctx, 100*time.Millisecond) != nil {
			return false, err
		}
	}
}

// tidy removes old receipts. If it fails, a later call makes up for it.
func (p *postgres) tidy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = p.pool.ExecContext(ctx, `DELETE FROM setback_receipts WHERE token IN (SELECT token FROM setback_receipts
		WHERE abs(at) < (SELECT `+serverTime+`) - $1 LIMIT $2 FOR UPDATE SKIP LOCKED)`, int64(receiptAge), 4*tidyEvery)
}

// numbered turns each ? into $1, $2 and so on.
func (p *postgres) numbered(query string) string {
	if known, ok := p.queries.Load(query); ok {
		return known.(string)
	}
	parts := strings.Split(query, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = "$" + strconv.Itoa(i) + parts[i]
	}
	numbered := strings.Join(parts, "")
	p.queries.Store(query, numbered)
	return numbered
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// isConflict reports a serialization failure or a deadlock.
func isConflict(err error) bool { return sqlState(err) == "40001" || sqlState(err) == "40P01" }

// isDuplicate reports a unique index's refusal, which is how some races for one key end.
func isDuplicate(err error) bool { return sqlState(err) == "23505" }

func (p *postgres) explain(err error) error {
	text := strings.Join(strings.Fields(err.Error()), " ")
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	switch state := sqlState(err); {
	case state == "53100":
		text = "the database's disk is full: " + text
	case refused && (state == "" || strings.HasPrefix(state, "57")):
		text = "the database cannot be reached: " + text
	}
	return reworded{text, err}
}

type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }

// jitter sleeps for between half of the time and all of it.
func jitter(ctx context.Context, d time.Duration) error {
	return pause.For(ctx, d/2+mathrand.N(d/2))
}
