package compat_test

import (
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/surface/cli"
	"github.com/setback-dev/setback/internal/testing/pgtest"
	"github.com/setback-dev/setback/ledger/postgres"
)

func cliQuietly(t *testing.T, args ...string) int {
	return cli.Run(t.Context(), args, cli.Streams{Out: io.Discard, Err: io.Discard})
}

func storePostgres(t *testing.T, folder string) {
	location := pgtest.Shared(t).URL(t)
	ledger, err := postgres.Open(t.Context(), location)
	must(t, err)
	openFixture(t, folder, ledger, setback.Options{}).fill()
	must(t, ledger.Close())
	dumpPostgres(t, location, folder)
}

// dumpPostgres saves a ledger as statements that name no schema.
func dumpPostgres(t *testing.T, location, folder string) {
	parsed, err := url.Parse(location)
	must(t, err)
	schema := parsed.Query().Get("search_path")
	parsed.RawQuery = "sslmode=disable"
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--column-inserts", "--rows-per-insert", "1000", "--no-owner", "--no-privileges", "--schema", schema, parsed.String()).Output()
	must(t, err)
	var kept strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(string(dump), schema+".", "")) {
		if first, _, _ := strings.Cut(line, " "); !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, `\`) && line != "\n" && first != "SET" &&
			!strings.HasPrefix(line, "CREATE SCHEMA") && !strings.Contains(line, "set_config(") {
			kept.WriteString(line)
		}
	}
	must(t, os.WriteFile(filepath.Join(folder, "postgres.sql"), []byte(kept.String()), 0o644))
}

func restorePostgres(t *testing.T, server pgtest.Database, folder string) (location string) {
	dump, err := os.ReadFile(filepath.Join(folder, "postgres.sql"))
	must(t, err)
	location = server.URL(t)
	must(t, pgtest.Exec(location, string(dump)))
	return location
}

func TestStoredPostgresLedgersResume(t *testing.T) {
	server := pgtest.Shared(t)
	eachVersion(t, "stored", func(t *testing.T, folder string) {
		ledger, err := postgres.Open(t.Context(), restorePostgres(t, server, folder))
		must(t, err)
		defer ledger.Close()
		openFixture(t, folder, ledger, setback.Options{}).resume()
	})
}
