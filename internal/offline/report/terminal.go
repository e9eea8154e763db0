package report

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	blue   style = "36"
)

var styles = sync.OnceValue(func() map[string]style {
	return map[string]style{
		string(contract.Critical): "1;31", string(contract.High): red, string(contract.Medium): yellow, string(contract.Low): blue,
		spaced(audit.Recovered): green, spaced(audit.HandedOver): blue, spaced(audit.Unverified): yellow, spaced(audit.Unresolved): red,
		spaced(measure.Better): green, spaced(measure.Worse): red, spaced(measure.WithinNoise): dim,
		spaced(measure.TooFewTasks): dim, notMeasurable: dim,
	}
})

// styleOf returns the colour of a severity, an outcome or a verdict.
func styleOf(word string) style { return styles()[word] }

func (w *writer) paint(s style, text string) string {
	if !w.Colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (w *writer) width() int {
	const usual, narrowest, widest = 100, 60, 120
	if w.Width == 0 {
		return usual
	}
	return min(max(w.Width, narrowest), widest)
}

func (w *writer) heading(text, note string) {
	w.printf("%s%s\n", w.paint(bold, text), w.paint(dim, when(note != "", "  "+note)))
}

func length(text string) int { return utf8.RuneCountInString(text) }

func pad(text string, width int) string { return strings.Repeat(" ", max(width-length(text), 0)) }

// wrap breaks text at spaces, and long JSON at commas. Any other long word, such as a path, stays whole.
func wrap(text string, width int) (lines []string) {
	line, used := make([]byte, 0, 256), 0
	for word := range strings.FieldsSeq(text) {
		pieces, gap := []string{word}, " "
		if length(word) > width {
			pieces = strings.SplitAfter(word, ",")
		}
		for _, piece := range pieces {
			size := length(piece)
			if len(line) > 0 && used+len(gap)+size > width {
				lines = append(lines, string(line))
				line, used = line[:0], 0
			}
			gap = when(len(line) > 0, gap)
			line = append(append(line, gap...), piece...)
			used += len(gap) + size
			gap = ""
		}
	}
	return append(lines, string(line))
}

const labelWidth = 19

// field writes a label and its paragraphs, which hang beside it.
func (w *writer) field(label string, s style, paragraphs ...string) {
	for _, paragraph := range paragraphs {
		if paragraph == "" {
			continue
		}
		for _, line := range wrap(paragraph, w.width()-labelWidth-3) {
			w.printf("  %s%s %s\n", w.paint(dim, label), pad(label, labelWidth), w.paint(s, line))
			label = ""
		}
	}
}

func (w *writer) paragraph(text string) {
	for _, line := range wrap(text, w.width()-2) {
		w.printf("  %s\n", line)
	}
}

// table aligns its columns. Cells that are a severity, an outcome or a verdict get its colour.
func (w *writer) table(header []string, rows [][]string) {
	widths := make([]int, len(header))
	rows = append([][]string{header}, rows...)
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], length(cell))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			s := styleOf(cell)
			if n == 0 {
				s = dim
			}
			line.WriteString("  " + w.paint(s, cell) + pad(cell, widths[i]))
		}
		w.printf("%s\n", strings.TrimRight(line.String(), " "))
	}
}

func shorten(text string, width int) string {
	if length(text) <= width {
		return text
	}
	return string([]rune(text)[:width-1]) + "…"
}
