package format

import (
	"context"
	"errors"
	"iter"
	"math"
	"os"

	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Collection keeps what is found in some input, on disk if need be, to be visited in file
// order. Each call is in it once, however often its session was saved, resumed or forked.
// Close it after use.
type Collection[T any] struct {
	direct, joined spool.List[entry[T]]
	overlaps       Overlaps
	// copies has the positions of the runs that others hold whole.
	copies map[int]bool
	// trimmed replaces the entries of the runs that others hold in part.
	trimmed spool.List[entry[T]]
}

type entry[T any] struct {
	Value    T
	Place    Place
	Snapshot Snapshot
	Position int
}

// found is what work made of a run.
type found[T any] struct {
	value     T
	recording *Recording
}

// Read fills the collection with what work makes of each run, as the function Read does.
// admit says whether to keep a value, and about how many bytes it takes. Both see a
// run again, without the repeated part, if it turns out to repeat part of another.
func (c *Collection[T]) Read(ctx context.Context, opts Options, work func(*trace.Run) T, admit func(T) (weight int, keep bool)) (Tally, error) {
	study := func(run *trace.Run) found[T] {
		recording := RecordingOf(run)
		return found[T]{work(run), recording}
	}
	tally, err := Read(ctx, opts, study, func(f found[T], place Place) error {
		weight, keep := admit(f.value)
		if !keep {
			return nil
		}
		list := &c.direct
		if place.Joined {
			list = &c.joined
		}
		position, err := c.overlaps.Add(f.recording)
		return errors.Join(err, list.Add(entry[T]{f.value, place, f.recording.Snapshot, position}, weight))
	})
	if err != nil {
		return tally, err
	}
	repeats, err := c.overlaps.Repeats()
	if err != nil {
		return tally, err
	}
	warnings, err := c.removeRepeats(ctx, opts.Format, repeats, work, admit)
	tally.Warnings = append(tally.Warnings, warnings...)
	return tally, err
}

// canReadAgain is false for a pipe. A session in a database has a path that is no file's.
func canReadAgain(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && (err != nil || info.Mode().IsRegular())
}

// removeRepeats reads again the files of the runs that must lose a part, since no run was held in memory.
func (c *Collection[T]) removeRepeats(ctx context.Context, format string, repeats []*Repeat, work func(*trace.Run) T, admit func(T) (int, bool)) (warnings []Note, err error) {
	c.copies = map[int]bool{}
	again, partial := Options{Format: format}, map[uint64]*Repeat{}
	for _, r := range repeats {
		switch {
		case r.IsWhole():
			c.copies[r.Position] = true
		case canReadAgain(r.Source):
			again.Paths, partial[r.Key] = append(again.Paths, r.Source), r
		default:
			warnings = append(warnings, Note{r.Source, "a run repeats part of another, which counts twice: pass it as a file, not through a pipe"})
		}
	}
	if len(partial) == 0 {
		return warnings, nil
	}
	trim := func(run *trace.Run) *entry[T] {
		r := partial[KeyOf(run)]
		if r == nil {
			return nil
		}
		r.Lost.Apply(run)
		return &entry[T]{Value: work(run), Position: r.Position}
	}
	// What there is to say of these files has been said.
	_, err = Read(ctx, again, trim, func(e *entry[T], _ Place) error {
		if e == nil {
			return nil
		}
		weight, keep := admit(e.Value)
		c.copies[e.Position] = !keep
		if !keep {
			return nil
		}
		return c.trimmed.Add(*e, weight)
	})
	return warnings, err
}

// Kept counts the values added, superseded ones included.
func (c *Collection[T]) Kept() int { return c.overlaps.count }

// Each visits the values and stops at the first error.
func (c *Collection[T]) Each(visit func(T) error) error {
	joined, trimmed := newCursor(&c.joined), newCursor(&c.trimmed)
	defer joined.stop()
	defer trimmed.stop()
	joinedBefore := func(file int) error {
		for ; joined.more && joined.Place.File < file; joined.advance() {
			if err := visit(joined.Value); err != nil {
				return err
			}
		}
		return errors.Join(joined.err, trimmed.err)
	}
	err := c.direct.Each(func(e entry[T]) error {
		for ; trimmed.more && trimmed.Position <= e.Position; trimmed.advance() {
			if trimmed.Position == e.Position {
				e.Value = trimmed.Value
			}
		}
		if err := joinedBefore(e.Place.File); err != nil {
			return err
		}
		if c.copies[e.Position] || c.overlaps.Supersedes(e.Snapshot, e.Position) {
			return nil
		}
		return visit(e.Value)
	})
	if err != nil {
		return err
	}
	return joinedBefore(math.MaxInt)
}

// Close releases the collection's files.
func (c *Collection[T]) Close() {
	c.direct.Close()
	c.joined.Close()
	c.trimmed.Close()
	c.overlaps.Close()
}

// cursor is a place in a list, for merging it with another.
type cursor[T any] struct {
	entry[T]
	more bool
	err  error
	next func() (entry[T], bool)
	stop func()
}

var errStopped = errors.New("stopped")

func newCursor[T any](list *spool.List[entry[T]]) *cursor[T] {
	c := &cursor[T]{}
	c.next, c.stop = iter.Pull(func(yield func(entry[T]) bool) {
		c.err = list.Each(func(e entry[T]) error {
			if !yield(e) {
				return errStopped
			}
			return nil
		})
	})
	c.advance()
	return c
}

func (c *cursor[T]) advance() { c.entry, c.more = c.next() }
