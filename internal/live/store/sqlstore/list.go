package sqlstore

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/live/store"
)

// listPage is how many effects are held in memory at once.
const listPage = 200

// AllEffects lists every effect, or only those that are pending, unknown or partial, oldest first. An error ends the list.
func (db *DB) AllEffects(ctx context.Context, onlyUnfinished bool) iter.Seq2[store.Effect, error] {
	where := "WHERE 1 = 1"
	if onlyUnfinished {
		where = "WHERE unfinished = 1"
	}
	return func(yield func(store.Effect, error) bool) {
		var ids []any
		err := db.read(ctx, func(t *tx) error {
			var id string
			ids = nil
			t.query("SELECT id FROM setback_effects "+where+oldestFirst).each(func() { ids = append(ids, id) }, &id)
			return nil
		})
		for chunk := range slices.Chunk(ids, listPage) {
			if err != nil {
				break
			}
			var page []store.Effect
			err = backend{db}.View(ctx, func(r store.Rows) {
				in := " AND id IN (?" + strings.Repeat(", ?", len(chunk)-1) + ")"
				page = store.Present(r, effects.all(r.(*rows), where+in+oldestFirst, chunk...))
			})
			for i := 0; i < len(page) && err == nil; i++ {
				if !yield(page[i], nil) {
					return
				}
			}
		}
		if err != nil {
			yield(store.Effect{}, err)
		}
	}
}
