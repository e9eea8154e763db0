package steps

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
)

// Cursor is all that a service needs in order to take a step up: the run, and the call and the engine's ticket of
// the step and of each of its parents. It is not signed: it holds nothing that its client could not say in a request,
// and the ledger fences what is claimed with it. It comes from ParseCursor.
type Cursor struct{ at cursor }

// cursor is the stored form: its JSON and then the arguments of each step, in base64 and joined by dots.
// Arguments may be large, and so need no second encoding. Those of a release's cursors are in the JSON.
type cursor struct {
	Run Run `json:"r"`
	// Path has the step's parents, outermost first, and then the step.
	Path []position `json:"p"`
}

type position struct {
	// ID is that of the request that opened the step.
	ID   string `json:"i"`
	Call Call   `json:"c"`
	// Turn counts the step's instructions. Mark tells apart those that two services gave in one turn.
	Turn   int    `json:"n,omitempty"`
	Mark   string `json:"m,omitempty"`
	Action Action `json:"a,omitempty"`
	Ticket string `json:"t,omitempty"`
	// Writes means that the step has been granted a write.
	Writes bool `json:"w,omitempty"`
	// Open means that the client adds the step's arguments to each cursor, and so is not sent them.
	Open bool `json:"o,omitempty"`
	// Sent is when an attempt that is only observed went out.
	Sent time.Time `json:"s,omitzero"`
}

// ParseCursor reads the cursor of an instruction.
func ParseCursor(text string) (*Cursor, error) {
	if text == "" {
		return nil, refuse(Invalid, "cursor is missing")
	}
	var c cursor
	if !c.read(text) || !c.wellFormed() {
		return nil, engine.ErrBadTicket
	}
	return &Cursor{c}, nil
}

func (c *cursor) read(text string) bool {
	head, arguments, hasArguments := strings.Cut(text, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(head)
	if err != nil || json.Unmarshal(decoded, c) != nil {
		return false
	}
	for i := 0; hasArguments && err == nil && i < len(c.Path); i++ {
		var own string
		own, arguments, _ = strings.Cut(arguments, ".")
		decoded, err = base64.RawURLEncoding.DecodeString(own)
		c.Path[i].Call.Arguments = JSON(decoded)
	}
	// Without them, the step would pass for another.
	lacksArguments := slices.ContainsFunc(c.Path, func(at position) bool { return at.Open && at.Call.Arguments == "" })
	return err == nil && !lacksArguments
}

// after returns a copy to move on, if the cursor came with one of the actions.
func (c *Cursor) after(actions ...Action) (*cursor, error) {
	if action := c.at.last().Action; !slices.Contains(actions, action) {
		return nil, refuse(OutOfTurn, "the cursor came with the action %q, and this request follows only %q", action, actions)
	}
	return &cursor{c.at.Run, slices.Clone(c.at.Path)}, nil
}

// asParentIn returns a copy, if further steps of the run can be nested in the cursor's.
func (c *Cursor) asParentIn(run *Run) (*cursor, error) {
	parent, err := c.after(Send, Check)
	if err == nil && parent.Run.ID != run.ID {
		return nil, refuse(Invalid, "parent is a step of another run")
	}
	return parent, err
}

func (c *cursor) last() *position { return &c.Path[len(c.Path)-1] }

func (c *cursor) String() string {
	head := cursor{c.Run, slices.Clone(c.Path)}
	for i := range head.Path {
		head.Path[i].Call.Arguments = ""
	}
	text := base64.RawURLEncoding.AppendEncode(nil, Encode(head))
	for i := range c.Path {
		text = append(text, '.')
		if at := &c.Path[i]; at != c.last() || !at.Open {
			text = base64.RawURLEncoding.AppendEncode(text, []byte(at.Call.Arguments))
		}
	}
	return string(text)
}

// wellFormed reports whether an instruction could have carried the cursor.
func (c *cursor) wellFormed() bool {
	// The engine refuses a step long before this depth.
	const deepest = 64
	if len(c.Path) == 0 || len(c.Path) > deepest {
		return false
	}
	return c.last().Turn > 0 && c.check() == nil
}

func (c *cursor) check() error {
	if err := c.Run.check(); err != nil {
		return err
	}
	size := 0
	for i := range c.Path {
		at := &c.Path[i]
		size += len(at.Call.Arguments)
		if size > MaxArguments {
			return refuse(TooLarge, "call.arguments, with those of the step's parents, is over the limit of %d MiB", MaxArguments>>20)
		}
		if err := CheckName("request_id", at.ID); err != nil {
			return err
		}
		if err := at.Call.check(); err != nil {
			return err
		}
	}
	return nil
}

// Encode returns a line of JSON in which raw JSON is spelt as it was, but for white space. Whatever is raw must be valid.
func Encode(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return out.Bytes()
}
