// Package sqlitefile creates and names SQLite files. It links no driver.
package sqlitefile

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// creating is held because closing any descriptor of a file drops all of this process's SQLite locks on it.
var creating sync.Mutex

// Create makes a missing file, and its folders, for this user alone, and returns the file's one true path.
// SQLite gives its journals the file's own mode.
func Create(path string) (string, error) {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		var file *os.File
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		}
		if err == nil {
			err = file.Close()
		}
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() == 0:
		// It is about to become a database. If it is another user's, the mode is theirs to choose.
		_ = os.Chmod(path, 0o600)
	}
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// URL names the file at an absolute path, with options in the form of a query.
func URL(path, options string) string {
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return name.String()
}
