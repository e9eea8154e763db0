package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// maxDepth is the most steps that may be nested.
const maxDepth = 32

// Step is one call with all its attempts. One goroutine drives it; Late and Delivered may come from any.
type Step struct {
	run    *Run
	parent *Step
	spec   StepSpec
	depth  int

	phase phase
	// tool is where attempts go now, and profile what is known of it.
	tool    string
	profile *profile
	// attempts counts this process's, over all tools.
	attempts    int
	began, sent time.Time
	// span is that of the attempt that is out, or nil.
	span oteltrace.Span

	// A step that stays on the fast path never has one.
	*recovery
}

// recovery is the rest of a step's state.
type recovery struct {
	request
	// primary is what is known of the step's own tool, which names the action whichever tool does it.
	primary *profile
	// firstFingerprint is that of the arguments with which the step was begun.
	firstFingerprint string
	isPreview        bool
	// path names the step in the ledger, and label in the trace. Either may be "".
	path, label string
	// budget is shared with every step nested under the same root.
	budget *budget
	// failedAt is when this step's recovery began, or the zero time.
	failedAt time.Time
	// innerEffects lists those of nested steps.
	innerEffects []string
	innerWrites  innerWrites

	episode *episode.Episode
	latest  attempt
	// move has been declared and not yet sent, or is nil.
	move *move
	// callersRetry has been admitted and not yet sent, or is nil.
	callersRetry *callersRetry
	usedTools    []string
	declined     []failure.Decision
	degraded     []failure.Degradation
	// answer is what a person said to the step's question, and denial their no to it, or nil.
	answer string
	denial *failure.Error
	// question is the entry that the answer is to, if a model may have to be given it.
	question *store.Escalation
	// capped means that the run had spent too much for the step, and leftToModel that its failure was handed back.
	capped, leftToModel bool
	// unread is why the rest of the run is not known, or nil.
	unread error

	writing
	takeover takeover
	// check is the status check under way. isCheck marks such a step.
	check   *Step
	isCheck bool

	pending pending
	// final is the instruction with which the step ended.
	final Next
}

// pending is the I/O that a transition leaves to carryOut, so that its events are saved together.
type pending struct {
	span        oteltrace.Span
	evidence    *store.Evidence
	progress    *Progress
	escalations []*store.Escalation
}

// attempt is what came of the latest one.
type attempt struct {
	Outcome
	call    *call.Call
	finding contract.Finding
	// inner is the failure of a step inside this one, if that is what ended the attempt.
	inner *failure.Error
}

type stepKey struct{}

// Step prepares a step. If ctx comes from another step of the run, this one is nested in it.
func (r *Run) Step(ctx context.Context, spec StepSpec) *Step {
	s := &Step{run: r, spec: spec, tool: spec.Tool, profile: r.guard.profile(spec.Tool, spec.Model)}
	if parent, _ := ctx.Value(stepKey{}).(*Step); parent != nil && parent.run == r {
		s.parent, s.depth = parent, parent.depth+1
	}
	return s
}

// Context returns a context in which further steps are nested in this one.
func (s *Step) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, stepKey{}, s)
}

// RunOf returns the run of the step that a context comes from, or nil.
func RunOf(ctx context.Context) *Run {
	if s, _ := ctx.Value(stepKey{}).(*Step); s != nil {
		return s.run
	}
	return nil
}

func (s *Step) now() time.Time { return s.run.guard.clock.Now() }

func (s *Step) contract() *contract.Contract { return s.run.guard.contract }

// allAttempts counts those that other processes made too.
func (s *Step) allAttempts() int { return s.spec.Earlier + s.attempts }

func (s *Step) onFallback() bool { return s.tool != s.spec.Tool }

func (s *Step) hasOpenEpisode() bool { return s.episode != nil && s.episode.Open() }

// name is the step's path, if its caller gave it an id.
func (s *Step) name() string {
	if s.spec.ID == "" {
		return ""
	}
	return s.path
}

// effect is the contract's word on the tool, or else the caller's. It is "" if nobody described it.
func (s *Step) effect() trace.ToolEffect {
	switch {
	case s.spec.Hosted:
		return trace.Write
	case s.onFallback():
		primary := cmp.Or(s.run.guard.profile(s.spec.Tool, s.spec.Model).tool.Effect, s.spec.Effect)
		return contract.StandInEffect(primary, s.profile.tool.Effect)
	}
	return cmp.Or(s.profile.tool.Effect, s.spec.Effect)
}

func (s *Step) dependency() string {
	if s.spec.Dependency != nil {
		return s.spec.Dependency(s.tool)
	}
	return s.tool
}

// expand gives a step, and those above it, the state that recovery needs.
func (s *Step) expand() {
	if s.recovery != nil {
		return
	}
	s.recovery = &recovery{budget: &budget{}, final: Next{Action: Done, Tool: s.tool, Attempt: s.attempts}}
	flaw := s.spec.encodeInput()
	s.arguments = s.spec.Arguments
	s.use(s.tool)
	s.notePreview()
	s.primary = s.profile
	s.request = readRequest(s.spec.Arguments, s.spec.Hash, &s.profile.tool)
	s.Flaw = cmp.Or(flaw, s.Flaw)
	s.firstFingerprint = s.Fingerprint

	s.path = pathEscaper.Replace(s.spec.ID)
	if s.spec.ID == "" {
		s.path = s.tool + "#" + s.Fingerprint[:min(len(s.Fingerprint), 12)]
	}
	if s.parent != nil {
		s.parent.expand()
		s.path = s.parent.path + "/" + s.path
		s.budget = s.parent.budget
		s.replays = s.takeEarlierWrite()
	}
	switch {
	// What a model asks for next may be its retry, whatever id it gives the call.
	case s.spec.ByModel:
	// Equal requests to a model are no repeats of one another, unless the first has failed.
	case s.spec.ID == "" && s.spec.Model:
		s.label = cmp.Or(s.takeUpOutage(), s.path+"#"+s.run.nextID())
	default:
		s.label = s.path
	}
}

// notePreview makes a read of a write whose arguments only ask what it would do.
func (s *Step) notePreview() {
	if tool := &s.profile.tool; tool.MayPreview() && tool.Previews(s.tool, jsontree.Parse(s.arguments)) {
		s.profile, s.isPreview = &profile{tool: tool.AsPreview()}, true
		// Other arguments could make it the write itself.
		s.spec.Changes = nil
	}
}

var pathEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

func (spec *StepSpec) encodeInput() error {
	if spec.Arguments != "" || spec.Input == nil {
		return nil
	}
	encoded, err := json.Marshal(spec.Input)
	if err != nil {
		return fmt.Errorf("the arguments cannot be written as JSON: %w", err)
	}
	spec.Arguments = string(encoded)
	return nil
}

// use turns the step to a tool.
func (s *Step) use(tool string) {
	if tool != s.tool {
		s.tool, s.profile = tool, s.run.guard.profile(tool, s.spec.Model)
	}
	if !slices.Contains(s.usedTools, tool) {
		s.usedTools = append(s.usedTools, tool)
	}
	if s.spec.Model || !s.contract().NamesCommands() {
		return
	}
	probe := s.probe()
	if probe.Command == nil || !probe.Tool.Described {
		return
	}
	// One harmless command on a line does not make the others so.
	if probe.Tool.Effect.Accumulates() || probe.Tool.MayNeedApproval() || len(probe.Command.Segments) == 1 {
		s.profile = &profile{tool: probe.Tool, sharesAction: s.profile.sharesAction, inOrder: s.profile.inOrder}
	}
}
