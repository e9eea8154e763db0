package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// tables is Rows in memory.
type tables struct {
	now time.Time

	effects    map[string]EffectRow
	unfinished index[string]
	names      map[string][]Name
	// named has the effects of each name and standing, oldest first.
	named                          index[filing]
	views                          map[string][]ViewRow
	ties                           map[string]int
	escalations                    map[string]EscalationRow
	byTopic, byEffect, byRun, open index[string]
	runs                           map[string]*memoryRun
	eventBytes                     int
}

type memoryRun struct {
	row    RunRow
	events []string
	kept   map[string]Kept
	steps  map[string]string
	// effects says of each effect whether a step was ever bound to it.
	effects map[string]bool
}

// index lists ids by a key, in the order in which they were added.
type index[K comparable] map[K][]string

// move files an id under its new key, if it has one, and no longer under its old.
func (x index[K]) move(id string, from K, was bool, to K, is bool) {
	if was == is && from == to {
		return
	}
	if was {
		x[from] = slices.DeleteFunc(x[from], func(other string) bool { return other == id })
		if len(x[from]) == 0 {
			delete(x, from)
		}
	}
	if is {
		x[to] = append(x[to], id)
	}
}

func newTables() *tables {
	return &tables{
		effects: map[string]EffectRow{}, ties: map[string]int{},
		unfinished: index[string]{}, names: map[string][]Name{}, named: index[filing]{}, views: map[string][]ViewRow{},
		escalations: map[string]EscalationRow{},
		byTopic:     index[string]{}, byEffect: index[string]{}, byRun: index[string]{}, open: index[string]{},
		runs: map[string]*memoryRun{},
	}
}

func (m *tables) Now() time.Time { return m.now }
func (*tables) Owner() string    { return "" }
func (*tables) Dead(string) bool { return false }

func (m *tables) Effect(id string) (EffectRow, bool) {
	e, ok := m.effects[id]
	return e, ok
}

func (m *tables) PutEffect(e EffectRow) {
	e.Tries = slices.Clone(e.Tries)
	old, names := m.effects[e.ID], m.names[e.ID]
	m.unfinished.move(e.ID, old.Tool, old.Unfinished(), e.Tool, e.Unfinished())
	if old.Standing() == e.Standing() {
		m.effects[e.ID] = e
		return
	}
	m.Unfile(e.ID)
	m.effects[e.ID] = e
	m.File(&e, names)
}

func (m *tables) DeleteEffect(id string) {
	old := m.effects[id]
	m.unfinished.move(id, old.Tool, old.Unfinished(), "", false)
	m.Unfile(id)
	delete(m.effects, id)
}

func pick[Row any](table map[string]Row, ids []string) []Row {
	rows := make([]Row, len(ids))
	for i, id := range ids {
		rows[i] = table[id]
	}
	return rows
}

func last[Row any](table map[string]Row, ids []string) (none Row, _ bool) {
	if len(ids) == 0 {
		return none, false
	}
	return table[ids[len(ids)-1]], true
}

func (m *tables) oldestFirst(ids []string) []EffectRow {
	rows := pick(m.effects, ids)
	slices.SortFunc(rows, func(a, b EffectRow) int { return a.Compare(&b) })
	return rows
}

func (m *tables) Unfinished(tool string) []EffectRow { return m.oldestFirst(m.unfinished[tool]) }

func (m *tables) ToolEffects(tool, after string, limit int) []EffectRow {
	return page(m.effects, after, limit, func(e EffectRow) bool { return e.Tool == tool })
}

func (m *tables) AllUnfinished() []EffectRow {
	return m.oldestFirst(slices.Concat(slices.Collect(maps.Values(m.unfinished))...))
}

func (m *tables) Bind(id, step, effect string) {
	run := m.runs[id]
	if run.effects == nil {
		run.effects, run.steps = map[string]bool{}, map[string]string{}
	}
	hasStep, tied := run.effects[effect]
	if !tied {
		m.ties[effect]++
	}
	run.effects[effect] = hasStep || step != ""
	if step != "" {
		run.steps[step] = effect
	}
}

func (m *tables) untie(run *memoryRun, effect string) {
	delete(run.effects, effect)
	m.ties[effect]--
	if m.ties[effect] == 0 {
		delete(m.ties, effect)
	}
}

func (m *tables) Untie(id, effect string) {
	run := m.run(id)
	hasStep, tied := run.effects[effect]
	if tied {
		m.untie(run, effect)
	}
	if hasStep {
		maps.DeleteFunc(run.steps, func(_, bound string) bool { return bound == effect })
	}
}

// run returns a run to read from, which is empty if none is stored.
func (m *tables) run(id string) *memoryRun {
	if run := m.runs[id]; run != nil {
		return run
	}
	return &memoryRun{}
}

func (m *tables) Bound(run, step string) (EffectRow, bool) { return m.Effect(m.run(run).steps[step]) }

func (m *tables) RunEffects(run string) []EffectRow {
	return m.oldestFirst(slices.Collect(maps.Keys(m.run(run).effects)))
}

func (m *tables) Kept(run, step string) (Kept, bool) {
	k, ok := m.run(run).kept[step]
	return k, ok
}

func (m *tables) PutKept(k Kept) {
	run := m.runs[k.Run]
	if run.kept == nil {
		run.kept = map[string]Kept{}
	}
	run.kept[k.Step] = k
}

func (m *tables) Escalation(id string) (EscalationRow, bool) {
	e, ok := m.escalations[id]
	return e, ok
}

func (m *tables) PutEscalation(e EscalationRow) {
	m.indexEscalation(e.ID, &e)
	m.escalations[e.ID] = e
}

func (m *tables) DeleteEscalation(id string) {
	m.indexEscalation(id, &EscalationRow{})
	delete(m.escalations, id)
}

func (m *tables) indexEscalation(id string, e *EscalationRow) {
	old, was := m.escalations[id]
	m.byTopic.move(id, old.Topic, was && !old.Closed, e.Topic, e.ID != "" && !e.Closed)
	m.byEffect.move(id, old.Effect, old.Effect != "" && !old.Closed, e.Effect, e.Effect != "" && !e.Closed)
	m.byRun.move(id, old.Run, old.Run != "", e.Run, e.Run != "")
	m.open.move(id, "", old.State == Open, "", e.State == Open)
}

func (m *tables) OnTopic(topic string) (EscalationRow, bool) {
	return last(m.escalations, m.byTopic[topic])
}

func (m *tables) About(effect string) []EscalationRow { return pick(m.escalations, m.byEffect[effect]) }

func (m *tables) Escalations(f Filter) []EscalationRow {
	var rows []EscalationRow
	switch {
	case f.Run != "":
		rows = pick(m.escalations, m.byRun[f.Run])
	case f.OnlyOpen:
		rows = pick(m.escalations, m.open[""])
	default:
		rows = slices.Collect(maps.Values(m.escalations))
	}
	rows = slices.DeleteFunc(rows, func(e EscalationRow) bool { return f.OnlyOpen && !e.OpenAt(m.now) })
	rows = slices.DeleteFunc(rows, func(e EscalationRow) bool { return f.OnlyApproved && e.Decision.Choice != Approve })
	slices.SortFunc(rows, func(a, b EscalationRow) int { return cmp.Compare(b.Seq, a.Seq) })
	return first(rows, f.Limit)
}

func first[Row any](rows []Row, limit int) []Row {
	if limit > 0 && len(rows) > limit {
		return rows[:limit]
	}
	return rows
}

func (m *tables) Run(id string) (RunRow, bool) {
	if run := m.runs[id]; run != nil {
		return run.row, true
	}
	return RunRow{}, false
}

func (m *tables) PutRun(row RunRow) {
	if m.runs[row.ID] == nil {
		m.runs[row.ID] = &memoryRun{}
	}
	m.runs[row.ID].row = row
}

func (m *tables) Runs(limit int) []RunRow {
	rows := make([]RunRow, 0, len(m.runs))
	for _, run := range m.runs {
		rows = append(rows, run.row)
	}
	slices.SortFunc(rows, func(a, b RunRow) int { return cmp.Compare(b.Seq, a.Seq) })
	return first(rows, limit)
}

func (m *tables) AddEvents(id string, _ int64, events []string) {
	if m.runs[id] == nil {
		m.runs[id] = &memoryRun{}
	}
	m.runs[id].events = append(m.runs[id].events, events...)
	for _, event := range events {
		m.eventBytes += len(event)
	}
}

func (m *tables) Events(id string, earlier int64) []string {
	run := m.run(id)
	trimmed := run.row.Events - int64(len(run.events))
	return slices.Clone(run.events[max(earlier-trimmed, 0):])
}

func (m *tables) DeleteRun(id string) {
	run := m.run(id)
	for effect := range run.effects {
		m.untie(run, effect)
	}
	for _, event := range run.events {
		m.eventBytes -= len(event)
	}
	delete(m.runs, id)
}

// page lists the ids of matching rows in order, from after the given one.
func page[Row any](table map[string]Row, after string, limit int, match func(Row) bool) []Row {
	var ids []string
	for id, row := range table {
		if id > after && match(row) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, strings.Compare)
	return pick(table, first(ids, limit))
}

func (m *tables) IdleRuns(cutoff time.Time, after string, limit int) (rows []RunRow) {
	for _, run := range page(m.runs, after, limit, func(run *memoryRun) bool { return !run.row.Updated.After(cutoff) }) {
		rows = append(rows, run.row)
	}
	return rows
}

func (m *tables) LooseEffects(cutoff time.Time, after string, limit int) []EffectRow {
	return page(m.effects, after, limit, func(e EffectRow) bool { return m.ties[e.ID] == 0 && !e.Updated.After(cutoff) })
}

func (m *tables) LooseEscalations(cutoff time.Time, after string, limit int) []EscalationRow {
	return page(m.escalations, after, limit, func(e EscalationRow) bool { return m.runs[e.Run] == nil && !e.Updated.After(cutoff) })
}
