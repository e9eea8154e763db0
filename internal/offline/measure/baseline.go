package measure

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/textio"
)

// Baseline is the findings that a team has accepted for now, and how often its runs failed.
type Baseline struct {
	accepted map[string]findingKind
	// failed is empty if the file has no counts.
	failed failureCounts
}

type baselineFile struct {
	Version     int           `json:"setback_baseline"`
	Findings    []findingKind `json:"findings"`
	FailedCalls []failureRow  `json:"failed_calls"`
}

// findingKind is the findings that share a fingerprint. Rule, Operation and Class are for whoever reviews the file.
type findingKind struct {
	Fingerprint string `json:"fingerprint"`
	Rule        string `json:"rule"`
	Operation   string `json:"operation"`
	Class       string `json:"class"`
	Runs        int    `json:"runs"`
	// AtMost is how often a critical mistake was made. Without it, a baseline accepts any number.
	AtMost *int `json:"at_most,omitempty"`
}

// failureRow says that so many runs of a task had so many failed calls each.
type failureRow struct {
	Task  string `json:"task,omitempty"`
	Count int    `json:"count"`
	Runs  int    `json:"runs"`
}

const (
	baselineVersion = 1
	maxSideFile     = 256 << 20
)

func (b *Baseline) has(fingerprint string) bool {
	return b != nil && b.accepted[fingerprint].Fingerprint != ""
}

// ReadBaseline reads what WriteBaseline wrote.
func ReadBaseline(in io.Reader) (*Baseline, error) {
	text, err := textio.ReadAll(in, maxSideFile)
	if err != nil {
		return nil, err
	}
	var file baselineFile
	switch err := json.Unmarshal(text, &file); {
	case err != nil:
		return nil, fmt.Errorf("not a baseline: %w", err)
	case file.Version == 0:
		return nil, errors.New("not a baseline: write one with --write-baseline")
	case file.Version != baselineVersion:
		return nil, fmt.Errorf("the baseline has version %d, and this Setback reads version %d", file.Version, baselineVersion)
	}
	b := &Baseline{map[string]findingKind{}, failureCounts{}}
	for _, kind := range file.Findings {
		b.accepted[kind.Fingerprint] = kind
	}
	for i, row := range file.FailedCalls {
		if row.Count < 0 || row.Runs < 1 {
			return nil, fmt.Errorf("entry %d of failed_calls needs a count of 0 or more, and 1 or more runs", i+1)
		}
		b.failed.add(row.Task, row.Count, row.Runs)
	}
	return b, nil
}

// WriteBaseline writes a baseline that accepts every finding of the set.
func (s *Set) WriteBaseline(out io.Writer) error {
	taken, err := s.takeCensus(nil)
	if err != nil {
		return err
	}
	var rows []failureRow
	for _, task := range slices.Sorted(maps.Keys(taken.failed)) {
		for _, count := range slices.Sorted(maps.Keys(taken.failed[task])) {
			rows = append(rows, failureRow{task, count, taken.failed[task][count]})
		}
	}
	_, err = fmt.Fprintf(out, "{\n  \"setback_baseline\": %d,\n  \"findings\": [%s],\n  \"failed_calls\": [%s]\n}\n",
		baselineVersion, oneToALine(taken.sortedKinds()), oneToALine(rows))
	return err
}

// oneToALine writes the items of a JSON list so that a diff shows whole entries.
func oneToALine[T findingKind | failureRow](entries []T) string {
	if len(entries) == 0 {
		return ""
	}
	lines := make([]string, len(entries))
	for i, entry := range entries {
		line, _ := json.Marshal(entry) // Text and whole numbers always encode.
		lines[i] = "\n    " + string(line)
	}
	return strings.Join(lines, ",") + "\n  "
}
