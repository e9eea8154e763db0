package measure

import (
	"fmt"
	"math"
	"strings"
)

// phrasing has the words for B doing better and worse on a measure, and the measure's name.
type phrasing struct{ better, worse, name string }

func phrasingOf(measure string) phrasing {
	switch measure {
	case EpisodesPerTask:
		return phrasing{"fails less often", "fails more often", "failures per task"}
	case RecoveryRate:
		return phrasing{"recovers from more of its failures", "recovers from fewer of its failures", "recovery rate"}
	case MedianCalls:
		return phrasing{"needs fewer calls for a recovery", "needs more calls for a recovery", "calls for a recovery"}
	case CallsPerTask:
		return phrasing{"spends fewer calls on recovery per task", "spends more calls on recovery per task", "recovery calls per task"}
	case FindingsPerTask:
		return phrasing{"makes fewer wrong decisions", "makes more wrong decisions", "wrong decisions"}
	case TaskSuccess:
		return phrasing{"completes more tasks", "completes fewer tasks", "task success"}
	}
	return phrasing{}
}

// readMeasures puts the differences into words. It names trade-offs, and never a winner on the recovery rate alone.
func (c *Comparison) readMeasures() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	var better, worse, noise, few, unmeasured []string
	var recovery Difference
	for _, d := range c.Differences {
		if d.Measure == RecoveryRate {
			recovery = d
		}
		switch words := phrasingOf(d.Measure); d.Verdict {
		case Better:
			better = append(better, words.better)
		case Worse:
			worse = append(worse, words.worse)
		case NotMeasurable:
			unmeasured = append(unmeasured, words.name)
		case TooFewTasks:
			few = append(few, words.name)
		default:
			noise = append(noise, words.name)
		}
	}
	switch rateAlone := len(better)+len(worse) == 1 && (recovery.Verdict == Better || recovery.Verdict == Worse); {
	case len(unmeasured) == len(c.Differences):
		return []string{"The sides cannot be compared: one of them has no runs."}
	case rateAlone:
		say("B %s, and nothing else differs beyond noise. The recovery rate alone names no winner: it also moves when failures get easier or harder.", listed(append(better, worse...)))
	case len(better) > 0 && len(worse) > 0:
		say("There is a trade-off: B %s, but %s.", listed(better), listed(worse))
	case len(better) > 0:
		say("B does better: it %s, and is worse on nothing beyond noise.", listed(better))
	case len(worse) > 0:
		say("B does worse: it %s, and is better on nothing beyond noise.", listed(worse))
	case len(noise) > 0:
		say("No difference stands out from the noise.")
	}
	// A reader who sees the rates side by side should learn why the higher one does not settle it.
	a, b := math.Round(100*recovery.A.Value), math.Round(100*recovery.B.Value)
	rateMisleads := (b > a && len(worse) > 0) || (a > b && len(better) > 0)
	if recovery.Verdict == WithinNoise && rateMisleads {
		higher := "B"
		if a > b {
			higher = "A"
		}
		say("The trade-off is %s's higher recovery rate (%.0f%% against %.0f%%), which may be noise, and says nothing of how often failures happen or what they cost.", higher, max(a, b), min(a, b))
	}
	if len(noise) > 0 && len(better)+len(worse) > 0 {
		say("Within noise: %s.", listed(noise))
	}
	if len(few) > 0 {
		say("Too few tasks to tell a difference from noise: %s.", listed(few))
	}
	if len(unmeasured) > 0 {
		say("Not measurable: %s.", listed(unmeasured))
	}
	return sentences
}

func (c *Comparison) readFlips() []string {
	if len(c.Flipped) == 0 {
		return nil
	}
	worse := 0
	for _, flip := range c.Flipped {
		worse += oneIf(flip.Verdict == Worse)
	}
	return []string{fmt.Sprintf("%d of %d paired tasks flipped: %d to failure, and %d to success.", len(c.Flipped), c.PairedTasks, worse, len(c.Flipped)-worse)}
}

func (c *Comparison) readPairing(p *pairing) (sentences []string) {
	var onlyA, onlyB int
	for _, t := range p.tasks() {
		onlyA += oneIf(t.unit[1].runs == 0)
		onlyB += oneIf(t.unit[0].runs == 0)
	}
	if p.clash != "" {
		sentences = append(sentences, fmt.Sprintf("Some runs share a task id but are not paired, because they seem to be different tasks: %s.", p.clash),
			"To pair them, give the ids with --outcomes or --path-pattern.")
	}
	switch {
	case c.PairedTasks == 0 && onlyA > 0 && onlyB > 0:
		return append(sentences, "The sides share no task, so they are compared as independent samples.")
	case c.PairedTasks > 0 && onlyA+onlyB > 0:
		return append(sentences, fmt.Sprintf("Some tasks are on one side only (%d in A, %d in B), so part of a difference may come from the tasks.", onlyA, onlyB))
	}
	return sentences
}

func listed(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
