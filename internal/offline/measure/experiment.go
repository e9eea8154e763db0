package measure

// Experiment is a simulated comparison of escalation policies.
type Experiment struct {
	Trials int   `json:"trials"`
	Seed   int64 `json:"seed"`
	// Assumptions say, in sentences, what is simulated and on what terms.
	Assumptions []string    `json:"assumptions"`
	Conditions  []Condition `json:"conditions"`
}

// The policies, and the failures that they meet.
const (
	AtOnce       = "escalate_at_once"
	Bounded      = "bounded_retry"
	UntilTimeout = "retry_until_timeout"

	Persistent = "persistent"
	Transient  = "transient"
)

// Condition is one setting of the experiment's factors, and what came of its trials.
type Condition struct {
	Failure string `json:"failure"`
	Policy  string `json:"policy"`
	// Cap is the most retries of the bounded policy, and otherwise 0.
	Cap int `json:"cap"`
	// ToldApart means that the contract tells transient failures from persistent ones.
	ToldApart bool `json:"told_apart"`
	Visible   bool `json:"visible"`

	// NeededPerson is the share of trials that did not recover by themselves. The times and History are over those.
	NeededPerson float64 `json:"needed_person"`
	// The times run from the first failure.
	MedianSecondsToPerson Figure `json:"median_seconds_to_person"`
	P90SecondsToPerson    Figure `json:"p90_seconds_to_person"`
	// The rest are means. FailedRetries are useless calls if the failure is persistent.
	FailedRetries float64 `json:"failed_retries"`
	// SideEffects are those of the retries. Cleanup also counts the first attempt's, if a person is needed.
	SideEffects float64 `json:"side_effects"`
	History     Figure  `json:"history_events"`
	Cleanup     Figure  `json:"cleanup_items"`
}
