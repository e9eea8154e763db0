package report

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"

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
		err := side.Each(func(run *audit.Run) error {
			text, err := json.Marshal(viewOf(run, side.Letter))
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
