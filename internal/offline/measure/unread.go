package measure

import (
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// UnreadFile is a file that was not wholly understood.
type UnreadFile struct {
	Path  string         `json:"path"`
	Count int            `json:"count"`
	Kinds []trace.Unread `json:"kinds"`
}

// unreadFiles adds up unread things by file, and keeps the files in order of first mention.
type unreadFiles struct {
	list     []UnreadFile
	position map[string]int
}

func (f *unreadFiles) add(things []trace.Unread) {
	for _, u := range things {
		at, seen := f.position[u.File]
		if !seen {
			if f.position == nil {
				f.position = map[string]int{}
			}
			at = len(f.list)
			f.position[u.File] = at
			f.list = append(f.list, UnreadFile{Path: redact.Plain(u.File)})
		}
		file := &f.list[at]
		file.Count += u.Count
		file.Kinds = trace.AddUnread(file.Kinds, trace.Unread{What: redact.Plain(redact.Secrets(u.What)), Count: u.Count, Line: u.Line})
	}
}

func (f *unreadFiles) has(path string) bool {
	_, found := f.position[path]
	return found
}

// gatherUnread lists what was not understood, in runs and between them, and warns of the former.
// It comes after the reading, so that a superseded snapshot adds nothing.
func (s *Set) gatherUnread() error {
	s.unread.add(s.Unread)
	s.skippedIn.add(s.Unread)
	if !s.anyUnread {
		return nil
	}
	var inRuns unreadFiles
	err := s.runs.EachOutline(func(run *audit.Run) error {
		s.unread.add(run.Unread)
		inRuns.add(run.Unread)
		return nil
	})
	for _, file := range inRuns.list {
		s.Warnings = append(s.Warnings, format.Note{Path: file.Path, Message: format.UnreadWarning(file.Kinds)})
	}
	return err
}

// NotUnderstood lists the files in which something could hold a call, a result or a turn, and was not read.
func (s *Set) NotUnderstood() []UnreadFile { return s.unread.list }
