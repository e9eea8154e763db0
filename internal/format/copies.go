package format

import (
	"cmp"
	"slices"

	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Recording is what tells whether a run repeats part of another. The index stores it.
type Recording struct {
	Source              string
	Key                 uint64
	Snapshot            Snapshot
	Subagent, MayBeCopy bool
	Origins             []uint64
	// Total is the session's usage at the end of a stream that gives a running total.
	Total trace.Tokens
	// Fixed marks a run that cannot be read again. It can be had whole, or without the part in Cut.
	Fixed bool
	Cut   Cut
	// Spare means that others held all of it when it was last compared with them.
	Spare bool
}

// The standings of a recording, from the worst. A fixed one that was spare must stay so: the others have been cut to suit.
const (
	fixedSpare = iota
	fixed
	readable
)

func (r *Recording) standing() int {
	switch {
	case !r.Fixed:
		return readable
	case r.Spare:
		return fixedSpare
	}
	return fixed
}

// KeyOf finds a run when its file is read again, even if it has grown since.
func KeyOf(run *trace.Run) uint64 {
	if origins := run.Lineage.Origins; len(origins) > 0 {
		return hashOf(run.Source, run.ID) ^ origins[0].ID
	}
	return hashOf(run.Source, run.ID)
}

// RecordingOf describes a run as it was read.
func RecordingOf(run *trace.Run) *Recording {
	l := &run.Lineage
	r := &Recording{
		Source: run.Source, Key: KeyOf(run), Snapshot: snapshotOf(run),
		Subagent: run.Parent != "", MayBeCopy: l.MayBeCopy && len(l.Origins) > 0, Origins: make([]uint64, len(l.Origins)),
	}
	for i, origin := range l.Origins {
		r.Origins[i] = origin.ID
	}
	if l.RunningTotal && run.Session {
		r.Total = usageOf(run)
	}
	return r
}

// Cut is the part of a run that another run counts.
type Cut struct {
	// Origins are sorted.
	Origins []uint64
	Tokens  trace.Tokens
}

// Sum is the same for cuts that remove the same.
func (c Cut) Sum() uint64 {
	numbers := []int64{c.Tokens.Input, c.Tokens.Output}
	for _, id := range c.Origins {
		numbers = append(numbers, int64(id))
	}
	return hashOf("", "", numbers...)
}

// IsZero reports whether the cut removes nothing.
func (c Cut) IsZero() bool { return len(c.Origins) == 0 && c.Tokens.Input == 0 }

func (c Cut) has(origin uint64) bool {
	_, found := slices.BinarySearch(c.Origins, origin)
	return found
}

// Apply takes the part out of the run.
func (c Cut) Apply(run *trace.Run) {
	if c.IsZero() {
		return
	}
	repeated, origins := false, run.Lineage.Origins
	kept := run.Events[:0]
	for i, e := range run.Events {
		for ; len(origins) > 0 && origins[0].From <= i; origins = origins[1:] {
			repeated = c.has(origins[0].ID)
		}
		if !repeated {
			kept = append(kept, e)
		}
	}
	clear(run.Events[len(kept):])
	run.Events, run.Lineage.Origins = kept, nil
	if at := slices.IndexFunc(kept, func(e trace.Event) bool { return e.Tokens != nil }); at >= 0 {
		kept[at].Tokens = kept[at].Tokens.Beyond(c.Tokens)
	}
}

// Repeat is a run, and the part that it must lose.
type Repeat struct {
	*Recording
	Position int
	Lost     Cut
	// pinned marks a fixed run that keeps what it has, whatever the claims of others.
	pinned bool
}

// IsWhole reports whether nothing is left of the run.
func (r *Repeat) IsWhole() bool { return len(r.Origins) > 0 && len(r.Lost.Origins) == len(r.Origins) }

// Overlaps finds the runs that repeat others. A copy starts with a record of its original,
// so only the first origin of each possible copy has to stay in memory. Close it after use.
type Overlaps struct {
	count     int
	snapshots snapshots
	list      spool.List[Repeat]
	// openings counts the possible copies that start with each origin.
	openings map[uint64]int
}

// Add returns the run's position, from 0.
func (o *Overlaps) Add(r *Recording) (position int, err error) {
	position = o.count
	o.count++
	o.snapshots.add(r.Snapshot, position, r.standing())
	if len(r.Origins) == 0 && r.Total.Input == 0 {
		return position, nil
	}
	if o.openings == nil {
		o.openings = map[uint64]int{}
	}
	if r.MayBeCopy {
		o.openings[r.Origins[0]]++
	}
	const fixedWeight, originWeight = 256, 8
	return position, o.list.Add(Repeat{Recording: r, Position: position}, fixedWeight+originWeight*len(r.Origins))
}

// Supersedes reports whether another recording of a run's session has all that the run has.
func (o *Overlaps) Supersedes(s Snapshot, position int) bool {
	return o.snapshots.supersede(s, position)
}

// Close releases the temporary file.
func (o *Overlaps) Close() { o.list.Close() }

// related returns the runs that are not superseded, and that share an origin with another or have a running total.
func (o *Overlaps) related() (related []*Repeat, err error) {
	// Most origins open no run, which this shows far sooner than the map does.
	mayOpen := new([1 << 16]bool)
	for id := range o.openings {
		mayOpen[uint16(id)] = true
	}
	shared := map[uint64]bool{}
	err = o.list.Each(func(r Repeat) error {
		for i, id := range r.Origins {
			if !mayOpen[uint16(id)] {
				continue
			}
			copies := o.openings[id]
			if i == 0 && r.MayBeCopy {
				copies--
			}
			if copies > 0 {
				shared[id] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = o.list.Each(func(r Repeat) error {
		overlaps := slices.ContainsFunc(r.Origins, func(id uint64) bool { return shared[id] })
		if (overlaps || r.Total.Input > 0) && !o.Supersedes(r.Snapshot, r.Position) {
			related = append(related, &r)
		}
		return nil
	})
	return related, err
}

// Repeats gives each shared record to one run, and returns the runs that lose something, in order of position.
func (o *Overlaps) Repeats() ([]*Repeat, error) {
	related, err := o.related()
	for again := true; again; {
		slices.SortStableFunc(related, byClaim)
		share(related)
		again = false
		for _, r := range related {
			canBeHad := !r.Fixed || r.Lost.IsZero() || r.Lost.Sum() == r.Cut.Sum() || r.IsWhole()
			if !canBeHad && !r.pinned {
				r.pinned, again = true, true
			}
		}
	}
	repeats := slices.DeleteFunc(related, func(r *Repeat) bool { return r.Lost.IsZero() })
	slices.SortFunc(repeats, func(a, b *Repeat) int { return a.Position - b.Position })
	return repeats, err
}

// share has each run lose what those before it have.
func share(runs []*Repeat) {
	taken, totals := map[uint64]bool{}, map[uint64]trace.Tokens{}
	for _, r := range runs {
		r.Lost = Cut{}
		for _, id := range r.Origins {
			if taken[id] || (r.pinned && r.Cut.has(id)) {
				r.Lost.Origins = append(r.Lost.Origins, id)
			}
		}
		slices.Sort(r.Lost.Origins)
		for _, id := range r.Origins {
			taken[id] = taken[id] || !r.Lost.has(id)
		}
		if r.Total.Input > 0 {
			r.Lost.Tokens, totals[r.Snapshot.Session] = totals[r.Snapshot.Session], r.Total
		}
	}
}

// byClaim puts first the run with the better claim to what two share: one that is not spare, a pinned one, an agent before a subagent,
// an earlier process before a later, and then the longer run, which shows more of what came of it.
func byClaim(a, b *Repeat) int {
	return cmp.Or(
		trueFirst(a.standing() != fixedSpare, b.standing() != fixedSpare),
		trueFirst(a.pinned, b.pinned), trueFirst(!a.Subagent, !b.Subagent),
		cmp.Compare(a.Total.Input, b.Total.Input), len(b.Origins)-len(a.Origins), b.Snapshot.Events-a.Snapshot.Events,
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
