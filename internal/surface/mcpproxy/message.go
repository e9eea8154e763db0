package mcpproxy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-faster/jx"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// The methods that the proxy has to recognise.
const (
	methodCall         = "tools/call"
	methodList         = "tools/list"
	methodInitialize   = "initialize"
	methodDiscover     = "server/discover"
	methodListen       = "subscriptions/listen"
	methodInitialized  = "notifications/initialized"
	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
	methodToolsChanged = "notifications/tools/list_changed"
)

const (
	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaSubscription = "io.modelcontextprotocol/subscriptionId"
	// firstModern is the first revision without a handshake. Revisions are dates, so they compare as text.
	firstModern = "2026-07-28"
)

// JSON-RPC error codes. The proxy's own lie outside the reserved range.
const (
	codeParse             = -32700
	codeInvalidRequest    = -32600
	codeNoMethod          = -32601
	codeInvalidParams     = -32602
	codeHeaderMismatch    = -32020
	codeMissingCapability = -32021
	codeBadVersion        = -32022
	codeVisitURL          = -32042

	codeNoReply  = -31000
	codeOverload = -31001
	codeStopped  = -31002
)

// message is one JSON-RPC message, or a batch of them. It is never changed: an edit makes another.
type message struct {
	// text is the message as it came, on one line.
	text string
	root jsontree.Value
	// id is JSON, or "" if it is missing or null.
	id     string
	method string
	params jsontree.Value
	// arrival places a client's message among the answers that have receipts.
	arrival uint64
	// bulk stands in for text and root in a message that is passed on uninspected.
	bulk *bulk
}

// invalid is why some text is not a message that can be relayed.
type invalid struct {
	code   int
	reason string
	// id is that of the request or reply that the text seems to be, or "".
	id                 string
	isRequest, isReply bool
	// tooDeep means that it may be valid, but is past the parser's limits.
	tooDeep bool
}

func (e *invalid) Error() string { return e.reason }

// parse reads a message as leniently as its receiver might.
func parse(text string) (*message, error) {
	text = strings.TrimSpace(text)
	if strings.IndexByte(text, '\n') >= 0 || strings.IndexByte(text, '\r') >= 0 {
		if !jx.Valid(bytesOf(text)) {
			return nil, unreadable(text)
		}
		text = lineBreaks.Replace(text)
	}
	m := read(text)
	switch {
	case !m.root.Exists():
		return nil, unreadable(text)
	case m.isBatch() && !m.root.IsEmpty(), m.method != "":
	case m.root.Get("method").Exists(), !m.result().Exists() && !m.fault().Exists():
		return nil, &invalid{code: codeInvalidRequest, reason: "not a JSON-RPC request, notification or reply", id: m.id, isRequest: m.root.Has("method")}
	}
	return m, nil
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// read indexes text that is known to be a message.
func read(text string) *message {
	m := &message{text: text, root: jsontree.Parse(text)}
	if id := m.root.Get("id"); id.IsSet() {
		m.id = raw(id)
	}
	m.method, m.params = m.root.Get("method").Str(), m.root.Get("params")
	return m
}

func unreadable(text string) *invalid {
	var parser jsontree.Parser
	var limit *jsontree.LimitError
	problem := skim(text).problem(codeParse, "invalid JSON")
	if _, err := parser.Whole(bytesOf(text), 1); errors.As(err, &limit) {
		problem.code, problem.reason = codeInvalidRequest, "the message is "+err.Error()
		problem.tooDeep = true
	} else if err != nil {
		problem.reason = err.Error()
	}
	return problem
}

// vet refuses a client's message that the server might read differently from the proxy,
// which would let one call pass for another.
func (m *message) vet() error {
	refuse := func(code int, format string, args ...any) error {
		return &invalid{code: code, reason: fmt.Sprintf(format, args...), id: m.id, isRequest: m.method != ""}
	}
	if m.isBatch() {
		return refuse(codeInvalidRequest, "a batch cannot hold a batch")
	}
	if kind := m.root.Get("id").Kind(); kind == jsontree.Bool || kind >= jsontree.Array {
		return &invalid{code: codeInvalidRequest, reason: "an id must be a string or a number"}
	}
	if name := ambiguous(m.root, "id", "method", "params"); name != "" {
		return refuse(codeInvalidRequest, "the member %q is repeated, or is in the wrong letter case", name)
	}
	if !jx.Valid(bytesOf(m.text)) {
		return refuse(codeParse, "invalid JSON: a bad escape, a control character in a string, or a number such as NaN")
	}
	if m.method != methodCall {
		return nil
	}
	arguments := m.params.Get("arguments")
	switch {
	case m.id == "":
		return refuse(codeInvalidRequest, "tools/call needs an id")
	case m.params.Get("name").Str() == "":
		return refuse(codeInvalidParams, "tools/call needs params.name, a string")
	case arguments.IsSet() && arguments.Kind() != jsontree.Object:
		return refuse(codeInvalidParams, "params.arguments must be an object")
	}
	if name := ambiguous(m.params, "name", "arguments"); name != "" {
		return refuse(codeInvalidParams, "the parameter %q is repeated, or is in the wrong letter case", name)
	}
	if name, found := repeatedWithin(arguments); found {
		return refuse(codeInvalidParams, "the argument %q is given twice", name)
	}
	return nil
}

// ambiguous returns a member that a decoder could take for one of the names, though it is not the first so spelt.
func ambiguous(object jsontree.Value, names ...string) string {
	var seen uint
	for member := range object.Fields() {
		for i, name := range names {
			if strings.EqualFold(member, name) {
				if member != name || seen&(1<<i) != 0 {
					return member
				}
				seen |= 1 << i
			}
		}
	}
	return ""
}

func repeatedWithin(v jsontree.Value) (string, bool) {
	switch v.Kind() {
	case jsontree.Array:
		for item := range v.Items() {
			if name, found := repeatedWithin(item); found {
				return name, true
			}
		}
	case jsontree.Object:
		seen := map[string]bool{}
		for name, field := range v.Fields() {
			if seen[name] {
				return name, true
			}
			seen[name] = true
			if name, found := repeatedWithin(field); found {
				return name, true
			}
		}
	default:
	}
	return "", false
}

func (m *message) isBatch() bool   { return m.root.Kind() == jsontree.Array }
func (m *message) isRequest() bool { return m.method != "" && m.id != "" }
func (m *message) isReply() bool   { return m.method == "" && !m.isBatch() }

func (m *message) result() jsontree.Value { return m.root.Get("result") }
func (m *message) fault() jsontree.Value  { return m.root.Get("error") }

// code is that of an error reply, or 0.
func (m *message) code() int { return int(m.fault().Get("code").Count()) }

// version is the revision that a modern request declares, or "".
func (m *message) version() string { return m.params.Get("_meta", metaVersion).Str() }
func (m *message) isModern() bool  { return m.version() >= firstModern }

// progressToken is JSON, or "".
func (m *message) progressToken() string {
	if token := m.params.Get("_meta", "progressToken"); token.IsSet() {
		return raw(token)
	}
	return ""
}

// parts returns the members of a batch, or else the message itself.
func (m *message) parts() (parts []*message, problems []error) {
	if !m.isBatch() {
		return []*message{m}, nil
	}
	for item := range m.root.Items() {
		if part, err := parse(raw(item)); err != nil {
			problems = append(problems, err)
		} else {
			part.arrival = m.arrival
			parts = append(parts, part)
		}
	}
	return parts, problems
}

// sameID gives one key for the ways in which a peer may write an id or a token again.
func sameID(id string) string {
	if strings.HasPrefix(id, `"`) {
		if strings.IndexByte(id, '\\') >= 0 {
			return `"` + jsontree.Parse(id).Str() + `"`
		}
	} else if strings.ContainsAny(id, ".eE") {
		if number, err := strconv.ParseFloat(id, 64); err == nil {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	return id
}

// raw returns the source of a value that was parsed from a string.
func raw(v jsontree.Value) string {
	source := v.Raw()
	return unsafe.String(unsafe.SliceData(source), len(source))
}

// bytesOf is for callees that only read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
