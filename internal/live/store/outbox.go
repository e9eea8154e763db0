package store

import (
	"context"
	"time"
)

// Outbox turns what happens to escalations into messages, and keeps each until it has been delivered.
type Outbox interface {
	// Announce queues the letters that write gives for each piece of news, and counts the news.
	// Each piece is announced once, whichever process asks. With a remindAfter of 0 there are no reminders.
	Announce(ctx context.Context, remindAfter time.Duration, write func(News, *Escalation) []Letter) (int, error)
	// NextMessage takes a destination's longest-due message for the lease, or returns ErrNotFound.
	// No letter joins a message that has been taken.
	NextMessage(ctx context.Context, destination string, lease time.Duration) (Message, error)
	// MessageSent finishes a message. Escalations that it opened count as notified.
	MessageSent(ctx context.Context, id string) error
	// MessageFailed makes a message due again after the delay or, if that is negative, abandons it.
	MessageFailed(ctx context.Context, id string, delay time.Duration) error
	// Notified returns when each of the escalations first reached a destination, for those that have.
	Notified(ctx context.Context, escalations []string) (map[string]time.Time, error)
}

// News is something that has happened to an escalation.
type News string

// The news.
const (
	NewsOpened   News = "opened"
	NewsReminder News = "reminder"
	NewsExpired  News = "expired"
	// NewsResolved follows NewsOpened once a person has decided, or the matter has become moot.
	NewsResolved News = "resolved"
)

// Letter is one piece of news for one destination.
type Letter struct {
	Destination, Text string
	// Letters with the same Destination, news and Group share a message, up to Most of them. With "" it goes alone.
	Group string
	Most  int
	// Gather is how long a group's message waits for company, and Spacing the least time since the one before.
	Gather, Spacing time.Duration
}

// Message is one or more letters, which are the same on every attempt.
type Message struct {
	ID      string
	News    News
	Letters []string
	// Attempts counts this one.
	Attempts int
	Created  time.Time
	Age      time.Duration
}

// Backlog counts what waits in a ledger.
type Backlog struct {
	// Escalations are open, and Unseen are those of them that nobody has looked at or decided.
	Escalations, Unseen int
	// Messages have not been delivered, and Traces are due for their audit.
	Messages, Traces int
}
