package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/setback-dev/setback/internal/format/opencode"
	"github.com/setback-dev/setback/internal/format/source"
)

// readDatabase reads every session of a SQLite file, a family at a time. file is nil if it came through a pipe or a decompressor.
func (r *fileReader) readDatabase(file *os.File) error {
	if file == nil {
		return errors.New("a database must be a file of its own: unpack it, and name it")
	}
	if err := r.wantsDatabases(); err != nil {
		return err
	}
	database := opencode.NewDatabase(r.input.path)
	defer database.Close()
	families, err := database.Families(r.meter.ctx)
	r.isDatabase = err == nil || len(families) > 0
	if err == nil && len(families) == 0 && r.input.named {
		return errors.New("the database has no sessions")
	}
	share := int(max(r.input.size-r.meter.read, 0)) / max(len(families), 1)
	for _, family := range families {
		// A damaged page costs only the sessions that are on it.
		if failed := r.readFamily(database, family.ID); failed != nil {
			err = cmp.Or(err, fmt.Errorf("session %s: %w", family.ID, failed))
		}
		r.meter.count(share)
	}
	return err
}

// readSession reads an input of the form FILE#SESSION. The database stays open for other such inputs, until ctx ends.
func (r *fileReader) readSession(ctx context.Context) error {
	if err := r.wantsDatabases(); err != nil {
		return err
	}
	context.AfterFunc(ctx, r.input.database.Close)
	_, id, _ := opencode.SplitPath(r.input.path)
	return r.readFamily(r.input.database, id)
}

func (r *fileReader) wantsDatabases() error {
	switch {
	case slices.ContainsFunc(r.formats, func(f source.Format) bool { return f.Name == opencode.Format.Name }):
		return nil
	case r.input.named:
		return fmt.Errorf("it is a database, and not in the format %s", r.formats[0].Name)
	}
	r.isDatabase = true
	return errNotATrace
}

func (r *fileReader) readFamily(database *opencode.Database, id string) error {
	builders, size, err := database.Read(r.meter.ctx, id)
	if err == nil {
		r.inflated += size
		r.file.Done(builders...)
	}
	return cause(err)
}
