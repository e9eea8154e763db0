package index

import (
	"context"
	"database/sql"
	"time"

	"github.com/setback-dev/setback/internal/base/redact"
)

// Advice says when advice on a problem was first written. Project is "" for advice that holds everywhere.
type Advice struct {
	Problem, Project string
	At               time.Time
}

// Advised notes that advice was written, unless it had been before for that problem and project.
func (x *Index) Advised(ctx context.Context, problem, project string, at time.Time) error {
	_, err := x.db.ExecContext(ctx, "INSERT OR IGNORE INTO advice (problem, project, at) VALUES (?, ?, ?)", problem, redact.Secrets(project), at.UnixMilli())
	return err
}

// Advice lists what Advised has noted, from the earliest.
func (x *Index) Advice(ctx context.Context) (list []Advice, err error) {
	err = x.eachRow(ctx, func(rows *sql.Rows) error {
		var advice Advice
		var at int64
		err := rows.Scan(&advice.Problem, &advice.Project, &at)
		advice.At = time.UnixMilli(at).UTC()
		list = append(list, advice)
		return err
	}, "SELECT problem, project, at FROM advice ORDER BY at, problem, project")
	return list, err
}
