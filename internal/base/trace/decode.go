package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
)

// TypeOf returns the type of a native event, which may be in any letter case.
func TypeOf(v jsontree.Value) Type {
	name := v.Get("type")
	for _, t := range types {
		if name.Is(string(t)) {
			return t
		}
	}
	return Type(word(name))
}

// Append adds one native event to the run; an unknown type is skipped. It returns
// a complaint for each value that had to be left out because it could not be read.
func (r *Run) Append(v jsontree.Value) (complaints []string) {
	d := decoder{v: v}
	e := Event{Type: TypeOf(v), Line: v.Line()}
	if !e.Type.Known() {
		return nil
	}
	e.ID = v.Get("id").Text()
	e.Agent, e.Group = v.Get("agent").Text(), v.Get("group").Text()
	e.Text = Clip(v.Get("text").Text())
	e.Time, e.Duration = d.time("time"), Milliseconds(d.number("duration_ms"))
	if tokens := v.Get("tokens"); tokens.Kind() == jsontree.Object {
		count := func(path string) int64 { return int64(d.amount(path, tokens.Get(strings.TrimPrefix(path, "tokens.")))) }
		e.Tokens = &Tokens{count("tokens.input"), count("tokens.output"), count("tokens.cached"), count("tokens.cache_write")}
	}
	// A cost that cannot be read is unknown, not nothing.
	before := len(d.complaints)
	if cost := d.number("cost_usd"); len(d.complaints) == before && !v.Get("cost_usd").IsEmpty() {
		e.Cost = &cost
	}
	switch e.Type {
	case RunStart:
		d.start(r)
	case ToolCall, ModelCall:
		e.Call = d.call()
	case UserMessage, Message, Progress:
	default:
		e.Detail = d.detail(e.Type)
	}
	r.Events = append(r.Events, e)
	return d.complaints
}

type decoder struct {
	v          jsontree.Value
	complaints []string
}

func (d *decoder) complain(name string, v jsontree.Value, want string) {
	if !v.IsEmpty() {
		d.complaints = append(d.complaints, fmt.Sprintf("%s %.60s was left out: it is not %s", name, v.JSON(), want))
	}
}

func (d *decoder) start(r *Run) {
	v := d.v
	// A run that resumes keeps what its first start said.
	r.Task, r.Parent = cmp.Or(v.Get("task_id").Text(), r.Task), cmp.Or(v.Get("parent_run_id").Text(), r.Parent)
	r.Project = cmp.Or(r.Project, Clip(v.Get("project").Str()))
	r.Joined = isTrue(d.flag("joins")) || r.Joined
	r.CustomerFacing = isTrue(d.flag("customer_facing")) || r.CustomerFacing
	r.EstimatedCost = cmp.Or(d.number("estimated_cost_usd"), r.EstimatedCost)
	r.Timeout = cmp.Or(Milliseconds(d.number("timeout_ms")), r.Timeout)
	for name, label := range v.Get("labels").Fields() {
		r.Label(name, label.Text())
	}
	for gap := range v.Get("gaps").Items() {
		r.Gap(gap.Text())
	}
	for what, count := range v.Get("unread").Fields() {
		r.Unread = AddUnread(r.Unread, Unread{What: what, Count: int(min(max(count.Count(), 1), MaxEvents)), Line: v.Line()})
	}
}

// Label sets a label, unless its value is empty.
func (r *Run) Label(name, value string) {
	if value == "" {
		return
	}
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	r.Labels[name] = value
}

// Gap notes, once, something that the recording leaves out.
func (r *Run) Gap(reason string) {
	if !slices.Contains(r.Gaps, reason) {
		r.Gaps = append(r.Gaps, reason)
	}
}

func (d *decoder) call() *Call {
	v := d.v
	if !v.Any("name", "model").IsSet() {
		d.complain("tool", v.Any("tool", "tool_name", "function"), `under the key "name"`)
	}
	return &Call{
		Name:           v.Any("name", "model").Text(),
		Arguments:      Arguments(v.Get("arguments")),
		ArgumentsHash:  v.Get("arguments_hash").Text(),
		IdempotencyKey: v.Get("idempotency_key").Text(),
		Step:           v.Get("step").Text(),
		Continues:      v.Get("continues").Text(),
		Asked:          v.Get("asked").True(),
		Effect:         oneOf(d, "tool_effect", v, ToolEffects()...),
		Target:         v.Get("target").Text(),
		Command:        Clip(v.Get("command").Text()),
		Result:         d.result(v.Get("result")),
	}
}

// Arguments returns a call's arguments as compact JSON, decoding them if they are JSON in a string.
func Arguments(v jsontree.Value) string {
	if !v.IsSet() {
		return ""
	}
	return ClipJSON(v.Unwrap())
}

func (d *decoder) result(v jsontree.Value) *Result {
	if !v.IsSet() {
		return nil
	}
	v = v.Unwrap()
	if v.Kind() != jsontree.Object {
		return &Result{Output: ClipOutput(v.Text())}
	}
	r, own := &Result{}, []byte(nil)
	for name, field := range v.Fields() {
		switch name {
		case "status":
			if code, ok := field.Int(); ok {
				r.HTTPStatus = int(code)
			} else {
				r.Status = status(field)
			}
		case "error":
			if !field.False() {
				r.Error = Clip(field.Text())
			}
		case "output":
			r.Output = ClipOutput(field.Text())
		case "http_status", "exit_code":
			switch code, ok := field.Int(); {
			case !ok:
				d.complain(name, field, "a whole number")
			case name == "exit_code":
				r.ExitCode = new(int(code))
			default:
				r.HTTPStatus = int(code)
			}
		case "effect":
			r.Effect = d.effect(v)
		case "found_in_ledger":
			r.FoundInLedger = field.True()
		case "nested_failure":
			r.NestedFailure = field.True()
		default:
			own = append(append(jsontree.AppendQuoted(append(own, ','), name), ':'), ClipJSON(field)...)
		}
	}
	if own != nil {
		r.Fields = "{" + string(own[1:]) + "}"
	}
	return r
}

func status(v jsontree.Value) string {
	if v.Is(Success) {
		return Success
	}
	switch name, _ := failure.ParseClass(v.Text()); name {
	case "ok", "succeeded", "successful", "completed", "true":
		return Success
	case "failed", "failure", "fail", "false":
		return Error
	case "pending", "in_progress":
		return Running
	default:
		return string(name)
	}
}

func (d *decoder) effect(v jsontree.Value) failure.Effect {
	return oneOf(d, "effect", v, Effects()...)
}

func (d *decoder) detail(t Type) *Detail {
	v := d.v
	out := &Detail{After: v.Get("after_event_id").Text()}
	switch t {
	case RecoveryDecision:
		out.Class, _ = failure.ParseClass(v.Get("error_class").Text())
		out.Decision, _ = failure.ParseDecision(v.Get("decision").Text())
		out.Reason, out.NextStep = Clip(v.Get("reason").Text()), Arguments(v.Get("next_step"))
		out.Attempt, out.MaxAttempts = int(d.number("attempt")), int(d.number("max_attempts"))
		if left, ok := v.Get("budget_remaining").Int(); ok {
			out.BudgetRemaining = new(int(left))
		}
	case Verification:
		out.Passed, out.Effect = d.flag("passed"), d.effect(v)
	case Escalation:
		out.Step, out.Needs = v.Get("step").Text(), Clip(v.Get("needs").Text())
		out.Record, out.SeenAt = Arguments(v.Get("record")), d.time("seen_at")
	case HumanResponse:
		out.Response = oneOf(d, "decision", v, Approve, Deny, Answer)
	case Note:
		out.Renews, out.Rerun = isTrue(d.flag("renews")), isTrue(d.flag("rerun"))
		out.Status, out.CutOff = d.runStatus(), isTrue(d.flag("cut_off"))
		out.Passed, out.Step = d.flag("passed"), v.Get("step").Text()
		out.NextStep = Arguments(v.Get("next_step"))
		out.Undoes = v.Get("undoes").Text()
	case FinalAnswer:
		out.CustomerFacing, out.Held = isTrue(d.flag("customer_facing")), isTrue(d.flag("held"))
		if one := v.Get("sources").Str(); one != "" {
			out.Sources = []string{one}
		}
		for source := range v.Get("sources").Items() {
			out.Sources = append(out.Sources, Clip(source.Text()))
		}
	default:
		out.Status = d.runStatus()
		out.TaskSuccess, out.CutOff = d.flag("task_success"), isTrue(d.flag("cut_off"))
	}
	return out
}

func (d *decoder) runStatus() failure.Status {
	switch status(d.v.Get("status")) {
	case Success:
		return failure.StatusSucceeded
	case Error:
		return failure.StatusFailed
	}
	return oneOf(d, "status", d.v, failure.StatusSucceeded, failure.StatusPartial,
		failure.StatusWaiting, failure.StatusFailed, failure.StatusUnknown)
}

func (d *decoder) time(name string) (t time.Time) {
	t = ParseTime(d.v.Get(name))
	if t.IsZero() {
		d.complain(name, d.v.Get(name), "RFC 3339 or an epoch number")
	}
	return t
}

func (d *decoder) number(name string) float64 { return d.amount(name, d.v.Get(name)) }

func (d *decoder) amount(name string, v jsontree.Value) float64 {
	f, ok := v.Float()
	switch {
	case !ok:
		d.complain(name, v, "a number")
	case f < 0 || f > MaxCount:
		d.complain(name, v, "between 0 and 1e12")
		return 0
	}
	return f
}

func (d *decoder) flag(name string) *bool {
	v := d.v.Get(name)
	switch word(v) {
	case "true", "yes", "1":
		return new(true)
	case "false", "no", "0":
		return new(false)
	}
	d.complain(name, v, "true or false")
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func oneOf[T ~string](d *decoder, name string, in jsontree.Value, valid ...T) T {
	v := in.Get(name)
	if given := T(word(v)); given == "" || slices.Contains(valid, given) {
		return given
	}
	d.complain(name, v, fmt.Sprint("one of ", valid))
	return ""
}

func word(v jsontree.Value) string {
	if !v.IsSet() {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if r == '-' || r == ' ' {
			return '_'
		}
		return r
	}, strings.ToLower(strings.TrimSpace(v.Text())))
}
