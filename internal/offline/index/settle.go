package index

import (
	"context"
	"errors"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// settle lists the runs, so that each call is in one of them. It is worked out afresh
// in every audit, since any new session may repeat any other, or be repeated by it.
func (u *update) settle(ctx context.Context) error {
	var overlaps format.Overlaps
	defer overlaps.Close()
	u.slots = make([]slot, 0, len(u.members))
	err := eachAhead(len(u.members), func(i int) (c contents, err error) {
		err = unpack(u.shelf, contentsCodec(), u.members[i].contents, &c)
		return c, err
	}, func(i int, c contents) error { return u.list(i, &c, &overlaps) })
	if err != nil {
		return err
	}
	repeats, err := overlaps.Repeats()
	if err != nil {
		return err
	}
	for i := range u.slots {
		s := &u.slots[i]
		s.omitted = overlaps.Supersedes(s.snapshot, i)
	}
	cuts := map[int]format.Cut{}
	for _, r := range repeats {
		if r.IsWhole() {
			u.slots[r.Position].omitted = true
		} else {
			cuts[r.Position] = r.Lost
		}
	}
	if err := u.trim(ctx, cuts); err != nil {
		return err
	}
	return u.reshape(ctx, cuts)
}

func (u *update) list(at int, c *contents, overlaps *format.Overlaps) error {
	m := &u.members[at]
	if m.found != nil {
		u.Tally.Add(c.Tally)
	}
	for nth := range c.Runs {
		run := &c.Runs[nth]
		recording := run.Recording
		recording.Fixed = recording.Fixed || m.found == nil
		// The path is not needed, and would keep all of the family's text in memory.
		recording.Source = ""
		s := slot{
			member: at, nth: nth, key: recording.Key, snapshot: recording.Snapshot, spare: recording.Spare, fixed: recording.Fixed,
			deleted: run.Deleted || m.found == nil, incomplete: run.Incomplete, judgedBy: run.Judge.apartFrom(u.judge),
		}
		s.choose(run, m.row)
		u.slots = append(u.slots, s)
		_, err := overlaps.Add(&recording)
		if err := errors.Join(err, u.outlines.Add(run.chosen().Outline, outlineWeight)); err != nil {
			return err
		}
	}
	return nil
}

// trim stores each run as it counts now, so that it can still be had that way once its file is gone.
func (u *update) trim(ctx context.Context, cuts map[int]format.Cut) error {
	edit := &editor{update: u}
	var outdated []int
	for i := range u.slots {
		s := &u.slots[i]
		hasOtherCut := !s.omitted && s.cut != cuts[i].Sum()
		becomesWhole := hasOtherCut && cuts[i].IsZero()
		if hasOtherCut && !becomesWhole {
			outdated = append(outdated, i)
		}
		if s.spare == s.omitted && !becomesWhole {
			continue
		}
		stored, err := edit.open(ctx, i)
		if err != nil {
			return err
		}
		stored.Recording.Spare = s.omitted
		if becomesWhole {
			stored.Recording.Cut, stored.Trimmed = format.Cut{}, verdict{}
		}
	}
	err := u.readAgain(ctx, outdated, cuts, audit.Options{}, func(i int, r result) error {
		stored, err := edit.open(ctx, i)
		if err == nil {
			stored.Recording.Cut, stored.Trimmed = cuts[i], edit.family.add(r)
		}
		return err
	})
	if err := errors.Join(err, edit.close(ctx)); err != nil {
		return err
	}
	for _, i := range outdated {
		if s := &u.slots[i]; s.cut != cuts[i].Sum() {
			var run audit.Run
			err = errors.Join(err, unpack(u.shelf, runCodec(), s.run, &run))
			u.Tally.Warnings = append(u.Tally.Warnings, format.Note{Path: run.Source, Message: "a run repeats part of another, which counts twice: it can no longer be read"})
		}
	}
	return err
}

// reshape replaces the stored runs, for this audit alone.
func (u *update) reshape(ctx context.Context, cuts map[int]format.Cut) error {
	if !u.reshapes() {
		return nil
	}
	var counted []int
	for i := range u.slots {
		if s := &u.slots[i]; !s.omitted {
			counted = append(counted, i)
			// A stored run cannot be focused.
			s.omitted = u.Wanted.Focus != ""
		}
	}
	err := u.readAgain(ctx, counted, cuts, u.Wanted, func(i int, r result) (err error) {
		s := &u.slots[i]
		s.omitted = false
		s.run, s.effects, err = u.shelf.add(string(r.run), string(r.effects))
		return err
	})
	for _, i := range counted {
		if u.slots[i].omitted {
			u.Unfocused++
		}
	}
	return err
}

// readAgain audits the runs at some positions without their cuts. It passes over those that cannot be read.
func (u *update) readAgain(ctx context.Context, positions []int, cuts map[int]format.Cut, wanted audit.Options, keep func(int, result) error) error {
	var paths []string
	byKey, last := map[uint64]int{}, -1
	for _, i := range positions {
		s := &u.slots[i]
		if s.fixed {
			continue
		}
		if s.member != last {
			paths = append(paths, u.members[s.member].found.Paths...)
		}
		byKey[s.key], last = i, s.member
	}
	type placed struct {
		position int
		result
	}
	work := func(run *trace.Run) *placed {
		defer source.Recycle(run)
		mask(run)
		i, isWanted := byKey[format.KeyOf(run)]
		if !isWanted {
			return nil
		}
		cuts[i].Apply(run)
		return &placed{i, pack(audit.Audit(u.Contract, run, wanted))}
	}
	// What there is to say of these files has been said.
	_, err := format.Read(ctx, u.input(paths), work, func(p *placed, _ format.Place) error {
		if p == nil {
			return nil
		}
		return errors.Join(p.err, keep(p.position, p.result))
	})
	return err
}

// editor changes stored runs, and stores a family once for all of its changes.
type editor struct {
	*update
	member *member
	family *family
	// changed has the positions of the family's runs that have changed.
	changed []int
}

// open returns a run for the caller to change.
func (e *editor) open(ctx context.Context, position int) (*storedRun, error) {
	s := &e.slots[position]
	if m := &e.members[s.member]; m != e.member {
		if err := e.close(ctx); err != nil {
			return nil, err
		}
		f, err := e.shelf.take(m.row)
		if err != nil {
			return nil, err
		}
		e.member, e.family = m, f
	}
	e.changed = append(e.changed, position)
	return &e.family.Runs[s.nth], nil
}

func (e *editor) close(ctx context.Context) error {
	if e.member == nil {
		return nil
	}
	err := e.shelf.store(ctx, &e.member.row, e.family, nil, 0)
	for _, i := range e.changed {
		stored := &e.family.Runs[e.slots[i].nth]
		e.slots[i].choose(stored, e.member.row)
		e.revised[i] = stored.chosen().Outline
	}
	e.member, e.changed = nil, nil
	return err
}
