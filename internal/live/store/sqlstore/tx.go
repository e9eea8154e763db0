package sqlstore

import (
	"context"
	"database/sql"
	"time"
)

// tx is one transaction on either database. Queries use ? for their arguments, which, like
// the places that they scan into, may be of any type that codec.go knows.
//
// The first fault sticks: later calls do nothing and find nothing, and the transaction returns it.
type tx struct {
	// now is the database's time, the same throughout.
	now time.Time

	ctx  context.Context
	conn *sql.Conn
	// rewrite, if set, puts a query's placeholders in the database's own form.
	rewrite func(string) string
	err     error
}

// fail records a fault, unless there is one already.
func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tx) prepare(query string, args []any) (string, []any) {
	if len(args) == 0 {
		return query, nil
	}
	if t.rewrite != nil {
		query = t.rewrite(query)
	}
	values := make([]any, len(args))
	for i, arg := range args {
		var err error
		values[i], err = encode(arg)
		t.fail(err)
	}
	return query, values
}

// exec runs a statement, and counts the rows that it changed.
func (t *tx) exec(query string, args ...any) int64 {
	query, args = t.prepare(query, args)
	if t.err != nil {
		return 0
	}
	result, err := t.conn.ExecContext(t.ctx, query, args...)
	if err != nil {
		t.fail(err)
		return 0
	}
	n, err := result.RowsAffected()
	t.fail(err)
	return n
}

// result is a query that has yet to run.
type result struct {
	*tx
	sql  string
	args []any
}

// query starts a query, which scan or each then runs.
func (t *tx) query(query string, args ...any) result {
	query, args = t.prepare(query, args)
	return result{t, query, args}
}

// scan reads the only row, and reports whether there was one.
func (r result) scan(into ...any) (found bool) {
	r.each(func() { found = true }, into...)
	return found && r.err == nil
}

// each reads every row into the same places, and calls row after each, which must not use the transaction.
func (r result) each(row func(), into ...any) {
	if r.err != nil {
		return
	}
	rows, err := r.conn.QueryContext(r.ctx, r.sql, r.args...)
	if err != nil {
		r.fail(err)
		return
	}
	defer rows.Close()
	values, raw := make([]any, len(into)), make([]any, len(into))
	for i := range raw {
		raw[i] = &values[i]
	}
	for r.err == nil && rows.Next() {
		r.fail(rows.Scan(raw...))
		for i := 0; i < len(into) && r.err == nil; i++ {
			r.fail(decode(values[i], into[i]))
		}
		if r.err == nil {
			row()
		}
	}
	r.fail(rows.Err())
}
