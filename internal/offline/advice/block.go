package advice

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/measure"
)

const (
	beginMark = "<!-- setback:begin -->"
	endMark   = "<!-- setback:end -->"
	heading   = "## Fixes that have worked here"
)

// ownLine is a line that Update wrote, with its problem's id.
var ownLine = words.Pattern(`^- .* <!-- (p-[0-9a-f]+) -->\s*$`)

// Markdown is the line as it stands in the block.
func (l Line) Markdown() string { return fmt.Sprintf("- %s <!-- %s -->", l.Text, l.Problem.ID) }

// Update returns a Markdown document with its marked block brought up to date, and the problems whose advice is in it.
// Every other byte stays. Advice that works leaves no more failures to learn it from, so an earlier line stays too,
// unless the problems show that its fix has stopped working.
func Update(document string, problems []*measure.Problem) (updated string, advised []string, err error) {
	if strings.Contains(document, "\x00") {
		return "", nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	lines := slices.Collect(strings.Lines(document))
	begin, end, err := findBlock(lines)
	if err != nil {
		return "", nil, err
	}
	newline := "\n"
	if strings.Contains(document, "\r\n") {
		newline = "\r\n"
	}
	if begin >= 0 {
		body, advised := merge(lines[begin+1:end], problems, newline)
		return strings.Join(slices.Concat(lines[:begin+1], body, lines[end:]), ""), advised, nil
	}
	body, advised := merge([]string{heading + newline, newline}, problems, newline)
	if len(advised) == 0 {
		return document, nil, nil
	}
	if document != "" && !strings.HasSuffix(document, "\n") {
		document += newline
	}
	if document != "" {
		document += newline
	}
	return document + beginMark + newline + strings.Join(body, "") + endMark + newline, advised, nil
}

// findBlock returns the lines of the two marks, or -1 if there are none. Marks in a code fence are only an example.
func findBlock(lines []string) (begin, end int, err error) {
	var begins, ends []int
	fence, fenceLine := "", 0
	for i, line := range lines {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		switch {
		case fence != "":
			if strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == "" {
				fence = ""
			}
		case line == beginMark:
			begins = append(begins, i)
		case line == endMark:
			ends = append(ends, i)
		default:
			fence, fenceLine = fenceOpenedBy(line), i
		}
	}
	switch {
	case len(begins) == 1 && len(ends) == 1 && begins[0] < ends[0]:
		return begins[0], ends[0], nil
	case len(begins)+len(ends) > 0:
		first := slices.Min(slices.Concat(begins, ends))
		return 0, 0, fmt.Errorf("line %d: it must have %s and then %s, once each", first+1, beginMark, endMark)
	case fence != "":
		return 0, 0, fmt.Errorf("line %d: a code fence is never closed, and would swallow the advice", fenceLine+1)
	}
	return -1, -1, nil
}

// fenceOpenedBy returns the run of backticks or tildes that opens a code block, or "".
func fenceOpenedBy(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if strings.Contains(info, "`") {
		return ""
	}
	return strings.TrimSuffix(line, info)
}

// merge keeps the order of the lines, and those that a person added.
func merge(body []string, problems []*measure.Problem, newline string) (merged, advised []string) {
	fresh, _ := For(problems)
	for _, line := range body {
		found := ownLine().FindStringSubmatch(line)
		if found == nil {
			merged = append(merged, line)
			continue
		}
		id := found[1]
		if at := slices.IndexFunc(fresh, func(l Line) bool { return l.Problem.ID == id }); at >= 0 {
			line = fresh[at].Markdown() + newline
		} else if hasStoppedWorking(id, problems) {
			continue
		}
		merged, advised = append(merged, line), append(advised, id)
	}
	for _, l := range fresh {
		if slices.Contains(advised, l.Problem.ID) {
			continue
		}
		if len(advised) >= mostLines {
			merged, advised = dropStalest(merged, advised, fresh)
		}
		merged, advised = append(merged, l.Markdown()+newline), append(advised, l.Problem.ID)
	}
	return merged, advised
}

func hasStoppedWorking(id string, problems []*measure.Problem) bool {
	return slices.ContainsFunc(problems, func(p *measure.Problem) bool {
		return p.ID == id && len(p.Changes) > 0 && p.Changes[0].Disproved()
	})
}

// dropStalest makes room by the first line that today's advice does not have.
func dropStalest(body, advised []string, fresh []Line) (shorter, stillAdvised []string) {
	for i, id := range advised {
		if !slices.ContainsFunc(fresh, func(l Line) bool { return l.Problem.ID == id }) {
			isIts := func(line string) bool { return strings.Contains(line, "<!-- "+id+" -->") }
			return slices.DeleteFunc(body, isIts), slices.Delete(advised, i, i+1)
		}
	}
	return body, advised
}
