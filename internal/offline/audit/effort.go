package audit

import (
	"math"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// Effort is what was spent after a first failure.
type Effort struct {
	ToolCalls int            `json:"tool_calls"`
	Retries   int            `json:"retries"`
	Tokens    Maybe[int64]   `json:"tokens"`
	Cost      Maybe[float64] `json:"cost_usd"`
	// Estimate is Cost, with list prices for the model calls that have no other. No verdict depends on it.
	Estimate Maybe[float64] `json:"estimated_cost_usd"`
	// Seconds leaves out WaitingSeconds, the time spent waiting for a person.
	Seconds        Maybe[float64] `json:"seconds"`
	WaitingSeconds Maybe[float64] `json:"waiting_seconds"`
}

// totals is what one agent had used by the end of an event.
type totals struct {
	// reads counts the reads that worked.
	calls, reads int
	tokens       int64
	cost         float64
	// listed is what the model calls without a cost come to at list prices, and unpriced counts those that have none.
	listed   float64
	unpriced int
	// These are the whole run's.
	effects int
	waited  time.Duration
	at      time.Time
}

// meter keeps running totals, so that the effort between any two events is one subtraction.
type meter struct {
	totals []totals
	// current is that of the agent of the latest event.
	agent   string
	current totals
	others  map[string]totals

	// rates are those of the latest model, if it is priced.
	model  string
	rates  contract.Rates
	priced bool

	tokens      trace.Tokens
	cost        float64
	first, last time.Time
	// Usage that is known only as a run's total cannot be shared out among its episodes.
	hasTokens, hasCost, stepTokens, stepCost, stepListed, timed bool
}

func (m *meter) add(i int, e *trace.Event, s *call.Call, t *episode.Tracker) {
	if e.Agent != m.agent {
		if m.others == nil {
			m.others = map[string]totals{}
		}
		m.others[m.agent] = m.current
		m.agent, m.current = e.Agent, m.others[e.Agent]
	}
	own, cost := &m.current, t.Cost(e)
	if e.Type == trace.ToolCall {
		own.calls++
		if s.Succeeded() && s.Reads() && s.Kind != call.Think {
			own.reads++
		}
	}
	if e.Tokens != nil {
		own.tokens += e.Tokens.Total()
		m.tokens.Add(e.Tokens)
		m.hasTokens = true
		m.stepTokens = m.stepTokens || e.Type != trace.RunEnd
	}
	if e.Cost != nil || cost > 0 {
		own.cost += cost
		m.cost += cost
		m.hasCost = true
		m.stepCost = m.stepCost || e.Type != trace.RunEnd
	} else if e.Type == trace.ModelCall && e.Tokens.Total() > 0 {
		m.addListed(e, t)
	}
	own.at = e.End()
	if !own.at.IsZero() {
		if !m.timed || e.Time.Before(m.first) {
			m.first = e.Time
		}
		if own.at.After(m.last) {
			m.last = own.at
		}
		m.timed = true
	}
	own.effects, own.waited = len(t.Effects), t.Waited()
	m.totals[i] = *own
}

func (m *meter) addListed(e *trace.Event, t *episode.Tracker) {
	if e.Call.Name != m.model {
		m.model = e.Call.Name
		m.rates, m.priced = t.ListRates(m.model)
	}
	// Most of the cost is for input, so a record of output alone would mislead.
	if m.priced && e.Tokens.Input > 0 {
		m.current.listed += m.rates.Cost(*e.Tokens)
		m.stepListed = true
	} else {
		m.current.unpriced++
	}
}

func (m *meter) report(run *Run) {
	// No reply comes of no input: such a trace records output alone.
	hasInput := m.hasTokens && (m.tokens.Input > 0 || m.tokens.Output == 0)
	run.Tokens = Tokens{Maybe[int64]{m.tokens.Input, hasInput}, Maybe[int64]{m.tokens.Output, m.hasTokens}}
	run.Cost = Maybe[float64]{dollars(m.cost), m.hasCost}
	// A clock that starts from zero gives lengths of time, and no date.
	if m.first.Year() > 1970 && m.last.Year() < 9999 {
		run.Started, run.Ended = m.first.UTC(), m.last.UTC()
	}
	run.Seconds = Maybe[float64]{seconds(m.last.Sub(m.first)), m.timed}
}

// between returns the effort after one event, up to and including another.
func (m *meter) between(from, to int) Effort {
	before, after := m.totals[from], m.totals[to]
	timed := !before.at.IsZero() && !after.at.IsZero()
	waited := after.waited - before.waited
	return Effort{
		ToolCalls:      max(after.calls-before.calls, 0),
		Tokens:         Maybe[int64]{max(after.tokens-before.tokens, 0), m.stepTokens},
		Cost:           Maybe[float64]{dollars(max(after.cost-before.cost, 0)), m.stepCost},
		Estimate:       m.estimate(&before, &after),
		Seconds:        Maybe[float64]{seconds(after.at.Sub(before.at) - waited), timed},
		WaitingSeconds: Maybe[float64]{seconds(waited), timed},
	}
}

func (m *meter) estimate(before, after *totals) Maybe[float64] {
	amount := after.listed - before.listed
	if m.stepCost {
		amount += after.cost - before.cost
	}
	if allListed := m.stepListed && after.unpriced == before.unpriced; !allListed && !m.stepCost {
		return Maybe[float64]{}
	}
	return Some(dollars(max(amount, 0)))
}

// Add sums two efforts. A figure is known if either side knows it.
func (e *Effort) Add(other Effort) {
	e.ToolCalls += other.ToolCalls
	e.Retries += other.Retries
	addKnown(&e.Tokens, other.Tokens)
	addKnown(&e.Cost, other.Cost)
	addKnown(&e.Estimate, other.Estimate)
	addKnown(&e.Seconds, other.Seconds)
	addKnown(&e.WaitingSeconds, other.WaitingSeconds)
	e.Cost.Value = dollars(e.Cost.Value)
	e.Estimate.Value = dollars(e.Estimate.Value)
	e.Seconds.Value = millis(e.Seconds.Value)
	e.WaitingSeconds.Value = millis(e.WaitingSeconds.Value)
}

func addKnown[T int64 | float64](sum *Maybe[T], term Maybe[T]) {
	if term.Known {
		*sum = Some(sum.Value + term.Value)
	}
}

func seconds(d time.Duration) float64 { return millis(max(d, 0).Seconds()) }
func millis(seconds float64) float64  { return math.Round(seconds*1e3) / 1e3 }

// The cap keeps an absurd amount in a trace from summing to infinity, which JSON cannot hold.
func dollars(amount float64) float64 { return math.Round(max(min(amount, 1e12), -1e12)*1e8) / 1e8 }
