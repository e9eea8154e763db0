package format

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/trace"
)

var (
	errNotUTF8 = &textio.NotUTF8Error{Line: 1}
	errBinary  = fmt.Errorf("%v (it is neither text nor a known binary format)", errNotUTF8) //nolint:errorlint // Unlike errNotUTF8, it is passed over in a folder.
)

// readText reads the records in a text. A trace may quote any bytes that a tool printed, so only its opening must be text.
func (r *fileReader) readText(in io.Reader) error {
	const openingSize = 64
	text := textio.NewReader(in)
	// The reader repeats an error, so the stream meets it in its place.
	opening := make([]byte, openingSize)
	n, _ := io.ReadFull(text, opening)
	opening = opening[:n]
	switch {
	case bytes.IndexByte(opening, 0) < 0:
		return r.stream.Read(io.MultiReader(bytes.NewReader(opening), text), r.record)
	case isWideJSON(opening):
		return errNotUTF8
	}
	return errBinary
}

// isWideJSON tells JSON in UTF-32 or unmarked UTF-16, which deserves a word whatever its file is called, from an image or a program.
func isWideJSON(opening []byte) bool {
	const paddingAndMarks = "\x00\xfe\xff \t\r\n["
	rest, opens := bytes.CutPrefix(bytes.TrimLeft(opening, paddingAndMarks), []byte("{"))
	return opens && bytes.HasPrefix(bytes.TrimLeft(rest, paddingAndMarks), []byte(`"`))
}

// checkWords finds a run that was saved in a code page. Results and long arguments prove nothing: they quote files, which may be any bytes.
func checkWords(run *trace.Run) error {
	const longArguments = 256
	for i := range run.Events {
		e := &run.Events[i]
		valid := utf8.ValidString(e.Text)
		if e.Call != nil && len(e.Call.Arguments) < longArguments {
			valid = valid && utf8.ValidString(e.Call.Name) && utf8.ValidString(e.Call.Arguments)
		}
		if !valid {
			return &textio.NotUTF8Error{Line: e.Line}
		}
	}
	valid := utf8.ValidString(run.Task)
	for _, label := range run.Labels {
		valid = valid && utf8.ValidString(label)
	}
	if !valid {
		return &textio.NotUTF8Error{}
	}
	return nil
}
