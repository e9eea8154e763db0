package sqlstore

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// The values of an escalation's told column.
const (
	toldNothing = iota
	toldOpened
	toldReminder
	toldAll
)

type untold struct {
	id   string
	told int
}

// findNews lists the escalations that are new, closed, past their deadline, or due a reminder.
// Each condition repeats that of its index, which neither database would otherwise use.
func findNews(t *tx, remindAfter time.Duration) (found []untold) {
	const from, some = "SELECT id, told FROM setback_escalations WHERE ", " LIMIT 100"
	var next untold
	collect := func(query string, args ...any) {
		t.query(from+query+some, args...).each(func() { found = append(found, next) }, &next.id, &next.told)
	}
	collect("told < 2 AND told = 0 ORDER BY created")
	collect("told IN (1, 2) AND state IN ('decided', 'expired', 'moot')")
	collect("told IN (1, 2) AND state = 'open' AND deadline > 0 AND deadline <= ?", t.now)
	if remindAfter > 0 {
		collect("told < 2 AND told = 1 AND created <= ? AND state = 'open' AND (deadline = 0 OR deadline > ?)", t.now.Add(-remindAfter), t.now)
	}
	return found
}

// newsOf says what there is to tell, if anything, and how far the telling will then have got.
func newsOf(e *store.Escalation, told int, overdue bool) (store.News, int) {
	switch {
	case e.State == store.Expired:
		return store.NewsExpired, toldAll
	case e.State != store.Open && told == toldNothing:
		return "", toldAll
	case e.State != store.Open:
		return store.NewsResolved, toldAll
	case told != toldNothing:
		return store.NewsReminder, toldReminder
	case overdue:
		// A reminder would follow at once.
		return store.NewsOpened, toldReminder
	}
	return store.NewsOpened, toldOpened
}

// Announce implements store.Outbox. While there is no news it writes nothing.
func (db *DB) Announce(ctx context.Context, remindAfter time.Duration, write func(store.News, *store.Escalation) []store.Letter) (count int, err error) {
	err = db.read(ctx, func(t *tx) error {
		count = len(findNews(t, remindAfter))
		return nil
	})
	if err != nil || count == 0 {
		return 0, err
	}
	err = db.write(ctx, func(t *tx) error {
		found := findNews(t, remindAfter)
		count = len(found)
		for _, u := range found {
			row, _ := (&rows{tx: t}).Escalation(u.id)
			if row.State == store.Open && !row.OpenAt(t.now) {
				row.State = store.Expired
			}
			news, told := newsOf(&row.Escalation, u.told, remindAfter > 0 && t.now.Sub(row.Created) >= remindAfter)
			updated := t.exec("UPDATE setback_escalations SET told = ? WHERE id = ?", told, u.id)
			if updated == 0 || news == "" {
				continue
			}
			for _, letter := range write(news, &row.Escalation) {
				queue(t, news, u.id, letter)
			}
		}
		return nil
	})
	return count, err
}

func queue(t *tx, news store.News, escalation string, letter store.Letter) {
	id := "msg_" + rand.Text()
	var last struct {
		id                            string
		generation, letters, attempts int
		scheduled                     time.Time
	}
	group, due := id, t.now.Add(letter.Gather)
	// earlier counts the letters of the message that this one joins.
	earlier := 0
	if letter.Group != "" {
		group = keyOf(letter.Destination, string(news), letter.Group)
		t.query("SELECT id, generation, letters, attempts, scheduled FROM setback_messages WHERE group_key = ? ORDER BY generation DESC LIMIT 1", group).
			scan(&last.id, &last.generation, &last.letters, &last.attempts, &last.scheduled)
	}
	switch spaced := last.scheduled.Add(letter.Spacing); {
	case last.id == "":
	case last.attempts == 0 && last.letters < letter.Most:
		id, earlier = last.id, last.letters
	case last.attempts == 0:
		// What does not fit goes at the same time.
		due = last.scheduled
	case spaced.After(due):
		due = spaced
	}
	if earlier > 0 {
		t.exec("UPDATE setback_messages SET letters = letters + 1 WHERE id = ?", id)
	} else {
		t.exec(`INSERT INTO setback_messages (id, destination, news, group_key, generation, state, letters, attempts, created, scheduled, due)
			VALUES (?, ?, ?, ?, ?, 'queued', 1, 0, ?, ?, ?)`, id, letter.Destination, news, group, last.generation+1, t.now, due, due)
	}
	t.exec("INSERT INTO setback_letters (message, earlier, escalation, content) VALUES (?, ?, ?, ?)", id, earlier, escalation, letter.Text)
}

// NextMessage implements store.Outbox. While nothing is due it writes nothing.
func (db *DB) NextMessage(ctx context.Context, destination string, lease time.Duration) (m store.Message, err error) {
	find := func(t *tx) error {
		m = store.Message{}
		if !t.query(`SELECT id, news, attempts + 1, created FROM setback_messages
			WHERE state = 'queued' AND destination = ? AND due <= ? ORDER BY due LIMIT 1`, destination, t.now).scan(&m.ID, &m.News, &m.Attempts, &m.Created) {
			return store.ErrNotFound
		}
		return nil
	}
	if err := db.read(ctx, find); err != nil {
		return m, err
	}
	err = db.write(ctx, func(t *tx) error {
		if err := find(t); err != nil {
			return err
		}
		m.Age = t.now.Sub(m.Created)
		t.exec("UPDATE setback_messages SET attempts = attempts + 1, due = ? WHERE id = ?", t.now.Add(lease), m.ID)
		var letter string
		t.query("SELECT content FROM setback_letters WHERE message = ? ORDER BY earlier", m.ID).each(func() { m.Letters = append(m.Letters, letter) }, &letter)
		return nil
	})
	return m, err
}

// MessageSent implements store.Outbox.
func (db *DB) MessageSent(ctx context.Context, id string) error {
	return db.write(ctx, func(t *tx) error {
		var news store.News
		t.query("UPDATE setback_messages SET state = 'sent' WHERE id = ? RETURNING news", id).scan(&news)
		if news == store.NewsOpened {
			t.exec("UPDATE setback_escalations SET notified = ? WHERE notified = 0 AND id IN (SELECT escalation FROM setback_letters WHERE message = ?)", t.now, id)
		}
		t.exec("DELETE FROM setback_letters WHERE message = ?", id)
		return nil
	})
}

// MessageFailed implements store.Outbox.
func (db *DB) MessageFailed(ctx context.Context, id string, delay time.Duration) error {
	state := "queued"
	if delay < 0 {
		state = "abandoned"
	}
	return db.write(ctx, func(t *tx) error {
		t.exec("UPDATE setback_messages SET state = ?, due = ? WHERE id = ? AND state = 'queued'", state, t.now.Add(delay), id)
		return nil
	})
}

// Notified implements store.Outbox.
func (db *DB) Notified(ctx context.Context, escalations []string) (times map[string]time.Time, err error) {
	times = map[string]time.Time{}
	err = db.read(ctx, func(t *tx) error {
		var id string
		var at time.Time
		for list, ids := range inChunks(escalations) {
			t.query("SELECT id, notified FROM setback_escalations WHERE notified > 0 AND id IN "+list, ids...).each(func() { times[id] = at }, &id, &at)
		}
		return nil
	})
	return times, err
}

// pruneMessages keeps a message for a week, whatever the age asked for: that is longer than one is tried for.
func pruneMessages(ctx context.Context, db *DB, _ time.Duration) error {
	const age = 7 * 24 * time.Hour
	const old = "(SELECT id FROM setback_messages WHERE created <= ? ORDER BY created, id LIMIT 500)"
	for removed := int64(1); removed > 0; {
		if err := db.write(ctx, func(t *tx) error {
			t.exec("DELETE FROM setback_letters WHERE message IN "+old, t.now.Add(-age))
			removed = t.exec("DELETE FROM setback_messages WHERE id IN "+old, t.now.Add(-age))
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// Backlog counts what waits.
func (db *DB) Backlog(ctx context.Context) (b store.Backlog, err error) {
	err = db.read(ctx, func(t *tx) error {
		t.query(`SELECT count(*), count(*) FILTER (WHERE seen = 0 AND decided_at = 0) FROM setback_escalations
			WHERE state = 'open' AND (deadline = 0 OR deadline > ?)`, t.now).scan(&b.Escalations, &b.Unseen)
		t.query("SELECT count(*) FROM setback_messages WHERE state = 'queued'").scan(&b.Messages)
		t.query("SELECT count(*) FROM setback_traces WHERE due > 0 AND due <= ?", t.now).scan(&b.Traces)
		return nil
	})
	return b, err
}
