package opencode

import (
	"context"
	"database/sql"
	"fmt"
)

// Family is a session that a person began, with all its subagents' sessions.
type Family struct {
	ID string
	// Stamp changes when OpenCode writes to one of the sessions.
	Stamp    string
	Messages int64
}

// OpenCode updates a message when its parts are done, and leaves earlier messages alone. So only the latest rows need a look.
// The times are cut short so that their sums are exact.
const listSessions = `
SELECT s.id, coalesce(s.parent_id, ''),
	(SELECT count(*) FROM message WHERE session_id = s.id),
	concat_ws(' ', s.id, s.time_updated,
		(SELECT total(time_updated % 1000000000) FROM
			(SELECT time_updated FROM message WHERE session_id = s.id ORDER BY time_created DESC LIMIT 4)),
		(SELECT concat_ws(' ', count(*), total(time_updated % 1000000000), total(octet_length(data))) FROM part WHERE message_id =
			(SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)))
FROM session s WHERE s.id IS NOT NULL ORDER BY s.id`

// Families lists those that have messages. With an error, it returns the ones that can still be read.
func (d *Database) Families(ctx context.Context) (families []Family, err error) {
	err = d.view(ctx, func(tx *sql.Tx) error {
		families = nil
		sessions, err := collect(ctx, tx, func(s *listed) []any { return []any{&s.ID, &s.parent, &s.Messages, &s.Stamp} }, listSessions)
		if err != nil {
			return fmt.Errorf("not a database of OpenCode's that Setback can read: %w", err)
		}
		families = groupSessions(sessions)
		return checkLayout(ctx, tx)
	})
	return families, err
}

type listed struct {
	Family
	parent string
}

// groupSessions gives each session to one family, even if its parent is gone or is its own descendant.
func groupSessions(sessions []listed) (families []Family) {
	children, free := map[string][]listed{}, map[string]bool{}
	for _, s := range sessions {
		children[s.parent], free[s.ID] = append(children[s.parent], s), true
	}
	var roots, others []listed
	for _, s := range sessions {
		if free[s.parent] {
			others = append(others, s)
		} else {
			roots = append(roots, s)
		}
	}
	for _, root := range append(roots, others...) {
		family := Family{ID: root.ID}
		for queue := []listed{root}; len(queue) > 0; queue = queue[1:] {
			if s := queue[0]; free[s.ID] {
				free[s.ID], queue = false, append(queue, children[s.ID]...)
				family.Stamp += fmt.Sprintln(s.Stamp, s.Messages)
				family.Messages += s.Messages
			}
		}
		if family.Messages > 0 {
			families = append(families, family)
		}
	}
	return families
}

// checkLayout keeps sessions from passing for empty ones, if a later OpenCode has put their messages elsewhere.
func checkLayout(ctx context.Context, tx *sql.Tx) error {
	const (
		countTables = `SELECT count(*) FROM sqlite_schema WHERE name = 'session_message'`
		countMoved  = `SELECT count(DISTINCT session_id) FROM session_message m
			WHERE type = 'assistant' AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = m.session_id)`
	)
	var n int
	if err := tx.QueryRowContext(ctx, countTables).Scan(&n); err != nil || n == 0 {
		return err
	}
	if err := tx.QueryRowContext(ctx, countMoved).Scan(&n); err != nil || n == 0 {
		return err
	}
	return fmt.Errorf("sessions that are only in the table session_message are not read: %d", n)
}
