package contract

import "github.com/setback-dev/setback/internal/base/yamlform"

// document is a contract file. Its tags are the format's one definition: the
// loader, the printer and the JSON Schema all follow them.
type document struct {
	Version version   `yaml:"version" doc:"The contract format. Only 1 exists."`
	Extends *pathWord `yaml:"extends" doc:"default, strict, none, or a path relative to this file. Left out, it is default."`

	Classes          map[className]familyWord `yaml:"classes" doc:"Error classes of your own, each with its family."`
	Tools            []toolEntry              `yaml:"tools" doc:"What tools do. The first match wins."`
	Classify         []classifyEntry          `yaml:"classify" doc:"Your own tests for failure, tried before the built-in ones."`
	ExpectedFailures []expectedEntry          `yaml:"expected_failures" doc:"Failures that answer the question asked, and open no episode."`

	RecoveryRules   []recoveryRule   `yaml:"recovery_rules" doc:"What may be decided after a class of failure."`
	FallbackRules   []fallbackRule   `yaml:"fallback_rules" doc:"Which tool may stand in for which, and on what terms."`
	FailClosedRules []failClosedRule `yaml:"fail_closed_rules" doc:"Steps that must pass before the run may answer or act."`

	Budget      budget                    `yaml:"budget" doc:"Limits on one step's recovery. The tightest applicable one holds."`
	Backoff     backoff                   `yaml:"backoff" doc:"How long live runs wait before an unchanged retry."`
	Breaker     breaker                   `yaml:"breaker" doc:"When live runs stop calling a dependency that is down."`
	Escalation  escalation                `yaml:"escalation" doc:"When a person must be told."`
	Require     require                   `yaml:"require" doc:"What an agent owes before it answers."`
	Eligibility eligibility               `yaml:"eligibility" doc:"Which episodes count towards the recovery rate."`
	Routes      []route                   `yaml:"routes" doc:"Who is notified of which failures in live runs."`
	Models      models                    `yaml:"models" doc:"The models of live runs."`
	Rules       map[ruleName]severityWord `yaml:"rules" doc:"A severity, or off, for each rule that you want to change."`

	// A file may also be a single recovery rule.
	recoveryRule
}

type toolEntry struct {
	yamlform.Place
	Match           string       `yaml:"match" doc:"A tool's name. * and ? are wildcards."`
	Command         string       `yaml:"command" doc:"A shell command, without wrappers. * and ? are wildcards."`
	Effect          effectWord   `yaml:"effect" doc:"What the tool does to the world."`
	ReadWhen        condition    `yaml:"read_when" doc:"CEL over args. Such a call is only a preview, and counts as a read."`
	Polls           bool         `yaml:"polls" doc:"The tool is called repeatedly until something finishes."`
	MaxAttempts     *int         `yaml:"max_attempts" doc:"The most tries at one step, the first included."`
	Timeout         Duration     `yaml:"timeout" doc:"In live runs, the longest that one attempt may take."`
	Backoff         backoff      `yaml:"backoff" doc:"How long live runs wait before an unchanged retry of this tool."`
	Identity        *Identity    `yaml:"identity" doc:"The arguments that make two calls the same action."`
	IgnoreArguments []string     `yaml:"ignore_arguments" doc:"Arguments whose change is no change."`
	Idempotency     *Idempotency `yaml:"idempotency" doc:"How the provider recognises a resend."`
	Verify          *Verify      `yaml:"verify" doc:"How to find out whether a lost write took effect."`
	ApprovalWhen    condition    `yaml:"approval_when" doc:"CEL over args. In live runs a person must approve such a call."`
	Cleanup         string       `yaml:"cleanup" doc:"What a person does to undo the effect."`
	Undo            *Undo        `yaml:"undo" doc:"The call that undoes the effect."`
}

// Undo is the call that takes a write back.
type Undo struct {
	Tool      string    `yaml:"tool,required" doc:"The tool that undoes it."`
	Arguments Arguments `yaml:"arguments" doc:"Its arguments, each CEL over the write's args and result."`
}

// Identity says when two calls are the same action.
type Identity struct {
	Arguments []string `yaml:"arguments,required" doc:"Equal values mean the same action."`
	Window    Duration `yaml:"window" doc:"For how long. Left out, for ever."`
}

// Idempotency says how a provider recognises a resend.
type Idempotency struct {
	Argument  string   `yaml:"argument" doc:"The argument that carries the key."`
	Retention Duration `yaml:"retention" doc:"For how long the provider keeps a key."`
}

// Verify says how to find out whether a write took effect.
type Verify struct {
	Tool            string    `yaml:"tool,required" doc:"The read that shows the state."`
	Arguments       Arguments `yaml:"arguments" doc:"Its arguments, each CEL over the write's args."`
	OccurredWhen    condition `yaml:"occurred_when" doc:"CEL over its result and the write's args."`
	NotOccurredWhen condition `yaml:"not_occurred_when" doc:"CEL over its result and the write's args."`
	SettleAfter     Duration  `yaml:"settle_after" doc:"The longest that a write can take to show. Without it, a check cannot rule out one that went unanswered."`
}

type classifyEntry struct {
	yamlform.Place
	Tool    string      `yaml:"tool" doc:"Only for these tools. * and ? are wildcards."`
	Command string      `yaml:"command" doc:"Only for these shell commands."`
	When    condition   `yaml:"when,required" doc:"CEL over result, args and tool."`
	Class   classWord   `yaml:"error_class,required" doc:"The class, or none for a success."`
	Effect  outcomeWord `yaml:"effect" doc:"What such a failure means for a write. not_occurred allows a resend."`
}

type expectedEntry struct {
	yamlform.Place
	Tool    string    `yaml:"tool" doc:"Only for these tools. * and ? are wildcards."`
	Command string    `yaml:"command" doc:"Only for these shell commands."`
	Classes classList `yaml:"error_class" doc:"Only for these classes or families."`
	When    condition `yaml:"when" doc:"Only if this CEL over result, args and tool holds."`
}

type decisionSets struct {
	Allowed   []decisionWord `yaml:"allowed_decisions" doc:"The only decisions allowed."`
	Forbidden []decisionWord `yaml:"forbidden_decisions" doc:"Decisions that are never allowed."`
}

type recoveryRule struct {
	yamlform.Place
	Classes classList `yaml:"error_class" doc:"The classes or families that the rule is for."`
	Tool    string    `yaml:"tool" doc:"Only for these tools. * and ? are wildcards."`
	decisionSets
	Constraints []constraint `yaml:"constraints" doc:"Further terms."`
	Severity    severityWord `yaml:"severity" doc:"The severity of a decision outside the set."`
}

type fallbackRule struct {
	yamlform.Place
	From          string       `yaml:"from,required" doc:"The primary tool. * and ? are wildcards."`
	To            string       `yaml:"to,required" doc:"The tool that stands in."`
	Arguments     Arguments    `yaml:"arguments" doc:"All of its arguments, each CEL over the primary's args. Left out, they are the primary's."`
	AllowedWhen   []occasion   `yaml:"allowed_when" doc:"Any of: a class, budget_exhausted, <name>_unavailable, or CEL."`
	AfterFailures *int         `yaml:"after_failures" doc:"The fallback is due after exactly this many failures."`
	Constraints   []constraint `yaml:"constraints" doc:"Terms on an answer that rests on the fallback."`
	Severity      severityWord `yaml:"severity" doc:"The severity of breaking the rule."`
}

type failClosedRule struct {
	yamlform.Place
	Steps     yamlform.OneOrMore `yaml:"required_step,required" doc:"The tool or step, or several of which any one will do. * and ? are wildcards."`
	Before    []string           `yaml:"before" doc:"The tools or steps that may be called only once it has passed."`
	Arguments Arguments          `yaml:"arguments" doc:"The arguments with which it must have passed, each CEL over the later call's args."`
	OnFailure decisionSets       `yaml:"on_failure" doc:"What may be decided while it has not passed."`
	Severity  severityWord       `yaml:"severity" doc:"The severity of breaking the rule."`
}

type budget struct {
	MaxRetries          *int       `yaml:"max_retries" doc:"Retries of any kind. The first try is not one."`
	MaxUnchangedRetries *int       `yaml:"max_unchanged_retries" doc:"Unchanged retries of a failure that waiting can cure."`
	MaxWriteResends     *int       `yaml:"max_write_resends" doc:"The same, for a write that is safe to resend."`
	MaxCostRatio        *float64   `yaml:"max_cost_ratio" doc:"Additional cost, over the run's estimate."`
	MaxTimeRatio        *float64   `yaml:"max_time_ratio" doc:"Additional time, over the run's timeout."`
	MaxCost             *float64   `yaml:"max_cost_usd" doc:"Additional cost."`
	MaxRunCost          *float64   `yaml:"max_run_cost_usd" doc:"The whole run's cost, past which nothing is retried."`
	MaxRunCalls         *callLimit `yaml:"max_run_calls" doc:"The whole run's tool calls, retries included."`
	MaxTokens           *int64     `yaml:"max_tokens" doc:"Additional tokens."`
	MaxTime             Duration   `yaml:"max_time" doc:"Additional time."`
	LiveMaxRetries      *int       `yaml:"live_max_retries" doc:"Where live runs stop if max_retries is not set. Not audited."`
	LiveMaxTime         Duration   `yaml:"live_max_time" doc:"Where live runs stop if no time limit applies. Not audited."`
	Cooldown            Duration   `yaml:"cooldown" doc:"In live runs, a step that stopped gets a new budget after this long."`
}

type backoff struct {
	Initial Duration `yaml:"initial" doc:"The first delay. It doubles with each retry, and up to half is taken off at random."`
	Max     Duration `yaml:"max" doc:"The longest delay, unless the dependency asks for a longer one."`
}

type breaker struct {
	Failures *int     `yaml:"failures" doc:"It opens after this many failures in a row. 0 turns it off."`
	Cooldown Duration `yaml:"cooldown" doc:"While it is open, one call is let through this often."`
}

type escalation struct {
	AfterFailures     *int     `yaml:"after_failures" doc:"After this many failures of one step."`
	AfterSameError    *int     `yaml:"after_same_error" doc:"After the same error this often, if waiting cannot cure it."`
	Within            Duration `yaml:"within" doc:"Within this time of the first failure, unless it recovers first."`
	UnlessProgressing *bool    `yaml:"unless_progressing" doc:"after_same_error spares edit-and-test cycles, and episodes that changed attempts recover."`
	ExpiresAfter      Duration `yaml:"expires_after" doc:"How long a request for approval or information, and a denial, stands."`
	RemindAfter       Duration `yaml:"remind_after" doc:"When an unanswered escalation is sent once more."`
}

type require struct {
	RetryAfter classList `yaml:"retry_after" doc:"Classes or families after which one failure is too early to give up."`
	Disclosure *bool     `yaml:"disclosure" doc:"An answer must mention an unresolved failure."`
}

type eligibility struct {
	Exclude classList          `yaml:"exclude" doc:"Classes or families to leave out, besides the inherited ones."`
	Include classList          `yaml:"include" doc:"Classes or families to count after all."`
	Tools   []eligibilityEntry `yaml:"tools" doc:"Tools to leave out, or to count, whatever the lists say. The first match wins."`
}

type eligibilityEntry struct {
	yamlform.Place
	Tool     string    `yaml:"tool" doc:"Only for these tools. * and ? are wildcards."`
	Command  string    `yaml:"command" doc:"Only for these shell commands."`
	Classes  classList `yaml:"error_class" doc:"Only for these classes or families."`
	Eligible *bool     `yaml:"eligible,required" doc:"Whether such an episode counts."`
}

type route struct {
	Classes classList `yaml:"error_class" doc:"Only for these classes or families."`
	Tool    string    `yaml:"tool" doc:"Only for these tools. * and ? are wildcards."`
	Notify  string    `yaml:"notify,required" doc:"The name of who is notified."`
}

// Schema returns the JSON Schema of a contract file.
func Schema() map[string]any {
	schema := yamlform.Schema(document{})
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "Setback recovery contract"
	return schema
}
