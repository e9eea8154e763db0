package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// choice is a flag whose value is one of a few words.
type choice struct {
	value *string
	kind  string
	valid []string
}

func (c choice) String() string        { return *c.value }
func (c choice) Type() string          { return strings.ToUpper(c.kind) }
func (c choice) Set(text string) error { return yamlform.OneOf(c.value, c.kind, []byte(text), c.valid) }

func choiceFlag(cmd *cobra.Command, value *string, name, kind string, valid []string, usage string) {
	cmd.Flags().Var(choice{value, kind, valid}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(valid, cobra.ShellCompDirectiveNoFileComp))
}

// rateFlag is a share, written as 0.8 or 80%.
type rateFlag struct {
	value float64
	given string
}

func (r *rateFlag) String() string { return r.given }
func (r *rateFlag) Type() string   { return "RATE" }

func (r *rateFlag) Set(text string) error {
	digits, isPercent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(digits, 64)
	if isPercent {
		value /= 100
	}
	if err == nil && value >= 0 && value <= 1 {
		r.value, r.given = value, text
		return nil
	}
	return errors.New("a rate is between 0 and 1, or a percentage such as 80%")
}

// sinceFlag is a length of time before now, or a date in the local zone.
type sinceFlag struct {
	from  time.Time
	given string
}

func (f *sinceFlag) String() string { return f.given }
func (f *sinceFlag) Type() string   { return "TIME" }

func (f *sinceFlag) Set(text string) error {
	f.given = text
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if from, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			f.from = from
			return nil
		}
	}
	var length contract.Duration
	if err := length.UnmarshalText([]byte(text)); err != nil {
		return fmt.Errorf("%w, or a date such as 2026-12-01", err)
	}
	f.from = time.Now().Add(-time.Duration(length))
	return nil
}
