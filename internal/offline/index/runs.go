package index

import (
	"sync"

	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Runs is what an audit found: the runs of the discovered sessions in order, and then those of deleted ones. Close it after use.
type Runs struct {
	// Tally is that of the sessions that are still there, whether or not they had to be read.
	Tally format.Tally
	// Unfocused counts the runs that a focus leaves out, because they cannot be read again.
	Unfocused int
	// Unsaved says why the index could not be written. The runs are right all the same.
	Unsaved error

	shelf     *shelf
	noEffects bool
	slots     []slot
	// outlines has one for each slot, which revised replaces if the run has been trimmed since.
	outlines spool.List[outline]
	revised  map[int]outline
}

// An outline holds on to the text of all its family's contents.
const outlineWeight = 1024

// slot is the little that stays in memory of a run.
type slot struct {
	// The run is the nth of a member. key and snapshot are its recording's, and cut is the sum of what it lacks.
	member, nth                                int
	key, cut                                   uint64
	snapshot                                   format.Snapshot
	run, effects                               spool.Text
	judgedBy                                   string
	omitted, spare, fixed, deleted, incomplete bool
}

func (s *slot) choose(stored *storedRun, family row) {
	v := stored.chosen()
	s.cut = stored.Recording.Cut.Sum()
	s.run, s.effects = family.results.Part(v.Run.Start, v.Run.Size), family.results.Part(v.Effects.Start, v.Effects.Size)
}

// Each visits the runs and stops at the first error. A visit must not keep the run, or its failures, episodes or uses.
func (r *Runs) Each(visit func(*audit.Run) error) error {
	return eachAhead(len(r.slots), r.decode, func(i int, run *audit.Run) error {
		defer recycle(run)
		if r.slots[i].omitted {
			return nil
		}
		return visit(run)
	})
}

// spareRuns lets the runs' largest lists be filled again. Fresh memory is much of the cost of a later audit.
var spareRuns = sync.Pool{New: func() any { return new(audit.Run) }}

func recycle(run *audit.Run) {
	*run = audit.Run{Failures: emptied(run.Failures), Episodes: emptied(run.Episodes), Uses: emptied(run.Uses)}
	spareRuns.Put(run)
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

func (r *Runs) decode(position int) (*audit.Run, error) {
	s := &r.slots[position]
	run := spareRuns.Get().(*audit.Run)
	err := unpack(r.shelf, runCodec(), s.run, run)
	if err == nil && !r.noEffects {
		err = unpack(r.shelf, effectsCodec(), s.effects, &run.Effects)
	}
	run.Deleted, run.JudgedBy = s.deleted, s.judgedBy
	if s.incomplete {
		run.MarkIncomplete()
	}
	return run, err
}

// EachOutline visits the runs with only their names, tasks, labels, tools and unread parts. A visit must not keep the run.
func (r *Runs) EachOutline(visit func(*audit.Run) error) error {
	var run audit.Run
	at := -1
	return r.outlines.Each(func(o outline) error {
		at++
		if r.slots[at].omitted {
			return nil
		}
		if revised, found := r.revised[at]; found {
			o = revised
		}
		run = audit.Run{ID: o.ID, Parent: o.Parent, Source: o.Source, Task: o.Task, Labels: o.Labels, Tools: o.Tools}
		// Nobody can mend a file that is gone, so it must not fail every gate from then on.
		if !r.slots[at].deleted {
			run.Unread = o.Unread
		}
		return visit(&run)
	})
}

// Close releases the temporary files.
func (r *Runs) Close() {
	r.shelf.texts.Close()
	r.outlines.Close()
}
