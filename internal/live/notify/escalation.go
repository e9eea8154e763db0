package notify

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// Escalation is an escalation as people get it: the same JSON in a webhook, the API and the inbox command.
type Escalation struct {
	ID     string        `json:"id"`
	Kind   store.Kind    `json:"kind"`
	State  store.State   `json:"state"`
	Run    string        `json:"run_id"`
	Step   string        `json:"step,omitempty"`
	Tool   string        `json:"tool"`
	Class  failure.Class `json:"error_class,omitempty"`
	Routes []string      `json:"routes"`
	store.Brief
	// Choices is empty unless it is open.
	Choices []store.Choice `json:"choices"`
	// Offered is what it takes, or took while it was open.
	Offered  []store.Choice `json:"-"`
	Decision *Decision      `json:"decision,omitempty"`
	URL      string         `json:"url,omitempty"`

	FailedAt time.Time `json:"failed_at,omitzero"`
	Created  time.Time `json:"created_at"`
	Notified time.Time `json:"notified_at,omitzero"`
	Seen     time.Time `json:"seen_at,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Decision is who chose what.
type Decision struct {
	Choice store.Choice `json:"choice"`
	By     string       `json:"by"`
	Text   string       `json:"text,omitempty"`
	At     time.Time    `json:"at"`
}

// Describe returns the public form of e. With a publicURL, it links to its page.
func Describe(e *store.Escalation, publicURL string) Escalation {
	out := Escalation{
		ID: e.ID, Kind: e.Kind, State: e.State, Run: e.Run, Step: e.Step, Tool: e.Tool, Class: e.Class,
		Routes: append([]string{}, e.Routes...), Brief: e.Brief, Choices: []store.Choice{},
		FailedAt: e.FailedAt.UTC(), Created: e.Created.UTC(), Seen: e.Seen.UTC(), Deadline: e.Deadline.UTC(),
	}
	out.Offered = e.Choices()
	if e.State == store.Open {
		out.Choices = out.Offered
	}
	if d := e.Decision; d.Choice != "" {
		out.Decision = &Decision{d.Choice, d.By, d.Text, e.DecidedAt.UTC()}
	}
	if publicURL != "" {
		out.URL = publicURL + "/#/inbox/" + e.ID
	}
	return out
}

// Began is where time to person starts.
func (e *Escalation) Began() time.Time {
	if e.FailedAt.IsZero() {
		return e.Created
	}
	return e.FailedAt
}
