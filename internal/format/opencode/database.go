package opencode

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
)

// IsDatabaseName knows opencode.db, and the opencode-CHANNEL.db of a build that is not a release.
func IsDatabaseName(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, "opencode") && strings.HasSuffix(name, ".db")
}

// SessionPath names a session in a database, with its subagents' sessions.
func SessionPath(database, id string) string { return database + "#" + id }

// SplitPath undoes SessionPath. Any other path with a # splits too, so the caller must look for the file.
func SplitPath(path string) (database, id string, ok bool) {
	at := strings.LastIndexByte(path, '#')
	return path[:max(at, 0)], path[at+1:], at > 0
}

const (
	selectFamily = `
WITH RECURSIVE family(id) AS (SELECT ?1 UNION SELECT s.id FROM session s JOIN family f ON s.parent_id = f.id)
SELECT id, coalesce(parent_id, ''), coalesce(title, ''), coalesce(directory, '') FROM session WHERE id IN family ORDER BY id != ?1, id`
	// A row past the limit on records comes back as NULL.
	selectMessages = `SELECT id, iif(octet_length(data) <= ?2, data, NULL) FROM message WHERE session_id = ?1 ORDER BY time_created, id`
	selectParts    = `SELECT iif(octet_length(data) <= ?2, data, NULL) FROM part WHERE message_id = ?1 ORDER BY id`
)

// Read returns a family's runs, and how many bytes of JSON they had. An event's line is the position of its message.
func (d *Database) Read(ctx context.Context, id string) (builders []*source.Builder, bytes int64, err error) {
	err = d.view(ctx, func(tx *sql.Tx) (err error) {
		r := rowReader{tx: tx, messageParser: jsontree.NewParser(), partParser: jsontree.NewParser()}
		builders, err = r.family(ctx, id)
		bytes = r.bytes
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	for _, b := range builders {
		b.Run.Source = SessionPath(d.path, id)
	}
	return builders, bytes, nil
}

// rowReader turns rows into what an export has.
type rowReader struct {
	tx                        *sql.Tx
	parts                     *sql.Stmt
	messageParser, partParser *jsontree.Parser
	bytes                     int64
}

func (r *rowReader) family(ctx context.Context, id string) (builders []*source.Builder, err error) {
	sessions, err := collect(ctx, r.tx, func(h *header) []any { return []any{&h.id, &h.parent, &h.title, &h.directory} }, selectFamily, id)
	if err != nil {
		return nil, err
	}
	if len(sessions) == 0 {
		return nil, fmt.Errorf("the database has no session %q", id)
	}
	r.parts, err = r.tx.PrepareContext(ctx, selectParts)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.parts.Close() }()
	for _, h := range sessions {
		h.directory = sessions[0].directory
		b := h.start()
		if err := r.messages(ctx, b); err != nil {
			return nil, err
		}
		if b.HasContent() {
			builders = append(builders, b)
		}
	}
	return builders, nil
}

func (r *rowReader) messages(ctx context.Context, b *source.Builder) error {
	var id string
	var text sql.RawBytes
	var partsErr error
	position := 0
	parts := func(yield func(jsontree.Value) bool) {
		partsErr = cmp.Or(partsErr, r.eachPart(ctx, b, id, position, yield))
	}
	rows, err := r.tx.QueryContext(ctx, selectMessages, b.Run.ID, jsontree.MaxRecord)
	if err != nil {
		return err
	}
	err = scan(rows, []any{&id, &text}, func() bool {
		position++
		if info := r.parse(b, r.messageParser, text, position); info.Exists() {
			addMessage(b, info, info, parts)
		}
		return true
	})
	return cmp.Or(err, partsErr, b.Err())
}

func (r *rowReader) eachPart(ctx context.Context, b *source.Builder, message string, line int, yield func(jsontree.Value) bool) error {
	// Watching the context would take a goroutine for each of these short queries.
	rows, err := r.parts.QueryContext(context.WithoutCancel(ctx), message, jsontree.MaxRecord)
	if err != nil {
		return err
	}
	var text sql.RawBytes
	return scan(rows, []any{&text}, func() bool {
		part := r.parse(b, r.partParser, text, line)
		return !part.Exists() || yield(part)
	})
}

// parse returns a missing value for a damaged row, and counts it.
func (r *rowReader) parse(b *source.Builder, parser *jsontree.Parser, text []byte, line int) jsontree.Value {
	r.bytes += int64(len(text))
	v, err := parser.Whole(text, line)
	if err != nil || v.Kind() != jsontree.Object {
		b.Line = line
		b.Unread("damaged row")
		return jsontree.Value{}
	}
	return v
}
