package sqlstore

import (
	"math"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// rows is store.Rows in SQL that both databases understand.
type rows struct {
	*tx
	owners *owners
	// run is the latest that was read or saved. Most transactions ask for it several times.
	run store.RunRow
}

func (r *rows) Now() time.Time         { return r.now }
func (r *rows) Owner() string          { return r.owners.self(r.tx) }
func (r *rows) Dead(owner string) bool { return r.owners.dead(owner) }

// table maps a kind of row onto its columns.
type table[Row any] struct {
	fields func(*Row) []any
	// selectAll reads the fields. upsert takes the fields, and then the derived columns. Each is built on first use.
	selectAll, upsert func() string
}

// newTable takes lists of columns with commas between them.
func newTable[Row any](name, key, columns, derived string, fields func(*Row) []any) table[Row] {
	selectAll := sync.OnceValue(func() string { return "SELECT " + columns + " FROM " + name + " " })
	upsert := sync.OnceValue(func() string {
		var changes []string
		all := strings.Fields(strings.ReplaceAll(columns+" "+derived, ",", " "))
		for _, column := range all {
			if !strings.Contains(", "+key+",", ", "+column+",") {
				changes = append(changes, column+" = excluded."+column)
			}
		}
		return "INSERT INTO " + name + " (" + strings.Join(all, ", ") + ") VALUES (?" + strings.Repeat(", ?", len(all)-1) +
			") ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(changes, ", ")
	})
	return table[Row]{fields, selectAll, upsert}
}

func (tb table[Row]) one(r *rows, where string, args ...any) (row Row, ok bool) {
	if !r.query(tb.selectAll()+where, args...).scan(tb.fields(&row)...) {
		var none Row
		return none, false
	}
	return row, true
}

func (tb table[Row]) all(r *rows, where string, args ...any) (list []Row) {
	var row Row
	r.query(tb.selectAll()+where, args...).each(func() { list = append(list, row) }, tb.fields(&row)...)
	return list
}

func (tb table[Row]) put(r *rows, row *Row, derived ...any) {
	r.exec(tb.upsert(), append(tb.fields(row), derived...)...)
}

var effects = newTable("setback_effects", "id",
	`id, state, fence, refuted, attempts, tries, delivered, told, settled_by,
	created, seq, updated, approved_at, key_saved, quiet_since, settled,
	run, step, parent, scope, caller, tool, via, exact, fingerprint, identity, identity_window,
	idempotency_key, retention, is_repeatable, is_exclusive, cleanup, undo, undo_state, undoes, note, arguments, renamed, result`,
	"unfinished",
	func(e *store.EffectRow) []any {
		return []any{
			&e.ID, &e.State, &e.Fence, &e.Refuted, &e.Attempts, asJSON{&e.Tries}, &e.Delivered, asJSON{&e.Told}, &e.SettledBy,
			&e.Created, &e.Seq, &e.Updated, &e.ApprovedAt, &e.KeySaved, &e.QuietSince, &e.Settled,
			&e.Run, &e.Step, &e.Parent, &e.Scope, &e.Caller, &e.Tool, &e.Via, &e.Exact, &e.Fingerprint, &e.Identity, &e.Window,
			&e.Key, &e.Retention, &e.Repeatable, &e.Exclusive, &e.Cleanup, asJSON{&e.Undo}, &e.UndoState, &e.Undoes, &e.Note, &e.Arguments, &e.Renamed, &e.Result,
		}
	})

const oldestFirst = " ORDER BY created, seq"

func (r *rows) Effect(id string) (store.EffectRow, bool) { return effects.one(r, "WHERE id = ?", id) }

func (r *rows) PutEffect(e store.EffectRow) {
	effects.put(r, &e, e.Unfinished())
	// Every effect is outstanding until its first attempt has an outcome.
	if e.Standing() != store.Outstanding || e.Fence > 1 {
		r.exec("UPDATE setback_names SET standing = ? WHERE effect = ? AND standing NOT IN (?, ?)", e.Standing(), e.ID, e.Standing(), anyStanding)
	}
}

// ofTool takes the tool twice, since only the start of its name is indexed.
const ofTool = "WHERE substr(tool, 1, 200) = substr(?, 1, 200) AND tool = ?"

func (r *rows) Unfinished(tool string) []store.EffectRow {
	return effects.all(r, ofTool+" AND unfinished = 1"+oldestFirst, tool, tool)
}

func (r *rows) ToolEffects(tool, after string, limit int) []store.EffectRow {
	return effects.all(r, ofTool+" AND id > ? ORDER BY id LIMIT ?", tool, tool, after, limit)
}

func (r *rows) AllUnfinished() []store.EffectRow {
	return effects.all(r, "WHERE unfinished = 1"+oldestFirst)
}

func (r *rows) Bind(run, step, effect string) {
	const tie = "INSERT INTO setback_ties (run, step_key, effect) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
	if step == "" {
		r.exec(tie, run, "", effect)
		return
	}
	var earlier string
	key := keyOf(step)
	if r.query("SELECT effect FROM setback_ties WHERE run = ? AND step_key = ?", run, key).scan(&earlier) {
		if earlier == effect {
			return
		}
		r.exec("DELETE FROM setback_ties WHERE run = ? AND step_key = ?", run, key)
		r.exec(tie, run, "", earlier)
	}
	r.exec(tie, run, key, effect)
}

func (r *rows) Bound(run, step string) (store.EffectRow, bool) {
	return effects.one(r, "WHERE id = (SELECT effect FROM setback_ties WHERE run = ? AND step_key = ?)", run, keyOf(step))
}

func (r *rows) RunEffects(run string) []store.EffectRow {
	return effects.all(r, "WHERE id IN (SELECT effect FROM setback_ties WHERE run = ?)"+oldestFirst, run)
}

var kept = newTable("setback_kept", "run, step_key", "run, step, tool, via, fingerprint, degraded, result", "step_key",
	func(k *store.Kept) []any {
		return []any{&k.Run, &k.Step, &k.Tool, &k.Via, &k.Fingerprint, &k.Degraded, &k.Result}
	})

func (r *rows) Kept(run, step string) (store.Kept, bool) {
	return kept.one(r, "WHERE run = ? AND step_key = ?", run, keyOf(step))
}

func (r *rows) PutKept(k store.Kept) { kept.put(r, &k, keyOf(k.Step)) }

var escalations = newTable("setback_escalations", "id",
	`id, state, closed, kind, run, effect, lifetime, failed_at, created, seq, updated, seen, deadline, decided_at,
	choice, decided_by, answer, topic, step, tool, class, routes, brief`, "topic_key",
	func(e *store.EscalationRow) []any {
		return []any{
			&e.ID, &e.State, &e.Closed, &e.Kind, &e.Run, &e.Effect, &e.Lifetime, &e.FailedAt, &e.Created, &e.Seq, &e.Updated, &e.Seen, &e.Deadline, &e.DecidedAt,
			&e.Decision.Choice, &e.Decision.By, &e.Decision.Text, &e.Topic, &e.Step, &e.Tool, &e.Class, asJSON{&e.Routes}, asJSON{&e.Brief},
		}
	})

func (r *rows) Escalation(id string) (store.EscalationRow, bool) {
	return escalations.one(r, "WHERE id = ?", id)
}

func (r *rows) PutEscalation(e store.EscalationRow) { escalations.put(r, &e, keyOf(e.Topic)) }

func (r *rows) OnTopic(topic string) (store.EscalationRow, bool) {
	return escalations.one(r, "WHERE topic_key = ? AND closed = 0", keyOf(topic))
}

func (r *rows) About(effect string) []store.EscalationRow {
	return escalations.all(r, "WHERE effect = ? AND closed = 0 AND effect != ''"+oldestFirst, effect)
}

func (r *rows) Escalations(f store.Filter) []store.EscalationRow {
	where, args := "WHERE 1 = 1", []any{}
	if f.Run != "" {
		where, args = where+" AND run = ?", append(args, f.Run)
	}
	if f.OnlyOpen {
		where, args = where+" AND state = 'open' AND (deadline = 0 OR deadline > ?)", append(args, r.now)
	}
	if f.OnlyApproved {
		where += " AND choice = 'approve'"
	}
	return escalations.all(r, where+" ORDER BY created DESC, seq DESC LIMIT ?", append(args, orAll(f.Limit))...)
}

func orAll(limit int) int {
	if limit <= 0 {
		return math.MaxInt
	}
	return limit
}

var runs = newTable("setback_runs", "id",
	`id, task, caller, status, progress, stopped_by, restarts, created, updated, seq,
	execution, finished, announced, events, start, cost, calls, forgiven_cost, forgiven_calls, halts`, "",
	func(r *store.RunRow) []any {
		return []any{
			&r.ID, &r.Task, &r.Caller, &r.Status, &r.Progress, &r.StoppedBy, &r.Restarts, &r.Created, &r.Updated, &r.Seq,
			&r.Execution, &r.Finished, &r.Announced, &r.Events, &r.Start, &r.Spent.Cost, &r.Spent.Calls, &r.Forgiven.Cost, &r.Forgiven.Calls, asJSON{&r.Halts},
		}
	})

func (r *rows) Run(id string) (_ store.RunRow, found bool) {
	if id != "" && r.run.ID == id {
		return r.run, true
	}
	r.run, found = runs.one(r, "WHERE id = ?", id)
	return r.run, found
}

func (r *rows) PutRun(run store.RunRow) {
	r.run = run
	runs.put(r, &run)
}

func (r *rows) Runs(limit int) []store.RunRow {
	return runs.all(r, "ORDER BY updated DESC, seq DESC LIMIT ?", orAll(limit))
}

func (r *rows) AddEvents(run string, earlier int64, events []string) {
	lines := strings.Join(events, "\n")
	if len(events) > 1 && strings.Count(lines, "\n") >= len(events) {
		// An event with a line end of its own could not be told from its neighbours.
		for i := range events {
			r.AddEvents(run, earlier+int64(i), events[i:i+1])
		}
		return
	}
	r.exec("INSERT INTO setback_events (run, earlier, count, lines) VALUES (?, ?, ?, ?)", run, earlier, len(events), lines)
}

func (r *rows) Events(run string, earlier int64) (events []string) {
	var count int
	var lines string
	r.query("SELECT count, lines FROM setback_events WHERE run = ? AND earlier >= ? ORDER BY earlier", run, earlier).each(func() {
		events = append(events, strings.SplitN(lines, "\n", count)...)
	}, &count, &lines)
	return events
}

const pageByID = "WHERE updated <= ? AND id > ? "

func (r *rows) IdleRuns(cutoff time.Time, after string, limit int) []store.RunRow {
	return runs.all(r, pageByID+"ORDER BY id LIMIT ?", cutoff, after, limit)
}

func (r *rows) LooseEffects(cutoff time.Time, after string, limit int) []store.EffectRow {
	return effects.all(r, pageByID+`AND NOT EXISTS (SELECT 1 FROM setback_ties t WHERE t.effect = setback_effects.id)
		ORDER BY id LIMIT ?`, cutoff, after, limit)
}

func (r *rows) LooseEscalations(cutoff time.Time, after string, limit int) []store.EscalationRow {
	return escalations.all(r, pageByID+`AND NOT EXISTS (SELECT 1 FROM setback_runs r WHERE r.id = setback_escalations.run)
		ORDER BY id LIMIT ?`, cutoff, after, limit)
}

func (r *rows) DeleteRun(id string) {
	r.run = store.RunRow{}
	r.exec("DELETE FROM setback_events WHERE run = ?", id)
	r.exec("DELETE FROM setback_kept WHERE run = ?", id)
	r.exec("DELETE FROM setback_ties WHERE run = ?", id)
	r.exec("DELETE FROM setback_runs WHERE id = ?", id)
}

func (r *rows) DeleteEffect(id string) {
	r.Unfile(id)
	r.exec("DELETE FROM setback_effects WHERE id = ?", id)
}

func (r *rows) Untie(run, effect string) {
	r.exec("DELETE FROM setback_ties WHERE effect = ? AND run = ?", effect, run)
}

func (r *rows) DeleteEscalation(id string) {
	r.exec("DELETE FROM setback_escalations WHERE id = ?", id)
}
