package sqlstore

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// A migration is NNNNN_name.sql, for both databases, and then NNNNN_name.sqlite.sql or
// NNNNN_name.postgres.sql, for one. Any of the three may be missing. A released file never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations lists the scripts of each version, from version 1.
func migrations(dialect string) (versions [][]string, _ error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		number, _, _ := strings.Cut(path.Base(name), "_")
		version, err := strconv.Atoi(number)
		if err != nil {
			return nil, err
		}
		for len(versions) < version {
			versions = append(versions, nil)
		}
		switch path.Ext(strings.TrimSuffix(name, ".sql")) {
		case "":
			versions[version-1] = append([]string{name}, versions[version-1]...)
		case "." + dialect:
			versions[version-1] = append(versions[version-1], name)
		}
	}
	return versions, nil
}

// schemaVersion is 0 for a database that holds no ledger. It fails the transaction if the ledger is newer than this program.
func schemaVersion(t *tx, dialect string) (version int, pending [][]string) {
	exists := "SELECT count(*) FROM sqlite_schema WHERE name = 'setback_schema'"
	if dialect == "postgres" {
		// to_regclass would answer from a cache, which waiting for the lock does not refresh.
		exists = "SELECT count(*) FROM pg_class WHERE relname = 'setback_schema' AND pg_table_is_visible(oid)"
	}
	var found bool
	t.query(exists).scan(&found)
	if found {
		t.query("SELECT max(version) FROM setback_schema").scan(&version)
	}
	versions, err := migrations(dialect)
	t.fail(err)
	if version > len(versions) {
		t.fail(fmt.Errorf("a newer Setback wrote it (schema %d, and this one knows %d): upgrade Setback", version, len(versions)))
	}
	if version < 0 {
		t.fail(fmt.Errorf("it is corrupt: its schema is version %d", version))
	}
	if t.err != nil {
		return 0, nil
	}
	return version, versions[version:]
}

// migrate brings the schema up to date in one transaction. It writes nothing if there is nothing to do.
func (db *DB) migrate(ctx context.Context) error {
	var pending [][]string
	err := db.read(ctx, func(t *tx) error {
		_, pending = schemaVersion(t, db.database.dialect())
		return nil
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	return db.run(ctx, maintaining, func(t *tx) error {
		// Another process may have got here first.
		version, pending := schemaVersion(t, db.database.dialect())
		t.exec("CREATE TABLE IF NOT EXISTS setback_schema (version BIGINT PRIMARY KEY, applied BIGINT NOT NULL)")
		for i, scripts := range pending {
			for _, name := range scripts {
				script, err := migrationFiles.ReadFile(name)
				t.fail(err)
				t.exec(string(script))
			}
			t.exec("INSERT INTO setback_schema (version, applied) VALUES (?, ?)", version+i+1, t.now)
		}
		return nil
	})
}
