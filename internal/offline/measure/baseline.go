package measure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Baseline is the findings that a team has accepted for now.
type Baseline struct{ accepted map[string]baselineEntry }

type baselineFile struct {
	Version  int             `json:"setback_baseline"`
	Findings []baselineEntry `json:"findings"`
}

// Only the fingerprint is matched. The rest is for whoever reviews the file.
type baselineEntry struct {
	Fingerprint string `json:"fingerprint"`
	Rule        string `json:"rule"`
	Operation   string `json:"operation"`
	Class       string `json:"class"`
}

const (
	baselineVersion = 1
	maxSideFile     = 256 << 20
)

func (b *Baseline) has(fingerprint string) bool {
	return b != nil && b.accepted[fingerprint].Fingerprint != ""
}

// acceptance is what a baseline accepts of one set.
type acceptance struct{ baseline *Baseline }

// Accept marks the findings that a baseline has.
func (s *Set) Accept(b *Baseline) { s.accepted = &acceptance{b} }

func (a *acceptance) mark(run *audit.Run) {
	for i := range run.Findings {
		run.Findings[i].Baselined = a != nil && a.baseline.has(run.Findings[i].Fingerprint)
	}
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
	b := &Baseline{map[string]baselineEntry{}}
	for _, entry := range file.Findings {
		b.accepted[entry.Fingerprint] = entry
	}
	return b, nil
}

// WriteBaseline writes a baseline that accepts every finding of the set.
func (s *Set) WriteBaseline(out io.Writer) error {
	found := map[string]baselineEntry{}
	err := s.Each(func(run *audit.Run) error {
		for i := range run.Findings {
			f := &run.Findings[i]
			found[f.Fingerprint] = baselineEntry{f.Fingerprint, f.Rule, f.Operation, string(f.Class)}
		}
		return nil
	})
	if err != nil {
		return err
	}
	entries := slices.AppendSeq([]baselineEntry{}, maps.Values(found))
	slices.SortFunc(entries, func(a, b baselineEntry) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(baselineFile{baselineVersion, entries})
}
