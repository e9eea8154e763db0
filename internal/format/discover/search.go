package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/format"
)

// search lists one agent's files.
type search struct {
	Agent
	files []file
	// links wait until the folders are listed, so that a file is known by its own name if it can be.
	links []folder
	// seen has the real paths of the folders, and of the files that links lead to.
	seen map[string]bool
}

// folder is one that is to be listed, or a link that may lead to one.
type folder struct {
	entry
	*layout
	realPath string
	// inside is the value of folders for its entries.
	inside []string
}

type file struct {
	entry
	*layout
	family string
	state
	err error
}

// state is what changes when a file does. What a system does not tell is 0.
type state struct{ size, modified, changed, inode int64 }

func newSearch(agent string) *search {
	return &search{Agent: Agent{Name: agent}, seen: map[string]bool{}}
}

func (s *search) walk(ctx context.Context, places []place) {
	var level []folder
	for _, p := range places {
		s.Looked = append(s.Looked, p.path)
		if realPath, err := resolve(p.path); s.succeeded(p.path, err) {
			level = append(level, folder{entry: entry{path: p.path}, layout: p.layout, realPath: realPath})
		}
	}
	for len(level) > 0 && ctx.Err() == nil {
		level = s.list(ctx, level)
		if len(level) == 0 {
			level = s.followLinks()
		}
	}
}

func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// succeeded notes an error. That something is missing is none: agents delete old sessions at any time.
func (s *search) succeeded(path string, err error) bool {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Errors = append(s.Errors, format.Note{Path: path, Message: err.Error()})
	}
	return err == nil
}

// list reads folders, and returns those in them. It leaves out pipes and devices, which could block.
func (s *search) list(ctx context.Context, level []folder) (next []folder) {
	level = slices.DeleteFunc(level, func(f folder) bool { return !s.isNew(f.realPath) })
	listings, errs := make([][]fs.DirEntry, len(level)), make([]error, len(level))
	inParallel(ctx, len(level), func(i int) { listings[i], errs[i] = os.ReadDir(level[i].path) })
	for i, parent := range level {
		s.succeeded(parent.path, errs[i])
		s.files = slices.Grow(s.files, len(listings[i]))
		for _, found := range listings[i] {
			e := entry{parent.path + string(filepath.Separator) + found.Name(), found.Name(), parent.inside}
			switch kind := found.Type(); {
			case kind.IsRegular():
				s.files = append(s.files, file{entry: e, layout: parent.layout})
			case !kind.IsDir():
				s.links = append(s.links, parent.child(e))
			case parent.enters(e):
				next = append(next, parent.child(e))
			}
		}
	}
	return next
}

func (f *folder) child(e entry) folder {
	return folder{e, f.layout, filepath.Join(f.realPath, e.name), append(slices.Clip(e.folders), e.name)}
}

func (s *search) isNew(realPath string) bool {
	seen := s.seen[realPath]
	s.seen[realPath] = true
	return !seen
}

// followLinks returns the linked folders that are to be listed. Those below the top of a place could lead anywhere, such as into a project.
func (s *search) followLinks() (next []folder) {
	var files []folder
	for _, link := range s.links {
		info, err := os.Stat(link.path)
		if err == nil {
			link.realPath, err = resolve(link.path)
		}
		switch {
		case !s.succeeded(link.path, err), s.seen[link.realPath]:
		case info.Mode().IsRegular():
			files = append(files, link)
		case !info.IsDir() || !link.enters(link.entry):
		case len(link.folders) == 0:
			next = append(next, link)
		default:
			s.Warnings = append(s.Warnings, format.Note{Path: link.path, Message: "a link to a folder is not followed; name it to read it"})
		}
	}
	if len(next) > 0 {
		// Those folders may hold the linked files.
		s.links = files
		return next
	}
	for _, link := range files {
		if !s.seen[filepath.Dir(link.realPath)] && s.isNew(link.realPath) {
			s.files = append(s.files, file{entry: link.entry, layout: link.layout})
		}
	}
	return nil
}

// identify finds the family and the state of each file that is a session.
func (s *search) identify(ctx context.Context) {
	inParallel(ctx, len(s.files), func(i int) {
		f := &s.files[i]
		f.family = f.layout.family(f.entry)
		if f.family != "" {
			f.state, f.err = stat(f.path)
		}
	})
}

// result groups the files that hold something.
func (s *search) result() Agent {
	var sessions []*file
	for i := range s.files {
		if f := &s.files[i]; s.succeeded(f.path, f.err) && f.size > 0 {
			sessions = append(sessions, f)
		}
	}
	slices.SortFunc(sessions, func(a, b *file) int {
		if a.family != b.family {
			return cmp.Compare(a.family, b.family)
		}
		return cmp.Compare(a.path, b.path)
	})
	for len(sessions) > 0 {
		n := 1
		for n < len(sessions) && sessions[n].family == sessions[0].family {
			n++
		}
		s.Families, sessions = append(s.Families, s.family(sessions[:n])), sessions[n:]
	}
	return s.Agent
}

func (s *search) family(files []*file) Family {
	family, stamp := Family{Key: s.Name + "/" + files[0].family}, xxhash.New()
	for _, f := range files {
		path := f.path
		if f.layout != nil && f.input != nil {
			path = f.input(f.entry)
		}
		family.Paths = append(family.Paths, path)
		family.Bytes += f.size
		_, _ = fmt.Fprintln(stamp, f.path, f.size, f.modified, f.changed, f.inode)
	}
	family.Paths = slices.Compact(family.Paths)
	family.Stamp = strconv.FormatUint(stamp.Sum64(), 16)
	return family
}

// inParallel calls work with each number below n, on all cores, until ctx ends.
func inParallel(ctx context.Context, n int, work func(int)) {
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}
