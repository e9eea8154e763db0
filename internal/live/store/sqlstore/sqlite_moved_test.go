//go:build unix

package sqlstore_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALedgerThatIsGoneRefusesWrites(t *testing.T) {
	for name, disturb := range map[string]func(path string) error{
		"removed":            os.Remove,
		"its log removed":    func(path string) error { return os.Remove(path + "-wal") },
		"its folder removed": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"moved":              func(path string) error { return os.Rename(path, path+".old") },
		"replaced": func(path string) error {
			if err := os.WriteFile(path+".new", nil, 0o600); err != nil {
				return err
			}
			return os.Rename(path+".new", path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "data", "ledger.db")
			w, db := opened(t, path)
			w.fresh(write("r", "s", "a"))
			w.ok(disturb(path))
			err := db.Exec(w.ctx, "DELETE FROM setback_effects")
			if err == nil || !strings.Contains(err.Error(), "was removed or replaced while in use") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestALedgerThatIsPutBackWorksAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	w, db := opened(t, path)
	w.fresh(write("r", "s", "a"))
	w.ok(os.Rename(path, path+".old"))
	if db.Exec(w.ctx, "DELETE FROM setback_effects") == nil {
		t.Error("a write was taken while the file was away")
	}
	w.ok(os.Rename(path+".old", path))
	w.equal(must(db.Value(w.ctx, "SELECT count(*) FROM setback_effects")), any(int64(1)))
}
