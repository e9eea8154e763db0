package discover

import (
	"context"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/opencode"
)

// findOpenCode looks in the same folder on every system, as OpenCode does.
func findOpenCode(ctx context.Context, e Env) Agent {
	s := newSearch(opencode.Format.Name)
	data := filepath.Join(e.folder("XDG_DATA_HOME", "~/.local/share"), "opencode")
	if path := e.Getenv("OPENCODE_DB"); path != "" && path != ":memory:" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(data, path)
		}
		s.Looked = []string{path}
		s.addDatabase(ctx, path)
		return s.result()
	}
	s.Looked = []string{filepath.Join(data, "opencode.db")}
	entries, err := os.ReadDir(data)
	s.succeeded(data, err)
	for _, entry := range entries {
		if opencode.IsDatabaseName(entry.Name()) {
			s.addDatabase(ctx, filepath.Join(data, entry.Name()))
		}
	}
	// The version that brought the database copied these sessions into it, and left their files.
	earlier := filepath.Join(data, "storage", "session")
	if _, err := os.Stat(earlier); err == nil && len(s.seen) == 0 {
		s.Warnings = append(s.Warnings, format.Note{Path: earlier, Message: "sessions from before OpenCode had a database are not read; audit the output of opencode export"})
	}
	return s.result()
}

// addDatabase adds each family in a database as if it were a file.
func (s *search) addDatabase(ctx context.Context, path string) {
	realPath, err := resolve(path)
	if !s.succeeded(path, err) || !s.isNew(realPath) {
		return
	}
	database := opencode.NewDatabase(path)
	defer database.Close()
	families, err := database.Families(ctx)
	s.succeeded(path, err)
	for _, f := range families {
		const usualMessageBytes = 4 << 10
		s.files = append(s.files, file{
			entry: entry{path: opencode.SessionPath(path, f.ID)}, family: f.ID,
			state: state{size: f.Messages * usualMessageBytes, changed: int64(xxhash.Sum64String(f.Stamp))}, //nolint:gosec // It is only hashed.
		})
	}
}
