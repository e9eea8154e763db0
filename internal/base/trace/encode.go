package trace

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Mask rewrites a text before it is written. path names the fields that hold it, as in [jsontree.Value.Rewrite].
type Mask func(path, text string) string

// AppendNative appends the run as native JSON Lines, always opening with a run_start.
func (r *Run) AppendNative(out []byte, mask Mask) []byte {
	if len(r.Events) == 0 || r.Events[0].Type != RunStart {
		out = r.AppendEvent(out, &Event{Type: RunStart}, mask)
	}
	for i := range r.Events {
		out = r.appendEvent(out, &r.Events[i], mask, i > 0)
	}
	return out
}

// AppendEvent appends one of the run's events as a line of native JSON.
func (r *Run) AppendEvent(out []byte, e *Event, mask Mask) []byte {
	return r.appendEvent(out, e, mask, false)
}

// appendEvent marks a run_start as resumed once the run has begun, or it would be read as another run.
func (r *Run) appendEvent(out []byte, e *Event, mask Mask, begun bool) []byte {
	o := object{out: append(out, '{'), mask: mask}
	o.word("type", string(e.Type))
	o.word("run_id", r.ID)
	o.word("id", e.ID)
	o.time("time", e.Time)
	o.number("duration_ms", float64(e.Duration)/1e6)
	o.word("agent", e.Agent)
	o.word("group", e.Group)
	switch {
	case e.Type == RunStart:
		o.start(r, begun)
		o.flag("resumed", begun)
	case e.Call != nil:
		o.call(e.Type, e.Call)
	case e.Detail != nil:
		o.detail(e.Detail)
	}
	o.text("text", e.Text)
	if e.Tokens != nil {
		o.open("tokens")
		o.raw("input", strconv.FormatInt(e.Tokens.Input, 10))
		o.raw("output", strconv.FormatInt(e.Tokens.Output, 10))
		o.number("cached", float64(e.Tokens.Cached))
		o.number("cache_write", float64(e.Tokens.CacheWrite))
		o.close()
	}
	if e.Cost != nil {
		o.raw("cost_usd", strconv.FormatFloat(*e.Cost, 'f', -1, 64))
	}
	return append(o.out, "}\n"...)
}

func (o *object) start(r *Run, begun bool) {
	o.word("task_id", r.Task)
	o.word("parent_run_id", r.Parent)
	o.text("project", r.Project)
	o.flag("joins", r.Joined)
	o.flag("customer_facing", r.CustomerFacing)
	o.number("estimated_cost_usd", r.EstimatedCost)
	o.number("timeout_ms", float64(r.Timeout)/1e6)
	if len(r.Labels) > 0 {
		o.open("labels")
		for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
			o.text(name, r.Labels[name])
		}
		o.close()
	}
	o.list("gaps", r.Gaps)
	// A reader adds these counts up, so only the first start has them.
	if len(r.Unread) > 0 && !begun {
		o.open("unread")
		for _, u := range r.Unread {
			o.number(o.mask("unread", u.What), float64(u.Count))
		}
		o.close()
	}
}

func (o *object) call(t Type, c *Call) {
	if t == ModelCall {
		o.word("model", c.Name)
	} else {
		o.word("name", c.Name)
	}
	o.json("arguments", jsontree.Parse(c.Arguments))
	o.word("arguments_hash", c.ArgumentsHash)
	o.word("idempotency_key", c.IdempotencyKey)
	o.word("step", c.Step)
	o.word("continues", c.Continues)
	o.flag("asked", c.Asked)
	o.word("tool_effect", string(c.Effect))
	o.text("target", c.Target)
	o.text("command", c.Command)
	r := c.Result
	if r == nil {
		return
	}
	o.open("result")
	o.word("status", r.Status)
	o.text("error", r.Error)
	o.text("output", r.Output)
	o.number("http_status", float64(r.HTTPStatus))
	if r.ExitCode != nil {
		o.raw("exit_code", strconv.Itoa(*r.ExitCode))
	}
	o.word("effect", string(r.Effect))
	o.flag("found_in_ledger", r.FoundInLedger)
	o.flag("nested_failure", r.NestedFailure)
	for name, field := range jsontree.Parse(r.Fields).Fields() {
		o.json(name, field)
	}
	o.close()
}

func (o *object) detail(d *Detail) {
	o.word("after_event_id", d.After)
	o.word("error_class", string(d.Class))
	o.word("decision", string(d.Decision)+d.Response)
	o.text("reason", d.Reason)
	o.number("attempt", float64(d.Attempt))
	o.number("max_attempts", float64(d.MaxAttempts))
	if d.BudgetRemaining != nil {
		o.raw("budget_remaining", strconv.Itoa(*d.BudgetRemaining))
	}
	o.json("next_step", jsontree.Parse(d.NextStep))
	o.optional("passed", d.Passed)
	o.word("effect", string(d.Effect))
	o.word("step", d.Step)
	o.text("needs", d.Needs)
	o.json("record", jsontree.Parse(d.Record))
	o.time("seen_at", d.SeenAt)
	o.flag("renews", d.Renews)
	o.flag("rerun", d.Rerun)
	o.word("undoes", d.Undoes)
	o.flag("held", d.Held)
	o.list("sources", d.Sources)
	o.flag("customer_facing", d.CustomerFacing)
	o.word("status", string(d.Status))
	o.optional("task_success", d.TaskSuccess)
	o.flag("cut_off", d.CutOff)
}

// object writes JSON members, leaving out those that were not recorded.
type object struct {
	out  []byte
	mask Mask
}

func (o *object) raw(name, value string) {
	if o.out[len(o.out)-1] != '{' {
		o.out = append(o.out, ',')
	}
	o.out = append(append(jsontree.AppendQuoted(o.out, name), ':'), value...)
}

func (o *object) open(name string) { o.raw(name, "{") }
func (o *object) close()           { o.out = append(o.out, '}') }

func (o *object) word(name, value string) {
	if value != "" {
		o.raw(name, "")
		o.out = jsontree.AppendQuoted(o.out, value)
	}
}

func (o *object) text(name, value string) { o.word(name, o.mask(name, value)) }

func (o *object) json(name string, v jsontree.Value) {
	if v.Exists() {
		o.raw(name, "")
		o.out = v.AppendRewritten(o.out, name, o.mask)
	}
}

func (o *object) list(name string, items []string) {
	if len(items) == 0 {
		return
	}
	o.raw(name, "[")
	for _, item := range items {
		o.out = append(jsontree.AppendQuoted(o.out, o.mask(name, item)), ',')
	}
	o.out[len(o.out)-1] = ']'
}

func (o *object) number(name string, value float64) {
	if value != 0 {
		o.raw(name, strconv.FormatFloat(value, 'f', -1, 64))
	}
}

func (o *object) flag(name string, value bool) {
	if value {
		o.raw(name, "true")
	}
}

func (o *object) optional(name string, value *bool) {
	if value != nil {
		o.raw(name, strconv.FormatBool(*value))
	}
}

func (o *object) time(name string, t time.Time) {
	if !t.IsZero() {
		o.word(name, t.Format(time.RFC3339Nano))
	}
}
