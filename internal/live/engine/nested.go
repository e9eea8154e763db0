package engine

import (
	"slices"

	"github.com/setback-dev/setback/failure"
)

// What a step knows of the writes of those inside it. Everything here needs the run's lock.

// nestedWrites has the finished writes that have no step id, so that a retry of the step around them replays them.
type nestedWrites struct {
	// made are the current attempt's, and toReplay those of earlier attempts that it has yet to ask for.
	made, toReplay []nestedWrite
}

type nestedWrite struct{ path, effect string }

func (n *nestedWrites) restart() { n.made, n.toReplay = nil, append(n.made, n.toReplay...) }

func (s *Step) tellParents() {
	if s.call.ID != "" || s.entry == nil || s.entry.Repeatable {
		return
	}
	write := nestedWrite{s.path, s.entry.ID}
	for above := s.parent; above != nil; above = above.parent {
		if !slices.Contains(above.nested.made, write) {
			above.nested.made = append(above.nested.made, write)
		}
	}
}

// takeEarlierWrite returns the effect that an equal step had in an earlier attempt of a parent, or "".
func (s *Step) takeEarlierWrite() string {
	for above := s.parent; above != nil; above = above.parent {
		earlier := &above.nested.toReplay
		if at := slices.IndexFunc(*earlier, func(w nestedWrite) bool { return w.path == s.path }); at >= 0 {
			effect := (*earlier)[at].effect
			*earlier = slices.Delete(*earlier, at, at+1)
			return effect
		}
	}
	return ""
}

func (s *Step) inherits(matches func(failure.Effect) bool) bool {
	return slices.ContainsFunc(s.inherited, func(id string) bool { return matches(s.run.effects[s.run.effectAt[id]].State) })
}

func (s *Step) inheritsEffect() bool {
	return s.inherits(func(e failure.Effect) bool { return e != failure.EffectNotOccurred })
}

func (s *Step) inheritsDoubt() bool {
	return s.inherits(func(e failure.Effect) bool { return e != failure.EffectNotOccurred && e != failure.EffectOccurred })
}
