package report

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// A small page keeps its runs as JSON that grep can search. Past this many bytes they are gzipped.
const htmlPlainBytes = 1 << 20

// runData writes the runs for runs.js. json.Marshal escapes "<", so no text can close the element.
func (w *writer) runData(sides []pageSide) error {
	var (
		out       io.Writer = w
		encoder             = base64.NewEncoder(base64.StdEncoding, w)
		packed    *gzip.Writer
		separator string
		size      int
	)
	w.printf(`<script type="application/json" id="data">[`)
	for _, side := range sides {
		rows := troubleRowsOf(side)
		err := side.Each(func(run *audit.Run) error {
			view := viewOf(run, side.Letter)
			view.Troubles = rows.of(run)
			text, err := json.Marshal(view)
			if err != nil {
				return err
			}
			size += len(text)
			if size > htmlPlainBytes && packed == nil {
				w.printf("]</script>\n" + `<script type="application/gzip" id="packed">`)
				packed = gzip.NewWriter(encoder)
				out, separator = packed, "["
			}
			_, err = out.Write(append([]byte(separator), text...))
			separator = ",\n"
			return err
		})
		if err != nil {
			return err
		}
	}
	_, err := io.WriteString(out, "]")
	if packed != nil {
		err = errors.Join(err, packed.Close(), encoder.Close())
	}
	w.printf("</script>\n")
	return err
}

// troubleID names a row of a side's trouble table.
func troubleID(letter string, row int) string { return letter + strconv.Itoa(row) }

type troubleKind struct {
	operation, pattern string
	class              failure.Class
}

// troubleIndex has the id of each row that the page shows.
type troubleIndex map[troubleKind]string

func troubleRowsOf(side pageSide) troubleIndex {
	index := troubleIndex{}
	for n, t := range atMost(side.Trouble, htmlTroubleRows) {
		index[troubleKind{t.Operation, t.Message, t.Class}] = troubleID(side.Letter, n)
	}
	return index
}

// of lists the rows in which a run is counted.
func (index troubleIndex) of(run *audit.Run) (ids []string) {
	for i := range run.Failures {
		f := &run.Failures[i]
		if id, shown := index[troubleKind{f.Operation, f.Pattern, f.Class}]; shown && !f.Expected && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
