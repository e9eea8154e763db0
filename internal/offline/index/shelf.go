package index

import (
	"context"
	"database/sql"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/base/packed"
	"github.com/setback-dev/setback/internal/base/spool"
)

// shelf is one audit's own copy of the index, so that what other audits write meanwhile cannot reach its report.
type shelf struct {
	index *Index
	texts spool.Texts

	// batch waits to be written to the index, while writer writes the one before.
	batch      []change
	batchBytes int64
	writer     errgroup.Group
}

// row is a family on the shelf. Its key and place are hashes. The place is the folder in which
// it was discovered, which keeps apart the homes that share an index.
type row struct {
	key, place, stamp int64
	contents, results spool.Text
}

// change writes a row, and removes those of its key in other places.
type change struct {
	row
	contents, results string
	replaces          []row
}

// A batch is what a kill can lose. Each costs a wait for the disk.
const (
	batchFamilies   = 200
	batchInputBytes = 256 << 20
)

const largestHeld = 32 << 20

func newShelf(x *Index) *shelf {
	s := &shelf{index: x}
	s.writer.SetLimit(1)
	// An index of the usual size is worth holding whole, which spares a copy on disk.
	if x.size <= largestHeld {
		s.texts.Room = int(x.size)
	}
	return s
}

func checksum(contents, results string) int64 {
	return hash(contents) + hash(results)
}

func hash(text string) int64 { return int64(xxhash.Sum64String(text)) }

// load copies every family.
func (s *shelf) load(ctx context.Context) (all []row, err error) {
	// As text, the bytes are copied once and not twice.
	err = s.index.eachRow(ctx, func(rows *sql.Rows) error {
		var r row
		var sum int64
		var contents, results string
		if err := rows.Scan(&r.key, &r.place, &r.stamp, &sum, &contents, &results); err != nil {
			return err
		}
		if sum != checksum(contents, results) {
			return errDamaged
		}
		var err error
		r.contents, r.results, err = s.add(contents, results)
		all = append(all, r)
		return err
	}, "SELECT key, place, stamp, checksum, CAST(contents AS TEXT), CAST(results AS TEXT) FROM families")
	return all, err
}

func (s *shelf) add(first, second string) (_, _ spool.Text, _ error) {
	a, errA := s.texts.Add(first)
	b, errB := s.texts.Add(second)
	return a, b, errors.Join(errA, errB)
}

func unpack[T any](s *shelf, codec packed.Codec[T], at spool.Text, value *T) error {
	data, err := s.texts.Read(at)
	if err != nil {
		return err
	}
	return codec.Read(data, value)
}

func (s *shelf) take(r row) (*family, error) {
	results, err := s.texts.Read(r.results)
	f := &family{results: []byte(results)}
	return f, errors.Join(err, unpack(s, contentsCodec(), r.contents, &f.contents))
}

// store puts a family on the shelf, and in time in the index. inputBytes is how much was read to make it.
func (s *shelf) store(ctx context.Context, r *row, f *family, replaces []row, inputBytes int64) error {
	encoded, err := contentsCodec().Append(nil, &f.contents)
	if err != nil {
		return err
	}
	contents, results := string(encoded), string(f.results)
	s.batch, s.batchBytes = append(s.batch, change{*r, contents, results, replaces}), s.batchBytes+inputBytes
	if len(s.batch) >= batchFamilies || s.batchBytes >= batchInputBytes {
		s.flush(ctx)
	}
	r.contents, r.results, err = s.add(contents, results)
	return err
}

func (s *shelf) flush(ctx context.Context) {
	batch := s.batch
	s.batch, s.batchBytes = nil, 0
	if len(batch) == 0 {
		return
	}
	// An interrupted audit keeps what it has read.
	ctx = context.WithoutCancel(ctx)
	s.writer.Go(func() error {
		return s.index.write(ctx, func(tx *sql.Tx) error { return commit(ctx, tx, batch) })
	})
}

func commit(ctx context.Context, tx *sql.Tx, batch []change) error {
	insert, err := tx.PrepareContext(ctx, "INSERT OR REPLACE INTO families (key, place, stamp, checksum, contents, results) VALUES (?, ?, ?, ?, CAST(? AS BLOB), CAST(? AS BLOB))")
	if err != nil {
		return err
	}
	defer func() { _ = insert.Close() }()
	for _, c := range batch {
		for _, old := range c.replaces {
			if _, err := tx.ExecContext(ctx, "DELETE FROM families WHERE key = ? AND place = ?", old.key, old.place); err != nil {
				return err
			}
		}
		if _, err := insert.ExecContext(ctx, c.key, c.place, c.stamp, checksum(c.contents, c.results), c.contents, c.results); err != nil {
			return err
		}
	}
	return nil
}

// save writes the rest to the index, and returns the first error of any batch.
func (s *shelf) save(ctx context.Context) error {
	s.flush(ctx)
	return s.writer.Wait()
}
