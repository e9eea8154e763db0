package measure

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// ReadOutcomes reads CSV as spreadsheets save it, or JSON Lines. name is for messages.
func ReadOutcomes(name string, in io.Reader) (*Outcomes, error) {
	const zipMagic = "PK\x03\x04"
	buffered := bufio.NewReader(in)
	if head, _ := buffered.Peek(len(zipMagic)); string(head) == zipMagic {
		return nil, fmt.Errorf("%s: this is a workbook; save the sheet as CSV", name)
	}
	text, err := textio.ReadAll(buffered, maxSideFile)
	if _, notText := errors.AsType[*textio.NotUTF8Error](err); notText {
		return nil, fmt.Errorf(`%s: %w (in Excel, as "CSV UTF-8")`, name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	o := &Outcomes{name: name, byRun: map[string]*outcome{}}
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		err = errors.New("it is empty")
	case bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")):
		err = o.readJSON(text)
	default:
		err = o.readCSV(text)
	}
	if err == nil && len(o.rows)+len(o.problems) == 0 {
		err = errors.New("it has no rows")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return o, o.err()
}

func (o *Outcomes) readJSON(text []byte) error {
	var stream jsontree.Stream
	err := stream.Read(bytes.NewReader(text), func(record jsontree.Record) error {
		var names, cells []string
		for name, v := range record.Fields() {
			names, cells = append(names, name), append(cells, v.Text())
		}
		o.addRow(record.Line(), names, cells)
		return nil
	})
	for _, line := range []int{stream.Stray.First, stream.Damaged.First, stream.CutOff} {
		if line > 0 {
			o.complain(line, "it is not a JSON object")
		}
	}
	return err
}

func (o *Outcomes) readCSV(text []byte) error {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	for _, separator := range ",;\t|" {
		rows := csv.NewReader(bytes.NewReader(text))
		rows.Comma = separator
		rows.FieldsPerRecord = -1
		rows.TrimLeadingSpace = separator != '\t'
		if header := findHeader(rows); header != nil {
			return o.readRows(rows, header)
		}
	}
	return errors.New(`no header row was found: it needs a column named "run", and "success", "task" or a label`)
}

// findHeader passes over a title and whatever else stands above the table.
func findHeader(rows *csv.Reader) []string {
	const furthestDown = 20
	for range furthestDown {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if len(cells) > 1 && slices.ContainsFunc(cells, func(cell string) bool { return columnName(cell) == runColumn }) {
			return cells
		}
	}
	return nil
}

func (o *Outcomes) readRows(rows *csv.Reader, header []string) error {
	for i, cell := range header {
		if name := columnName(cell); name != "" && slices.ContainsFunc(header[:i], func(earlier string) bool { return columnName(earlier) == name }) {
			return fmt.Errorf("the header has the column %q twice", name)
		}
	}
	for {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		switch blank := func(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }; {
		case blank(cells) || slices.Equal(cells, header):
		case len(cells) > len(header) && !blank(cells[len(header):]):
			o.complain(line, "it has %d cells, and the header has %d", len(cells), len(header))
		default:
			o.addRow(line, header, cells)
		}
	}
}

const (
	runColumn     = "run"
	taskColumn    = "task"
	successColumn = "success"
)

func columnName(cell string) string {
	name := strings.ToLower(strings.TrimSpace(cell))
	switch strings.NewReplacer(" ", "_", "-", "_").Replace(name) {
	case "run_id":
		return runColumn
	case "task_id":
		return taskColumn
	case "task_success":
		return successColumn
	}
	return name
}

func (o *Outcomes) addRow(line int, names, cells []string) {
	row := &outcome{line: line, labels: map[string]string{}}
	for i, cell := range cells[:min(len(cells), len(names))] {
		switch cell, name := strings.TrimSpace(cell), columnName(names[i]); {
		case cell == "" || name == "":
		case name == runColumn:
			row.run = cell
		case name == taskColumn:
			row.task = cell
		case name == successColumn:
			success, readable := parseSuccess(cell)
			row.success = success
			if !readable {
				o.complain(line, "success is %q; write true or false, yes or no, pass or fail, 1 or 0, or leave it empty", cell)
			}
		default:
			row.labels[name] = cell
		}
	}
	switch earlier := o.byRun[runName(row.run)]; {
	case row.run == "":
		o.complain(line, "it names no run")
	case earlier != nil:
		o.complain(line, "the run %q is already in row %d", row.run, earlier.line)
	default:
		o.rows, o.byRun[runName(row.run)] = append(o.rows, row), row
	}
}

func parseSuccess(cell string) (success audit.Maybe[bool], readable bool) {
	switch strings.ToLower(cell) {
	// Spreadsheets write truth values in their own language.
	case "true", "t", "yes", "y", "pass", "passed", "success", "succeeded", "resolved", "ok", "wahr", "vrai", "verdadero", "100%":
		return audit.Some(true), true
	case "false", "f", "no", "n", "fail", "failed", "failure", "unresolved", "falsch", "faux", "falso", "0%":
		return audit.Some(false), true
	case "n/a", "na", "#n/a", "null", "nan", "unknown", "-":
		return success, true
	}
	number, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return audit.Some(number == 1), err == nil && (number == 0 || number == 1)
}
