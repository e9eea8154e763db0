package index

import (
	"context"
	"database/sql"
	"encoding/gob"
	"encoding/json"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/setback-dev/setback/internal/base/spool"
)

// shelf is one audit's own copy of the index, so that what other audits write meanwhile cannot reach its report.
type shelf struct {
	index   *Index
	file    spool.File
	buffer  []byte
	encoder *encoder
	decoder decoder

	// batch waits to be written to the index, while writer writes the one before.
	batch      []change
	batchBytes int64
	writer     errgroup.Group
}

// row is a family on the shelf. Its key and place are hashes. The place is the folder in which
// it was discovered, which keeps apart the homes that share an index.
type row struct {
	key, place, stamp int64
	contents, results span
}

// change writes a row, and removes those of its key in other places.
type change struct {
	row
	contents, results []byte
	replaces          []row
}

// A batch is what a kill can lose. Each costs a wait for the disk.
const (
	batchFamilies   = 200
	batchInputBytes = 256 << 20
)

func newShelf(x *Index) (*shelf, error) {
	e, err := newEncoder()
	if err != nil {
		return nil, err
	}
	s := &shelf{index: x, encoder: e, decoder: decoder{streams: map[int64]*gob.Decoder{}}}
	s.writer.SetLimit(1)
	return s, s.decoder.learn(e.id, e.preamble)
}

// load copies the families of some places, and returns them by key.
func (s *shelf) load(ctx context.Context, places []int64) (map[int64][]row, error) {
	list, err := json.Marshal(places)
	if err != nil {
		return nil, err
	}
	byKey := map[int64][]row{}
	err = s.index.eachRow(ctx, func(rows *sql.Rows) error {
		var r row
		var sum int64
		var contents, results sql.RawBytes
		if err := rows.Scan(&r.key, &r.place, &r.stamp, &sum, &contents, &results); err != nil {
			return err
		}
		if sum != checksum(contents, results) {
			return errDamaged
		}
		err := s.place(&r, contents, results)
		byKey[r.key] = append(byKey[r.key], r)
		return err
	}, "SELECT key, place, stamp, checksum, contents, results FROM families WHERE place IN (SELECT value FROM json_each(?))", string(list))
	if err != nil {
		return nil, err
	}
	// An encoding is stored no later than its first use, and is never removed.
	return byKey, s.index.eachRow(ctx, func(rows *sql.Rows) error {
		var id int64
		var preamble []byte
		if err := rows.Scan(&id, &preamble); err != nil {
			return err
		}
		return s.decoder.learn(id, preamble)
	}, "SELECT id, preamble FROM encodings WHERE id != ?", s.encoder.id)
}

func (s *shelf) place(r *row, contents, results []byte) (err error) {
	if r.contents, err = s.put(contents); err == nil {
		r.results, err = s.put(results)
	}
	return err
}

func (s *shelf) put(data []byte) (span, error) {
	at := span{s.file.Size(), int64(len(data))}
	_, err := s.file.Write(data)
	return at, err
}

func (s *shelf) decode(at span, value any) error {
	s.buffer = slices.Grow(s.buffer[:0], int(at.Size))[:at.Size]
	if _, err := s.file.ReadAt(s.buffer, at.Start); err != nil {
		return err
	}
	return s.decoder.decode(s.buffer, value)
}

func (s *shelf) take(r row) (*family, error) {
	f := &family{results: make([]byte, r.results.Size)}
	_, err := s.file.ReadAt(f.results, r.results.Start)
	return f, errors.Join(err, s.decode(r.contents, &f.contents))
}

// store puts a family on the shelf, and in time in the index. inputBytes is how much was read to make it.
func (s *shelf) store(ctx context.Context, r *row, f *family, replaces []row, inputBytes int64) error {
	contents, err := s.encoder.append(nil, &f.contents)
	if err != nil {
		return err
	}
	s.batch, s.batchBytes = append(s.batch, change{*r, contents, f.results, replaces}), s.batchBytes+inputBytes
	if len(s.batch) >= batchFamilies || s.batchBytes >= batchInputBytes {
		s.flush(ctx)
	}
	return s.place(r, contents, f.results)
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
		return s.index.write(ctx, func(tx *sql.Tx) error { return s.commit(ctx, tx, batch) })
	})
}

func (s *shelf) commit(ctx context.Context, tx *sql.Tx, batch []change) error {
	if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO encodings (id, preamble) VALUES (?, ?)", s.encoder.id, s.encoder.preamble); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT OR REPLACE INTO families (key, place, stamp, checksum, contents, results) VALUES (?, ?, ?, ?, ?, ?)")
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
