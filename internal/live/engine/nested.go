package engine

import (
	"slices"

	"github.com/setback-dev/setback/failure"
)

// What a step knows of the writes of those inside it.

// innerWrites has the finished writes that have no step id, so that a retry of the step around them replays them.
type innerWrites struct {
	// made are the current attempt's, and toReplay those of earlier attempts that it has yet to ask for.
	made, toReplay []innerWrite
}

type innerWrite struct{ path, effect string }

func (n *innerWrites) restart() { n.made, n.toReplay = nil, append(n.made, n.toReplay...) }

func (s *Step) tellParents() {
	if s.spec.ID != "" || s.entry == nil || s.entry.Repeatable {
		return
	}
	write := innerWrite{s.path, s.entry.ID}
	for above := s.parent; above != nil; above = above.parent {
		if !slices.Contains(above.innerWrites.made, write) {
			above.innerWrites.made = append(above.innerWrites.made, write)
		}
	}
}

// takeEarlierWrite returns the effect that an equal step had in an earlier attempt of a parent, or "".
func (s *Step) takeEarlierWrite() string {
	for above := s.parent; above != nil; above = above.parent {
		earlier := &above.innerWrites.toReplay
		if at := slices.IndexFunc(*earlier, func(w innerWrite) bool { return w.path == s.path }); at >= 0 {
			effect := (*earlier)[at].effect
			*earlier = slices.Delete(*earlier, at, at+1)
			return effect
		}
	}
	return ""
}

func (s *Step) anyInnerEffect(matches func(failure.Effect) bool) bool {
	return slices.ContainsFunc(s.innerEffects, func(id string) bool { return matches(s.run.effects[s.run.effectAt[id]].State) })
}

func (s *Step) hasInnerEffect() bool {
	return s.anyInnerEffect(func(e failure.Effect) bool { return e != failure.EffectNotOccurred })
}

func (s *Step) hasInnerDoubt() bool {
	return s.anyInnerEffect(func(e failure.Effect) bool { return e != failure.EffectNotOccurred && e != failure.EffectOccurred })
}
