package contract

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Name says which calls are the same action as one call. Ledgers hold its hashes.
type Name struct {
	// Exact hashes all the arguments but the key. Fingerprint is their hash in the view Equal.
	Exact, Fingerprint string
	Equal              View
	// Identity is their hash in the view Identifying, or "" for a tool without an identity.
	// Vaguer has the identities of the calls that agree with this one, but leave out more.
	Identity    string
	Identifying View
	Vaguer      []string
	// Renamed is the arguments that were hashed, if they are a fallback's under its primary's names, and otherwise "".
	Renamed string
	// Key is the caller's own idempotency key, from the argument that the contract names.
	Key string
	// Flaw says why the call cannot be told apart from others, which bars a write.
	Flaw error
}

// Name names a call, a fallback's as its primary would have made it. A hash, if there is one, stands for arguments that are not given.
func (t *Tool) Name(arguments, hash string) Name {
	if hash != "" {
		return Name{Exact: hash, Fingerprint: hash}
	}
	var n Name
	v := jsontree.Parse(arguments)
	if t.Idempotency != nil && t.Idempotency.Argument != "" {
		n.Equal.Without = []string{t.Idempotency.Argument}
		n.Key = v.Get(t.Idempotency.Argument).Text()
	}
	if m := t.mapping; m != nil {
		v = m.rule.back(v)
		n.Renamed = v.JSON()
		if m.key != "" {
			n.Equal.Without = sortedSet(append(n.Equal.Without, m.key))
		}
	}
	if v.Exists() {
		canonical, repeated := jsontree.AppendCanonical(make([]byte, 0, len(arguments)), v, n.Equal.Without...)
		n.Exact = Digest(canonical)
		if repeated != "" {
			n.Flaw = fmt.Errorf("the arguments name %q twice", repeated)
		}
	} else {
		n.Exact = Digest([]byte(arguments))
		if arguments != "" {
			n.Flaw = errors.New("the arguments are not JSON")
		}
	}
	n.Fingerprint = n.Exact
	if len(t.Ignore) > 0 && v.Exists() {
		n.Equal.Without = sortedSet(slices.Concat(n.Equal.Without, t.Ignore))
		n.Fingerprint = n.Equal.Hash(v)
	}
	if t.Identity != nil && n.Flaw == nil {
		t.identify(&n, v)
	}
	return n
}

// identify goes by the identifying arguments that the call has. The server fills in the others, so they could be anything.
func (t *Tool) identify(n *Name, arguments jsontree.Value) {
	given := slices.DeleteFunc(sortedSet(slices.Clone(t.Identity.Arguments)), func(name string) bool { return !argument(arguments, name).IsSet() })
	if len(given) == 0 {
		if !t.inheritsIdentity {
			n.Flaw = fmt.Errorf("the arguments have none of %s, by which the contract identifies the action", strings.Join(t.Identity.Arguments, ", "))
		}
		return
	}
	n.Identifying = View{Only: given}
	n.Identity = n.Identifying.Hash(arguments)
	for _, omitted := range omissions(given) {
		n.Vaguer = append(n.Vaguer, n.Identifying.hashIdentity(arguments, omitted))
	}
}

// omissions lists the ways to leave out up to three of the names, and never all.
func omissions(names []string) [][]string {
	most := min(3, len(names)-1)
	sets := [][]string{nil}
	for _, name := range names {
		for _, set := range sets {
			if len(set) < most {
				sets = append(sets, append(slices.Clip(set), name))
			}
		}
	}
	return sets[1:]
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func argument(arguments jsontree.Value, path string) jsontree.Value {
	return arguments.Get(strings.Split(path, ".")...)
}

// View is the part of a call's arguments that is compared. Ledgers store it as this JSON, in order to
// compare the arguments of old writes in the way that today's contract asks.
type View struct {
	// Only lists identifying arguments. If there are none, all count but those in Without.
	Only    []string `json:"only,omitempty"`
	Without []string `json:"without,omitempty"`
}

// Is reports whether two views are the same.
func (view View) Is(other View) bool {
	return slices.Equal(view.Only, other.Only) && slices.Equal(view.Without, other.Without)
}

// Hash is equal for arguments that are equal in the view.
func (view View) Hash(arguments jsontree.Value) string {
	if len(view.Only) > 0 {
		return view.hashIdentity(arguments, nil)
	}
	canonical, _ := jsontree.AppendCanonical(nil, arguments, view.Without...)
	return Digest(canonical)
}

func (view View) hashIdentity(arguments jsontree.Value, omitted []string) string {
	var text []byte
	for _, name := range view.Only {
		value := argument(arguments, name)
		if slices.Contains(omitted, name) {
			value = jsontree.Value{}
		}
		text = append(appendIdentifying(jsontree.AppendQuoted(text, name), value), 0)
	}
	return Digest(text)
}

func appendIdentifying(text []byte, value jsontree.Value) []byte {
	// To most services, order 7 and order "7" are one order.
	if isPlainInteger(value.Str()) {
		value = jsontree.Parse(value.Str())
	}
	text, _ = jsontree.AppendCanonical(text, value)
	return text
}

// isPlainInteger reports whether a text is the one way in which an integer is written.
func isPlainInteger(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return text == "0" || (digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == "")
}

// Digest is the hash in names, and in the topics of escalations.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
