package stepapi

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"
)

// cursor is all that a replica needs in order to take a step up. It is not signed: it holds nothing
// that its client could not say in a request, and the ledger fences what is claimed with it.
type cursor struct {
	Run runSpec `json:"r"`
	// Path has the step's parents, outermost first, and then the step.
	Path []position `json:"p"`
}

type position struct {
	// ID is that of the request that opened the step.
	ID   string   `json:"i"`
	Call callSpec `json:"c"`
	// Turn counts the step's replies. Mark tells apart those that two replicas gave in one turn.
	Turn   int    `json:"n,omitempty"`
	Mark   string `json:"m,omitempty"`
	Action string `json:"a,omitempty"`
	Ticket string `json:"t,omitempty"`
	// Writes means that the step has been granted a write.
	Writes bool `json:"w,omitempty"`
	// Sent is when an attempt that is only observed went out.
	Sent time.Time `json:"s,omitzero"`
}

func (c *cursor) last() *position { return &c.Path[len(c.Path)-1] }

func (c *cursor) String() string { return base64.RawURLEncoding.EncodeToString(encode(c)) }

func (c *cursor) check() error {
	if err := c.Run.check(); err != nil {
		return err
	}
	size := 0
	for i := range c.Path {
		if size += len(c.Path[i].Call.Arguments); size > maxArguments {
			return refuse(http.StatusRequestEntityTooLarge, "too_large", "call.arguments, with those of the step's parents, is over the limit of %d MiB", maxArguments>>20)
		}
		if err := checkName("request_id", c.Path[i].ID); err != nil {
			return err
		}
		if err := c.Path[i].Call.check(); err != nil {
			return err
		}
	}
	return nil
}

func readCursor(text string) (*cursor, error) {
	if text == "" {
		return nil, invalid("cursor is missing")
	}
	// The engine refuses a step long before this depth.
	const deepest = 64
	var c cursor
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, &c) != nil || len(c.Path) == 0 || len(c.Path) > deepest || c.last().Turn < 1 || c.check() != nil {
		return nil, errBadCursor
	}
	return &c, nil
}
