package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/drill"
)

// folder returns where the trials leave their files, and what to do about it at the end.
func (d *driller) folder() (path string, tidy func(), err error) {
	if d.keep == "" {
		path, err = os.MkdirTemp("", "setback-drill-")
		return path, func() { _ = os.RemoveAll(path) }, err
	}
	entries, err := os.ReadDir(d.keep)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(d.keep, 0o700)
	} else if len(entries) > 0 {
		err = fmt.Errorf("%s is not empty, and an earlier drill's files would be mixed with this one's", d.keep)
	}
	if err != nil {
		return "", nil, fmt.Errorf("--keep: %w", err)
	}
	return d.keep, func() {}, nil
}

// side runs the trials in one mode, and audits their traces as it would anyone's.
func (d *driller) side(ctx context.Context, ready *drill.Drill, root string, enforced bool, shown *trialProgress) (*measure.Set, *report.Report, error) {
	folder := filepath.Join(root, sideFolder(enforced))
	shown.begin(enforcement(enforced))
	truth, err := ready.Run(ctx, folder, enforced)
	shown.clear()
	if err != nil {
		return nil, nil, err
	}
	outcomes, err := writeOutcomes(filepath.Join(folder, "outcomes.jsonl"), truth)
	if err != nil {
		return nil, nil, err
	}
	set, err := d.collect(ctx, []string{filepath.Join(folder, drill.Traces)}, d.shown(), func(run *trace.Run) bool {
		// A temporary folder's name would make each report differ.
		if short, err := filepath.Rel(root, run.Source); d.keep == "" && err == nil {
			run.Source = short
		}
		return true
	})
	if err != nil {
		return nil, nil, err
	}
	var r *report.Report
	if err = outcomes.Attach(set); err == nil {
		r, err = d.measure(set, []string{enforcement(enforced)})
	}
	if err != nil {
		set.Close()
		return nil, nil, err
	}
	r.Drill, set.CutShort = truth, truth.Totals.CutOff()
	return set, r, nil
}

// writeOutcomes keeps the check's verdicts and the cases' names beside the traces, in the form that --outcomes reads.
func writeOutcomes(path string, truth *measure.Drill) (*measure.Outcomes, error) {
	var text bytes.Buffer
	for _, trial := range truth.Trials {
		if err := json.NewEncoder(&text).Encode(map[string]any{"run": trial.ID, "success": trial.Passed, "case": trial.Case}); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return nil, err
	}
	return measure.ReadOutcomes(path, &text)
}

// trialProgress is a bar on a terminal, and elsewhere a line now and then.
type trialProgress struct {
	Streams
	done, total int
	mode        string
	bar         *progressbar.ProgressBar
	saidAt      time.Time
}

func newTrialProgress(s Streams, total int) *trialProgress {
	return &trialProgress{Streams: s, total: total, saidAt: time.Now()}
}

func (p *trialProgress) begin(mode string) {
	out := p.Err
	if terminalWidth(out) == 0 {
		out = io.Discard
	}
	p.mode, p.bar = mode, progressbar.NewOptions(p.total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Drilling "+mode),
		progressbar.OptionShowCount(), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
	_ = p.bar.Set(p.done)
	_ = p.bar.RenderBlank()
}

func (p *trialProgress) count(*measure.Trial) {
	const quiet = 10 * time.Second
	p.done++
	_ = p.bar.Set(p.done)
	if terminalWidth(p.Err) == 0 && time.Since(p.saidAt) > quiet {
		p.saidAt = time.Now()
		p.say("%d of %d trials done, now %s", p.done, p.total, p.mode)
	}
}

func (p *trialProgress) warn(text string) {
	p.clear()
	p.say("warning: %s", text)
}

func (p *trialProgress) clear() { _ = p.bar.Clear() }
