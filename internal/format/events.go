package format

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/format/openhands"
)

// eventFiles lists in order the files of a folder in which OpenHands keeps a conversation, or returns nil for any other folder.
func eventFiles(folder, realFolder string, entries []fs.DirEntry) (files []string) {
	if filepath.Base(realFolder) != openhands.EventsFolder {
		return nil
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && openhands.IsEventFile(entry.Name()) {
			files = append(files, filepath.Join(folder, entry.Name()))
		}
	}
	// The numbers in the names are padded to only five digits.
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	state := filepath.Join(folder, "..", openhands.StateFile)
	if info, err := os.Stat(state); err == nil && info.Mode().IsRegular() && files != nil {
		return slices.Insert(files, 0, state)
	}
	return files
}

// series reads files one after another, each followed by a line end.
type series struct {
	paths   []string
	file    *os.File
	current io.Reader
}

func (s *series) Read(p []byte) (n int, err error) {
	if s.file == nil {
		if len(s.paths) == 0 {
			return 0, io.EOF
		}
		s.file, err = openFile(s.paths[0])
		if err != nil {
			return 0, err
		}
		s.paths, s.current = s.paths[1:], io.MultiReader(s.file, strings.NewReader("\n"))
	}
	if n, err = s.current.Read(p); errors.Is(err, io.EOF) {
		s.close()
		err = nil
	}
	return n, err
}

func (s *series) close() {
	if s.file != nil {
		_ = s.file.Close()
		s.file = nil
	}
}
