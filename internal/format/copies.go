package format

import (
	"cmp"
	"os"
	"slices"

	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
)

// history is what tells whether a run repeats part of another.
type history struct {
	Key runKey
	// Position is the run's place in its Collection.
	Position            int
	Snapshot            Snapshot
	Subagent, MayBeCopy bool
	Origins             []uint64
	// Total is the session's usage at the end of a stream that gives a running total.
	Total trace.Tokens
}

// runKey finds a run when its file is read again, even if it has grown since.
type runKey struct {
	Source, ID  string
	FirstOrigin uint64
}

func keyOf(run *trace.Run) runKey {
	key := runKey{Source: run.Source, ID: run.ID}
	if origins := run.Lineage.Origins; len(origins) > 0 {
		key.FirstOrigin = origins[0].ID
	}
	return key
}

func canReadAgain(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && err == nil && info.Mode().IsRegular()
}

// historyOf returns nil for a run that cannot be compared with others.
func historyOf(run *trace.Run) *history {
	l := &run.Lineage
	if len(l.Origins) == 0 && !l.RunningTotal {
		return nil
	}
	h := &history{Key: keyOf(run), Subagent: run.Parent != "", MayBeCopy: l.MayBeCopy && len(l.Origins) > 0, Origins: make([]uint64, len(l.Origins))}
	for i, origin := range l.Origins {
		h.Origins[i] = origin.ID
	}
	if l.RunningTotal && run.Session {
		h.Total = usageOf(run)
	}
	return h
}

// repeat is the part of a run that another run counts.
type repeat struct {
	*history
	origins map[uint64]bool
	tokens  trace.Tokens
}

func (r *repeat) isWhole() bool {
	isOwn := func(id uint64) bool { return !r.origins[id] }
	return len(r.Origins) > 0 && !slices.ContainsFunc(r.Origins, isOwn)
}

// removeFrom takes the repeated part out of the run.
func (r *repeat) removeFrom(run *trace.Run) {
	repeated, origins := false, run.Lineage.Origins
	kept := run.Events[:0]
	for i, e := range run.Events {
		for ; len(origins) > 0 && origins[0].From <= i; origins = origins[1:] {
			repeated = r.origins[origins[0].ID]
		}
		if !repeated {
			kept = append(kept, e)
		}
	}
	clear(run.Events[len(kept):])
	run.Events, run.Lineage.Origins = kept, nil
	if at := slices.IndexFunc(kept, func(e trace.Event) bool { return e.Tokens != nil }); at >= 0 {
		used := kept[at].Tokens
		kept[at].Tokens = &trace.Tokens{Input: max(used.Input-r.tokens.Input, 0), Output: max(used.Output-r.tokens.Output, 0)}
	}
}

// histories finds the runs that repeat others. A copy starts with a record of its
// original, so only the first origin of each possible copy has to stay in memory.
type histories struct {
	list spool.List[*history]
	// openings counts the possible copies that start with each origin.
	openings map[uint64]int
}

func (hs *histories) add(h *history, s Snapshot, position int) error {
	if h == nil {
		return nil
	}
	if hs.openings == nil {
		hs.openings = map[uint64]int{}
	}
	if h.MayBeCopy {
		hs.openings[h.Origins[0]]++
	}
	h.Snapshot, h.Position = s, position
	// Heavier than they are, so that they take a small share of memory before they go to disk.
	const fixedWeight, originWeight = 1024, 32
	return hs.list.Add(h, fixedWeight+originWeight*len(h.Origins))
}

// related returns the runs that count and that share an origin with another, or have a running total.
func (hs *histories) related(counts func(*history) bool) (related []*history, err error) {
	shared := map[uint64]bool{}
	err = hs.list.Each(func(h *history) error {
		for i, id := range h.Origins {
			copies := hs.openings[id]
			if i == 0 && h.MayBeCopy {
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
	err = hs.list.Each(func(h *history) error {
		overlaps := slices.ContainsFunc(h.Origins, func(id uint64) bool { return shared[id] })
		if (overlaps || h.Total.Input > 0) && counts(h) {
			related = append(related, h)
		}
		return nil
	})
	return related, err
}

// repeats gives each shared record to one of the runs that count, and returns what the others lose, in order of position.
func (hs *histories) repeats(counts func(*history) bool) (repeats []*repeat, err error) {
	related, err := hs.related(counts)
	slices.SortStableFunc(related, byClaim)
	taken, totals := map[uint64]bool{}, map[uint64]trace.Tokens{}
	for _, h := range related {
		r := &repeat{history: h, origins: map[uint64]bool{}}
		for _, id := range h.Origins {
			if taken[id] {
				r.origins[id] = true
			}
		}
		for _, id := range h.Origins {
			taken[id] = true
		}
		if h.Total.Input > 0 {
			r.tokens, totals[h.Snapshot.Session] = totals[h.Snapshot.Session], h.Total
		}
		if len(r.origins) > 0 || r.tokens.Input > 0 {
			repeats = append(repeats, r)
		}
	}
	slices.SortFunc(repeats, func(a, b *repeat) int { return a.Position - b.Position })
	return repeats, err
}

// byClaim puts first the run with the better claim to what two share: an agent before a subagent,
// an earlier process before a later, and then the longer run, which shows more of what came of it.
func byClaim(a, b *history) int {
	switch {
	case a.Subagent == b.Subagent:
		return cmp.Or(cmp.Compare(a.Total.Input, b.Total.Input), len(b.Origins)-len(a.Origins), b.Snapshot.Events-a.Snapshot.Events)
	case a.Subagent:
		return 1
	}
	return -1
}
