package classify

import (
	"sync"

	"github.com/setback-dev/setback/internal/base/words"
)

// Guesses at what a failed write did. They inform a report, and never license a resend.

// SoundsUnsent reports whether an error says that the request reached no server.
func SoundsUnsent(message string) bool {
	var space [32]string
	return unsent().First(words.AppendSplit(space[:0], message)) != ""
}

var unsent = sync.OnceValue(func() *words.Table {
	return words.NewTable(`[unsent]
		connection refused, econnrefused, could not resolve host, enotfound, no such host, name or service not known
		circuit open, not sent, nothing was sent, sibling tool call`)
})

// SoundsDropped reports whether an error says that the connection broke before a reply came.
func SoundsDropped(message string) bool {
	var space [32]string
	return dropped().First(words.AppendSplit(space[:0], message)) != ""
}

var dropped = sync.OnceValue(func() *words.Table {
	return words.NewTable(`[dropped]
		connection closed, connection reset, connection aborted, connection lost, lost connection, transport closed, econnreset
		empty reply, socket hang up, remote disconnected, other side closed, bad gateway, error 502, error 504`)
})

// SoundsDone reports whether an error tells of something done before it tells of trouble, as "sent, but the receipt failed" does.
func SoundsDone(text string) bool {
	const opening = 400
	done := false
	for _, clause := range Clauses(text[:min(len(text), opening)]) {
		if _, class := lookUp(clause.Text); class != "" || clause.Is(Trouble) {
			return done
		}
		done = done || (len(clause.Past()) > 0 && !clause.Is(Conditional|Request))
	}
	return false
}
