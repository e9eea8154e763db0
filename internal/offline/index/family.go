package index

import (
	"slices"
	"sync"

	"github.com/setback-dev/setback/internal/base/packed"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// family is what the index has of one family of files.
type family struct {
	contents
	// results has the audited runs. They are apart from the contents, so that they are decoded only to be reported.
	results []byte
}

// contents is stored by the names of its fields, and of theirs: one that is renamed is lost.
type contents struct {
	Tally format.Tally
	Runs  []storedRun
}

type storedRun struct {
	Recording format.Recording
	// File is a hash of the path that was read, and Deleted means that its family no longer has that file.
	File    int64
	Deleted bool
	// Incomplete means that something between the runs of its file was not understood.
	Incomplete bool
	Judge      judge
	// Trimmed is the run without its recording's cut, if there is one.
	Whole, Trimmed verdict
}

// chosen is the run as it counted in the last audit.
func (r *storedRun) chosen() *verdict {
	if r.Recording.Cut.IsZero() {
		return &r.Whole
	}
	return &r.Trimmed
}

// verdict places an audited run among its family's results. Most reports need no effects.
type verdict struct {
	Outline      outline
	Run, Effects span
}

type span struct{ Start, Size int }

// outline is what is needed of every run before any is reported.
type outline struct {
	ID, Parent, Source, Task string
	Labels                   map[string]string
	Calls                    int
	Tools                    []string
	Unread                   []trace.Unread
}

var (
	contentsCodec = sync.OnceValue(packed.For[contents])
	runCodec      = sync.OnceValue(packed.For[audit.Run])
	effectsCodec  = sync.OnceValue(packed.For[[]audit.Effect])
)

// result is an audited run in the form in which it is stored.
type result struct {
	outline      outline
	run, effects []byte
	err          error
}

// pack takes the run apart.
func pack(run *audit.Run) result {
	r := result{outline: outline{run.ID, run.Parent, run.Source, run.Task, run.Labels, run.ToolCalls, nil, run.Unread}}
	for _, tool := range run.Tools {
		r.outline.Tools = append(r.outline.Tools, redact.Secrets(tool))
	}
	r.effects, r.err = effectsCodec().Append(nil, &run.Effects)
	run.Tools, run.Effects = nil, nil
	if r.err == nil {
		r.run, r.err = runCodec().Append(nil, run)
	}
	return r
}

func (f *family) add(r result) verdict {
	return verdict{r.outline, f.append(r.run), f.append(r.effects)}
}

func (f *family) append(data []byte) span {
	f.results = append(f.results, data...)
	return span{len(f.results) - len(data), len(data)}
}

// addTally masks the notes, which quote the files that they are about.
func (f *family) addTally(t format.Tally) {
	for _, notes := range [][]format.Note{t.Warnings, t.Errors} {
		for i, note := range notes {
			notes[i] = format.Note{Path: redact.Secrets(note.Path), Message: redact.Secrets(note.Message)}
		}
	}
	for i := range t.Unread {
		u := &t.Unread[i]
		u.File, u.What = redact.Secrets(u.File), redact.Secrets(u.What)
	}
	f.Tally.Add(t)
}

// inherit keeps the runs that an earlier reading had, and that this one lacks because their file
// is gone or flawed. sound says of each file that is there whether all of it was read.
func (f *family) inherit(old *family, sound map[int64]bool) {
	read := f.Runs
	for _, run := range old.Runs {
		isSound, isThere := sound[run.File]
		if isSound || slices.ContainsFunc(read, run.isCoveredBy) {
			continue
		}
		run.Recording.Fixed, run.Deleted = true, !isThere
		for _, s := range []*span{&run.Whole.Run, &run.Whole.Effects, &run.Trimmed.Run, &run.Trimmed.Effects} {
			*s = f.append(old.results[s.Start : s.Start+s.Size])
		}
		f.Runs = append(f.Runs, run)
	}
}

func (r *storedRun) isCoveredBy(later storedRun) bool {
	was, is := &r.Whole.Outline, &later.Whole.Outline
	opensAlike := was.Calls == 0 || r.Recording.Snapshot.Opening == later.Recording.Snapshot.Opening
	return was.ID == is.ID && opensAlike && was.Calls <= is.Calls
}
