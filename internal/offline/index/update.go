package index

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Request says what to audit.
type Request struct {
	// Agents is called once the index has been loaded, so that discovery can go on meanwhile.
	Agents   func() []discover.Agent
	Contract *contract.Contract
	// Version is Setback's.
	Version string
	// Wanted shapes the runs that are returned, and never what is stored.
	Wanted   audit.Options
	Progress func(read int, total int64)
}

// update is one audit of discovered sessions.
type update struct {
	Request
	*Runs
	judge judge
	// members has the discovered families in order, and then those that only the index has.
	members []member
	// bytesToRead is the total of the reports of progress.
	bytesToRead int64
}

// reshapes reports whether more is wanted of a run than is stored, or less.
func (u *update) reshapes() bool { return u.Wanted.Detail || u.Wanted.Focus != "" }

func (u *update) input(paths []string) format.Options {
	input := format.Options{Paths: paths, Discovered: true}
	if u.Progress != nil {
		input.Progress = func(read int, _ int64) { u.Progress(read, u.bytesToRead) }
	}
	return input
}

type member struct {
	row
	// found is nil for a family that has been deleted.
	found *discover.Family
}

// Audit brings the index up to date, and returns the runs that it has of the places in which the agents were looked for.
// They stay valid after the index is closed.
func (x *Index) Audit(ctx context.Context, request Request) (*Runs, error) {
	j, err := newJudge(request.Version, request.Contract)
	if err != nil {
		return nil, err
	}
	s := newShelf(x)
	u := &update{Request: request, judge: j, Runs: &Runs{shelf: s, revised: map[int]outline{}, noEffects: request.Wanted.NoEffects}}
	err = u.refresh(ctx)
	if err == nil {
		s.flush(ctx)
		err = u.settle(ctx)
	}
	u.Unsaved = s.save(ctx)
	if err != nil {
		u.Close()
		return nil, explained(err)
	}
	return u.Runs, nil
}

func placesOf(agent *discover.Agent) (places []int64) {
	for _, path := range agent.Looked {
		// Without a working folder, nothing is found at a relative path.
		absolute, _ := filepath.Abs(path)
		places = append(places, hash(agent.Name+"\x00"+absolute))
	}
	return places
}

// refresh lists the members, and reads those that have changed.
func (u *update) refresh(ctx context.Context) error {
	all, err := u.shelf.load(ctx)
	if err != nil {
		return err
	}
	agents := u.Agents()
	var places []int64
	for i := range agents {
		places = append(places, placesOf(&agents[i])...)
	}
	stored := make(map[int64][]row, len(all))
	for _, old := range all {
		if slices.Contains(places, old.place) {
			stored[old.key] = append(stored[old.key], old)
		}
	}
	u.members = make([]member, 0, len(all)+1)
	r := &reading{update: u, owners: map[string]int{}, sound: map[int64]bool{}}
	for _, agent := range agents {
		for i := range agent.Families {
			found := &agent.Families[i]
			at := slices.IndexFunc(agent.Looked, func(place string) bool { return strings.HasPrefix(found.Paths[0], place) })
			m := member{row{key: hash(found.Key), place: places[max(at, 0)], stamp: u.judge.stamp(found.Stamp)}, found}
			if old := stored[m.key]; len(old) == 1 && old[0].stamp == m.stamp {
				m.row = old[0]
			} else {
				r.add(len(u.members), found, old)
			}
			if u.reshapes() {
				u.bytesToRead += found.Bytes
			}
			delete(stored, m.key)
			u.members = append(u.members, m)
		}
		places = places[len(agent.Looked):]
	}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		for _, old := range stored[key] {
			u.members = append(u.members, member{row: old})
		}
	}
	return r.read(ctx)
}

// reading stores each family that has changed, as soon as its last file has been read.
type reading struct {
	*update
	paths []string
	// owners has the position among the members of each path's family.
	owners map[string]int
	// waiting starts with the family that is being read.
	waiting []stale
	family  family
	sound   map[int64]bool
}

type stale struct {
	member int
	old    []row
}

func (r *reading) add(member int, found *discover.Family, old []row) {
	r.waiting, r.paths = append(r.waiting, stale{member, old}), append(r.paths, found.Paths...)
	r.bytesToRead += found.Bytes
	for _, path := range found.Paths {
		r.owners[path] = member
	}
}

// mask covers what an audit takes from a run as it is.
func mask(run *trace.Run) { run.Source = redact.Secrets(run.Source) }

type audited struct {
	recording *format.Recording
	result
}

func (r *reading) read(ctx context.Context) error {
	work := func(run *trace.Run) audited {
		defer source.Recycle(run)
		mask(run)
		recording := format.RecordingOf(run)
		return audited{recording, pack(audit.Audit(r.Contract, run, audit.Options{}))}
	}
	var runs []audited
	keep := func(a audited, place format.Place) error {
		if place.Joined {
			r.Tally.Warnings = append(r.Tally.Warnings, format.Note{Path: a.recording.Source, Message: "spans are not a session; name the file to audit them"})
		} else {
			runs = append(runs, a)
		}
		return a.err
	}
	input := r.input(r.paths)
	input.AfterFile = func(path string, tally format.Tally) error {
		err := r.finishBefore(ctx, r.owners[path])
		r.addFile(path, runs, tally)
		runs = nil
		return err
	}
	if _, err := format.Read(ctx, input, work, keep); err != nil {
		return err
	}
	return r.finishBefore(ctx, len(r.members))
}

func (r *reading) addFile(path string, runs []audited, tally format.Tally) {
	for _, a := range runs {
		r.family.Runs = append(r.family.Runs, storedRun{Recording: *a.recording, File: hash(path), Incomplete: len(tally.Unread) > 0, Judge: r.judge, Whole: r.family.add(a.result)})
	}
	r.family.addTally(tally)
	r.sound[hash(path)] = len(runs) > 0 && len(tally.Errors)+len(tally.Unread) == 0
}

func (r *reading) finishBefore(ctx context.Context, member int) error {
	for ; len(r.waiting) > 0 && r.waiting[0].member < member; r.waiting = r.waiting[1:] {
		m, old := &r.members[r.waiting[0].member], r.waiting[0].old
		for _, earlier := range old {
			f, err := r.shelf.take(earlier)
			if err != nil {
				return err
			}
			r.family.inherit(f, r.sound)
		}
		if len(r.family.Tally.Errors) > 0 {
			// The error may pass without any change to the files.
			m.stamp = 0
		}
		if err := r.shelf.store(ctx, &m.row, &r.family, old, m.found.Bytes); err != nil {
			return err
		}
		r.family = family{}
		clear(r.sound)
	}
	return nil
}
