package format

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/internal/format/opencode"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

type input struct {
	path string
	// size is 0 if nobody asked.
	size int64
	// named is false for a file that was only found in a folder, and need not be a trace.
	named bool
	err   error
	// series is set if the path names a folder whose files are one trace.
	series []string
	// database is set if the path names one session in it.
	database *opencode.Database
}

// finder lists files. It knows them by their real paths, so that a link such as
// latest.jsonl does not count its runs twice.
type finder struct {
	inputs []input
	seen   map[string]bool
	// sized asks for every file's size, which takes a system call each.
	sized bool
	// realFolders saves resolving the same folder for each of its files.
	realFolders map[string]string
	folderLinks []string
	// databases spares opening one for each of its sessions.
	databases map[string]*opencode.Database
}

// expand lists the files that paths stand for, each once, a folder's in lexical order.
func expand(paths []string, sized bool) ([]input, []Note) {
	f := finder{sized: sized, seen: map[string]bool{}, realFolders: map[string]string{}, databases: map[string]*opencode.Database{}}
	for _, path := range paths {
		if path == Stdin {
			f.add(Stdin, input{path: path, named: true})
			continue
		}
		switch info, key, err := f.stat(path); {
		case err != nil && f.databaseOf(path) != nil:
			f.add(key, input{path: path, named: true, database: f.databaseOf(path)})
		case err != nil:
			f.add(key, input{path: path, err: cause(err)})
		case info.IsDir():
			f.walk(path, key)
		default:
			f.add(key, input{path: path, size: info.Size(), named: true})
		}
	}
	var warnings []Note
	for _, link := range f.folderLinks {
		if !f.seen[realPath(link)] {
			warnings = append(warnings, Note{link, "a link to a folder is not followed; name it to read it"})
		}
	}
	return f.inputs, warnings
}

func (f *finder) add(key string, in input) {
	if !f.seen[key] {
		f.seen[key], f.inputs = true, append(f.inputs, in)
	}
}

// databaseOf returns the database in a path of the form FILE#SESSION, or nil.
func (f *finder) databaseOf(path string) *opencode.Database {
	file, _, ok := opencode.SplitPath(path)
	if ok && f.databases[file] == nil {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			f.databases[file] = opencode.NewDatabase(file)
		}
	}
	return f.databases[file]
}

// stat follows links, and also returns the real path.
func (f *finder) stat(path string) (fs.FileInfo, string, error) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		info, err = os.Stat(path)
		return info, realPath(path), err
	}
	folder, name := filepath.Split(path)
	if f.realFolders[folder] == "" {
		f.realFolders[folder] = realPath(folder + ".")
	}
	return info, filepath.Join(f.realFolders[folder], name), nil
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// walk follows links to files but not to folders, which could lead anywhere. It leaves out pipes and devices, which could block.
func (f *finder) walk(folder, key string) {
	if f.seen[key] {
		return
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		f.add(key, input{path: folder, err: cause(err)})
	}
	if files := eventFiles(folder, key, entries); files != nil {
		f.add(key, input{path: folder, series: files})
		return
	}
	f.seen[key] = true
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() {
			if entry.Name() != ".git" && entry.Name() != "node_modules" {
				f.walk(path, filepath.Join(key, entry.Name()))
			}
			continue
		}
		if entry.Type().IsRegular() && !f.sized {
			f.add(filepath.Join(key, entry.Name()), input{path: path})
			continue
		}
		switch info, key, err := f.stat(path); {
		case err != nil && looksLikeTrace(path):
			f.add(key, input{path: path, err: cause(err)})
		case err != nil:
		case info.IsDir():
			f.folderLinks = append(f.folderLinks, path)
		case info.Mode().IsRegular():
			f.add(key, input{path: path, size: info.Size()})
		}
	}
}

// quotesJSON says whether JSON amid other text in this file is an example or a literal, and not a record.
func quotesJSON(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".mdx", ".rst", ".html", ".xml", ".yaml", ".yml", ".toml", ".py", ".js", ".mjs", ".ts", ".go", ".rs", ".java", ".rb", ".sh":
		return true
	}
	return false
}

// looksLikeTrace says whether a broken file in a folder is worth naming.
func looksLikeTrace(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	for _, packing := range []string{".gz", ".zst", ".xz", ".bz2"} {
		name = strings.TrimSuffix(name, packing)
	}
	switch filepath.Ext(name) {
	case ".json", ".jsonl", ".ndjson", ".traj", ".eval", ".pb", ".binpb", ".otlp":
		// The "._" files are the metadata that macOS adds to archives.
		return !strings.HasPrefix(name, "._")
	}
	return opencode.IsDatabaseName(name)
}

// cause drops the operation and path from a file error: the report names the path itself.
func cause(err error) error {
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		return pathError.Err
	}
	return err
}
