// Package pgtest gives tests a real PostgreSQL, on loopback.
package pgtest

import (
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/setback-dev/setback/internal/testing/need"
)

// Variable names the URL of a running server for tests to share. Without it, each starts its own.
const Variable = "SETBACK_TEST_POSTGRES"

// Shared returns the server that Variable names, or else one that ends with the test.
func Shared(t testing.TB) Database {
	t.Helper()
	if shared := os.Getenv(Variable); shared != "" {
		return Database(shared)
	}
	return Start(t).Database
}

// Database is the URL of a database in which tests make their schemas.
type Database string

// URL leads to an empty schema, which is dropped when the test ends.
func (d Database) URL(t testing.TB) string {
	t.Helper()
	u, err := url.Parse(string(d))
	if err != nil {
		t.Fatal(err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	if err := Exec(string(d), "CREATE SCHEMA "+schema); err != nil {
		t.Fatal(err)
	}
	// The test may have stopped the server.
	t.Cleanup(func() { _ = Exec(string(d), "DROP SCHEMA "+schema+" CASCADE") })
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Exec runs statements on a connection of their own.
func Exec(url, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// Server is a server of the test's own, which it may crash.
type Server struct {
	Database
	t              testing.TB
	bin, dir, port string
	process        *exec.Cmd
	exited         chan struct{}
}

// Start makes and starts a server that ends with the test.
// If PostgreSQL is not installed, it skips the test, or fails it when CI is set.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: programs(t), port: freePort(t)}
	s.Database = Database("postgres://postgres@127.0.0.1:" + s.port + "/postgres?sslmode=disable")
	//nolint:usetesting // The server may run as another user, who cannot enter the test's own folder.
	dir, err := os.MkdirTemp("", "setback-postgres")
	if err != nil {
		t.Fatal(err)
	}
	s.dir = dir
	t.Cleanup(func() {
		s.Crash()
		_ = os.RemoveAll(s.dir)
	})
	initdb := s.command("initdb", "--auth=trust", "--username=postgres", "--no-sync", "--no-locale", "--encoding=UTF8")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Resume()
	return s
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", s.dir}, args...)...)
	cmd.Dir = s.dir
	if err := unprivileged(cmd); err != nil {
		s.t.Fatal(err)
	}
	return cmd
}

// Crash stops the server with no checkpoint, and without waiting for its clients.
func (s *Server) Crash() {
	if s.process == nil {
		return
	}
	if out, err := s.command("pg_ctl", "stop", "--mode=immediate", "--no-wait").CombinedOutput(); err != nil {
		s.t.Errorf("pg_ctl: %v\n%s", err, out)
		_ = s.process.Process.Kill()
	}
	<-s.exited
	s.process = nil
}

// Resume starts the server again, and waits until it has recovered.
func (s *Server) Resume() {
	s.t.Helper()
	var log strings.Builder
	process := s.command("postgres", "-p", s.port, "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=",
		"-c", "log_min_messages=fatal", "-c", "shared_buffers=32MB")
	process.Stderr = &log
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.process, s.exited = process, exited
	for deadline := time.Now().Add(3 * time.Minute); Exec(string(s.Database), "SELECT 1") != nil; {
		select {
		case <-exited:
			s.process = nil
			s.t.Fatalf("postgres exited:\n%s", log.String())
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			s.t.Fatal("postgres did not start")
		}
	}
}

// programs finds the folder of the server's programs, which Debian keeps off the PATH.
func programs(t testing.TB) string {
	t.Helper()
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	need.Missing(t, "PostgreSQL's initdb on the PATH")
	return ""
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
