package episode

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
)

// maxRecent is how many open episodes, or effects, a call is compared with. The rest are found by
// exact keys alone, which keeps a run with thousands of them linear.
const maxRecent = 32

// index finds open episodes. Its maps are made at the first failure.
type index struct {
	// open counts them all.
	open             int
	recent, required []*Episode
	// candidates is space for the list that the linker chooses from.
	candidates []*Episode
	// byInput is keyed by a call's meaning and, for a tool that declares one, by its identity.
	byInput, byStep map[slot]*Episode
	byEventID       map[string]*Episode
	// latest is each agent's most recently failed episode.
	latest map[string]*Episode
	// failedBefore has the tools and openings that have failed at some time. Other calls need no key worked out.
	failedBefore map[slot]bool
}

type slot struct{ agent, tool, key string }

func slotOf(c *call.Call, key string) slot { return slot{c.Agent, c.Call.Name, key} }

// file indexes an episode under its latest failure.
func (x *index) file(e *Episode) {
	if x.latest == nil {
		x.byInput, x.byStep = map[slot]*Episode{}, map[slot]*Episode{}
		x.failedBefore = map[slot]bool{}
		x.byEventID, x.latest = map[string]*Episode{}, map[string]*Episode{}
	}
	c := e.Latest()
	x.failedBefore[slotOf(c, c.QuickKey())] = true
	x.byInput[slotOf(c, c.LooseKey())] = e
	if c.Tool.Identity != nil {
		x.byInput[slotOf(c, c.Identity())] = e
	}
	if c.Call.Step != "" {
		x.byStep[slot{agent: c.Agent, key: c.Call.Step}] = e
	}
	if c.ID != "" {
		x.byEventID[c.ID] = e
	}
	x.latest[c.Agent], x.recent = e, touch(x.recent, e)
}

// touch moves e to the end of a bounded list.
func touch(list []*Episode, e *Episode) []*Episode {
	list = slices.DeleteFunc(list, func(other *Episode) bool { return other == e })
	if len(list) == maxRecent {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, e)
}

func (x *index) retire(e *Episode) {
	x.open--
	is := func(other *Episode) bool { return other == e }
	x.recent, x.required = slices.DeleteFunc(x.recent, is), slices.DeleteFunc(x.required, is)
}

// watching returns an agent's recent and required episodes. The caller may close any of them.
func (x *index) watching(agent string) []*Episode {
	// This is inlined, so the list can stay on the caller's stack.
	return x.appendWatched(make([]*Episode, 0, maxRecent), agent)
}

func (x *index) appendWatched(list []*Episode, agent string) []*Episode {
	for _, e := range x.recent {
		if e.First().Agent == agent {
			list = append(list, e)
		}
	}
	for _, e := range x.required {
		if e.First().Agent == agent && !slices.Contains(list, e) {
			list = append(list, e)
		}
	}
	return list
}

// EpisodeOf returns the open episode to which a failed call belongs, or nil.
func (x *index) EpisodeOf(eventID string) *Episode {
	if e := x.byEventID[eventID]; e != nil && e.Open() {
		return e
	}
	return nil
}

// Continues returns the open episode of which a call is, or would be, another attempt, or nil.
func (t *Tracker) Continues(c *call.Call) *Episode {
	if t.open == 0 {
		return nil
	}
	if e := t.EpisodeOf(c.Call.Continues); e != nil && !e.isPreviewedBy(c) {
		return e
	}
	if e := t.ofSameStep(c); e != nil && !e.isPreviewedBy(c) {
		return e
	}
	showsNothing := c.Expected != "" && !c.Passes && c.Class != failure.EmptyRetrieval
	if showsNothing {
		return nil
	}
	if e := t.ofSameInput(c); e != nil {
		return e
	}
	t.candidates = t.candidates[:0]
	for _, e := range t.recent {
		if e.Latest().Agent == c.Agent && e.Admits(c) && !c.IssuedWith(e.Latest()) {
			t.candidates = append(t.candidates, e)
		}
	}
	return t.linker.Continues(t.candidates, c)
}

func (x *index) ofSameStep(c *call.Call) *Episode {
	e := x.byStep[slot{agent: c.Agent, key: c.Call.Step}]
	if e == nil {
		return nil
	}
	if e.Open() && e.Latest().Call.Name == c.Call.Name {
		return e
	}
	// After a fallback has failed, the step is filed under the tool that stood in.
	for _, sibling := range e.siblings {
		if sibling.Open() && sibling.situation.Name == c.Call.Name {
			return sibling
		}
	}
	return nil
}

func (x *index) ofSameInput(c *call.Call) *Episode {
	if !x.failedBefore[slotOf(c, c.QuickKey())] {
		return nil
	}
	if e := x.byInput[slotOf(c, c.LooseKey())]; e != nil && e.Admits(c) {
		return e
	}
	if c.Tool.Identity == nil {
		return nil
	}
	if e := x.byInput[slotOf(c, c.Identity())]; e != nil && e.Admits(c) && !c.IssuedWith(e.Latest()) {
		return e
	}
	return nil
}
