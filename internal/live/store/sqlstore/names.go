package sqlstore

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/live/store"
)

func nameKey(name store.Name) string { return keyOf(name.Kind, name.Tool, name.Within, name.Hash) }

// anyStanding is stored for a series, whose order no change of standing moves. That spares a write some pages.
const anyStanding store.Standing = 3

func (r *rows) File(e *store.EffectRow, names []store.Name) {
	var args []any
	for _, name := range names {
		standing := e.Standing()
		if name.IsOfSeries() {
			standing = anyStanding
		}
		args = append(args, e.ID, nameKey(name), standing, e.Created, e.Seq)
	}
	r.exec("INSERT INTO setback_names (effect, name_key, standing, created, seq) VALUES (?, ?, ?, ?, ?)"+
		strings.Repeat(", (?, ?, ?, ?, ?)", len(names)-1)+" ON CONFLICT DO NOTHING", args...)
}

func (r *rows) Unfile(effect string) { r.exec("DELETE FROM setback_names WHERE effect = ?", effect) }

// Each standing is asked for by itself, so that the index gives the order and a name's history is never read through.
const latestNamed = `SELECT effect FROM setback_names WHERE name_key = ? AND standing = 2
		UNION ALL SELECT * FROM (SELECT effect FROM setback_names WHERE name_key = ? AND standing = 1 ORDER BY created DESC, seq DESC LIMIT 1) closed
		UNION ALL SELECT * FROM (SELECT effect FROM setback_names WHERE name_key = ? AND standing = 0 ORDER BY created DESC, seq DESC LIMIT 1) void`

func (r *rows) Named(name store.Name) []store.EffectRow {
	key := nameKey(name)
	return r.effectsIn(latestNamed, key, key, key)
}

func (r *rows) NextNamed(name store.Name, after *store.EffectRow) (store.EffectRow, bool) {
	after = cmp.Or(after, &store.EffectRow{})
	const next = "SELECT effect FROM setback_names WHERE name_key = ? AND standing = ? AND (created, seq) > (?, ?) ORDER BY created, seq LIMIT 1"
	if found := r.effectsIn(next, nameKey(name), anyStanding, after.Created, after.Seq); len(found) > 0 {
		return found[0], true
	}
	return store.EffectRow{}, false
}

// effectsIn reads the effects whose ids a query gives, oldest first. Most such queries give none.
func (r *rows) effectsIn(query string, args ...any) (found []store.EffectRow) {
	var id string
	var ids []string
	r.query(query, args...).each(func() { ids = append(ids, id) }, &id)
	for _, id := range ids {
		if e, ok := r.Effect(id); ok {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b store.EffectRow) int { return a.Compare(&b) })
	return found
}

var views = newTable("setback_views", "view_key", "tool, view, reached, complete", "view_key",
	func(v *store.ViewRow) []any { return []any{&v.Tool, asJSON{&v.View}, &v.Reached, &v.Complete} })

func (r *rows) Tools() (tools []string) {
	var tool string
	r.query("SELECT DISTINCT tool FROM setback_views ORDER BY tool").each(func() { tools = append(tools, tool) }, &tool)
	return tools
}

func (r *rows) Views(tool string) []store.ViewRow {
	return views.all(r, ofTool+" AND view != ''", tool, tool)
}

func (r *rows) PutView(v store.ViewRow) {
	views.put(r, &v, keyOf(v.Tool, keyOf(v.View.Only...), keyOf(v.View.Without...)))
}
