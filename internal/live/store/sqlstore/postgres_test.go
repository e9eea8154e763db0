package sqlstore_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

func TestPostgresGoesAwayAndComesBack(t *testing.T) {
	server := pgtest.Start(t)
	location := strings.Replace(server.URL(t), "postgres@", "postgres:hunter2@", 1)
	db := open(t, location)
	w, in := newWorld(t, db), write("r", "s", "a")
	in.Lease = time.Hour
	e := w.fresh(in)

	server.Crash()
	for _, err := range []error{errorOf(w.Claim(w.ctx, write("r", "s2", "b"), nil)), errorOf(w.Effect(w.ctx, e.ID)), errorOf(sqlstore.Open(w.ctx, location))} {
		if w.says(err, "the database cannot be reached"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password shows in %q", err)
		}
	}
	server.Resume()
	// Its owner's connections have all closed, which proves nothing.
	w.finds(e, in, store.Busy)

	server.Crash()
	server.Resume()
	w.report(e, occurred, occurred)
	lists(w, must(w.Effects(w.ctx, "r")), e)
}

func TestPostgres(t *testing.T) {
	database := pgtest.Shared(t)
	for name, test := range map[string]func(*testing.T, string){
		"leases run on the server's clock":         leasesRunOut,
		"a read-only server is refused":            readOnlyIsRefused,
		"a newer schema is refused":                newerIsRefused,
		"a commit's reply is lost":                 replyIsLost,
		"a commit is lost":                         commitIsLost,
		"a commit is late":                         commitIsLate,
		"an unconfirmed grant is taken back":       grantIsTakenBack,
		"a silent server is given up on":           silenceEnds,
		"a paused replica does not hold its locks": pauseEnds,
		"old receipts are removed":                 receiptsAreRemoved,
		"a ledger is copied whole":                 copiesWhole,
		"a copy that fails leaves nothing":         copyFailsWhole,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, database.URL(t))
		})
	}
}

func leasesRunOut(t *testing.T, location string) {
	w, in := newWorld(t, open(t, location)), write("r", "s", "a")
	in.Lease = 10 * time.Millisecond
	e := w.fresh(in)
	w.ok(pgtest.Exec(location, "SELECT pg_sleep(0.02)"))
	w.equal(w.state(e, unknown).Adrift, true)
}

func newerIsRefused(t *testing.T, location string) {
	w, db := opened(t, location)
	w.ok(db.Exec(w.ctx, "INSERT INTO setback_schema VALUES (999, 0)"))
	w.says(errorOf(sqlstore.Open(w.ctx, location)), "upgrade Setback")
}

func readOnlyIsRefused(t *testing.T, location string) {
	w, _ := opened(t, location)
	w.says(errorOf(sqlstore.Open(w.ctx, location+"&default_transaction_read_only=on")), "read only")
}

func receiptsAreRemoved(t *testing.T, location string) {
	w, db := opened(t, location)
	w.ok(db.Exec(w.ctx, "INSERT INTO setback_receipts VALUES ('old', 1), ('void', -1), ('new', ?)", time.Now()))
	db.TidyReceipts(w.ctx)
	w.equal(must(db.Value(w.ctx, "SELECT string_agg(token, ' ') FROM setback_receipts WHERE length(token) < 5")), "new")
}

func pauseEnds(t *testing.T, location string) {
	w, db := opened(t, location)
	db.SetWait(time.Minute)
	w.finish("r", store.Running)
	paused := open(t, location)
	paused.SetWait(time.Minute)
	var once sync.Once
	w.ok(paused.Hold(w.ctx, "UPDATE setback_runs SET cost = cost + 1", func() {
		once.Do(func() { w.ok(w.StopRun(w.ctx, "r", "operator")) })
	}))
	run := must(w.Run(w.ctx, "r"))
	w.equal([]any{run.StoppedBy, run.Spent.Cost}, []any{"operator", 1.0})
}

// wire relays a ledger's connections to its server, and can interfere with the next commit.
type wire struct {
	// onCommit takes over the connection, and is given the message that it held back.
	onCommit     atomic.Pointer[func(client, server net.Conn, commit []byte)]
	down, silent atomic.Bool
}

func overWire(t *testing.T, location string) (*world, *sqlstore.DB, *wire) {
	u, listener, x := must(url.Parse(location)), must(net.Listen("tcp", "127.0.0.1:0")), &wire{}
	var group sync.WaitGroup
	target := u.Host
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { x.relay(client, target) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		group.Wait()
	})
	query := u.Query()
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	w, db := opened(t, u.String())
	return w, db, x
}

func (x *wire) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	// The driver asks to cancel on a new connection, which would linger if that were silenced too.
	later := x.silent.Load()
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		if err != nil || x.down.Load() {
			return
		}
		if bytes.HasSuffix(buffer[:n], []byte("COMMIT\x00")) {
			if interfere := x.onCommit.Swap(nil); interfere != nil {
				(*interfere)(client, server, buffer[:n])
				return
			}
		}
		if later || !x.silent.Load() {
			_, _ = server.Write(buffer[:n])
		} else if buffer[0] == 'X' {
			return
		}
	}
}

// claimsOnce expects a claim to be granted and saved exactly once, whatever is done to its commit.
func claimsOnce(t *testing.T, location string, interfere func(client, server net.Conn, commit []byte)) {
	w, db, x := overWire(t, location)
	db.SetWait(time.Minute)
	x.onCommit.Store(&interfere)
	c := must(w.Claim(w.ctx, write("r", "s", "a"), &store.Journal{Run: store.Run{ID: "r"}, Events: []string{"once"}}))
	w.equal([]any{c.Verdict, x.onCommit.Load() == nil}, []any{store.Granted, true})
	w.equal(must(w.Effects(w.ctx, "r")), []store.Effect{c.Effect})
	w.equal(must(w.Events(w.ctx, "r")), []string{"once"})
}

func replyIsLost(t *testing.T, location string) {
	claimsOnce(t, location, func(client, server net.Conn, commit []byte) {
		_ = client.Close()
		_, _ = server.Write(commit)
	})
}

func commitIsLost(t *testing.T, location string) {
	claimsOnce(t, location, func(net.Conn, net.Conn, []byte) {})
}

func commitIsLate(t *testing.T, location string) {
	claimsOnce(t, location, func(client, server net.Conn, commit []byte) {
		_ = client.Close()
		time.Sleep(300 * time.Millisecond)
		_, _ = server.Write(commit)
	})
}

func grantIsTakenBack(t *testing.T, location string) {
	w, db, x := overWire(t, location)
	direct, _ := opened(t, location)
	interfere := func(client, server net.Conn, commit []byte) {
		x.down.Store(true)
		_ = client.Close()
		_, _ = server.Write(commit)
	}
	db.SetConfirmWait(100 * time.Millisecond)
	x.onCommit.Store(&interfere)
	w.is(errorOf(w.Claim(w.ctx, write("r", "s", "a"), nil)), store.ErrUnconfirmed)
	// The lock waits for the commit, if that is still on its way.
	w.ok(pgtest.Exec(location, "BEGIN; LOCK TABLE setback_effects; COMMIT"))
	e := direct.claim(write("r", "s", "a"), store.Busy)
	w.says(w.StopRun(w.ctx, "other", "operator"), "cannot be reached")
	x.down.Store(false)
	w.equal(w.finds(e, write("r", "s", "a"), store.Granted).Attempts, 2)
}

func silenceEnds(t *testing.T, location string) {
	w, db, x := overWire(t, location)
	x.silent.Store(true)
	db.SetWait(50 * time.Millisecond)
	w.says(errorOf(w.Claim(w.ctx, write("r", "s", "a"), nil)), "did not answer within 50ms")
	db.SetWait(time.Minute)
	x.silent.Store(false)
	w.fresh(write("r", "s", "a"))

	x.silent.Store(true)
	impatient, cancel := context.WithTimeout(w.ctx, 50*time.Millisecond)
	defer cancel()
	w.is(errorOf(w.Claim(impatient, write("r", "s2", "b"), nil)), context.DeadlineExceeded)
}
