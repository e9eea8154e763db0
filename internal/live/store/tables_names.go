package store

import (
	"cmp"
	"maps"
	"slices"
)

// filing is a name, and a standing of the effects that have it.
type filing struct {
	Name
	Standing
}

// place finds where an effect is, or belongs, in a list of ids that is in order of age.
func (m *tables) place(ids []string, e *EffectRow) int {
	at, _ := slices.BinarySearchFunc(ids, e, func(id string, e *EffectRow) int {
		other := m.effects[id]
		return cmp.Or(other.Compare(e), cmp.Compare(id, e.ID))
	})
	return at
}

func (m *tables) File(e *EffectRow, names []Name) {
	for _, name := range names {
		if slices.Contains(m.names[e.ID], name) {
			continue
		}
		key := filing{name, e.Standing()}
		m.named[key] = slices.Insert(m.named[key], m.place(m.named[key], e), e.ID)
		m.names[e.ID] = append(m.names[e.ID], name)
	}
}

func (m *tables) Unfile(id string) {
	e := m.effects[id]
	for _, name := range m.names[id] {
		key := filing{name, e.Standing()}
		at := m.place(m.named[key], &e)
		m.named[key] = slices.Delete(m.named[key], at, at+1)
		if len(m.named[key]) == 0 {
			delete(m.named, key)
		}
	}
	delete(m.names, id)
}

func (m *tables) Named(name Name) []EffectRow {
	ids := slices.Clip(m.named[filing{name, Outstanding}])
	for _, standing := range []Standing{Void, Closed} {
		all := m.named[filing{name, standing}]
		ids = append(ids, all[max(len(all)-1, 0):]...)
	}
	return m.oldestFirst(ids)
}

func (m *tables) NextNamed(name Name, after *EffectRow) (EffectRow, bool) {
	var firsts []string
	for _, standing := range []Standing{Void, Closed, Outstanding} {
		ids := m.named[filing{name, standing}]
		if after != nil {
			ids = ids[m.place(ids, after):]
			if len(ids) > 0 && ids[0] == after.ID {
				ids = ids[1:]
			}
		}
		firsts = append(firsts, first(ids, 1)...)
	}
	if len(firsts) == 0 {
		return EffectRow{}, false
	}
	return m.oldestFirst(firsts)[0], true
}

func (m *tables) Tools() []string { return slices.Sorted(maps.Keys(m.views)) }

func (m *tables) Views(tool string) []ViewRow { return m.views[tool] }

func (m *tables) PutView(row ViewRow) {
	others := slices.DeleteFunc(slices.Clone(m.views[row.Tool]), func(other ViewRow) bool { return other.View.Is(row.View) })
	m.views[row.Tool] = append(others, row)
}
