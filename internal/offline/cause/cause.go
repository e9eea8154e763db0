// Package cause names the root cause of one failed call, so that the failures of any tool, run or agent can be grouped.
// It looks at no other call: a cause's id cannot change as more runs arrive.
package cause

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Kind is a sort of cause.
type Kind string

// The kinds. Those down to Unreachable are known by their wording, from wordings.txt.
const (
	MissingProgram  Kind = "missing_program"
	MissingModule   Kind = "missing_module"
	MissingVariable Kind = "missing_variable"
	MissingFile     Kind = "missing_file"
	UnknownOption   Kind = "unknown_option"
	UnknownCommand  Kind = "unknown_command"
	UnreadFile      Kind = "unread_file"
	StaleEdit       Kind = "stale_edit"
	FolderAsFile    Kind = "folder_as_file"
	UnquotedPattern Kind = "unquoted_pattern"
	Unreachable     Kind = "unreachable"

	UnknownTool Kind = "unknown_tool"
	ShellSyntax Kind = "shell_syntax"
	Login       Kind = "login"
	// Message is an error that says something particular, whichever tool gave it.
	Message Kind = "message"
	// General is a class of failure of one operation or service, whose errors say no more than that.
	General Kind = "general"
	// Decision is a wrong decision that no failure explains, such as a repeated write.
	Decision Kind = "decision"
)

// Cause is why a call failed. Its text is masked and plain.
type Cause struct {
	ID    string
	Kind  Kind
	Class failure.Class
	// Name is what is missing or refused, and Where the program, tool or service to which the cause is confined. Either may be "".
	Name, Where string
	// Gist is the error without what differs from one occurrence to the next.
	Gist string
}

const (
	idPrefix = "p-"
	idBytes  = 5
	// keyVersion goes up if a key takes on another meaning. Ids are stored in histories and in advice.
	keyVersion = "1"
	nameLength = 80
)

// LooksLikeID reports whether text has the form of a cause's id, or of the start of one.
func LooksLikeID(text string) bool {
	digits, found := strings.CutPrefix(text, idPrefix)
	return found && digits != "" && strings.Trim(digits, "0123456789abcdef") == ""
}

// identified gives the cause the id of its kind and these parts.
func (c Cause) identified(parts ...string) Cause {
	sum := sha256.Sum256([]byte(keyVersion + "\x00" + string(c.Kind) + "\x00" + strings.ToLower(strings.Join(parts, "\x00"))))
	c.ID = idPrefix + hex.EncodeToString(sum[:idBytes])
	return c
}

// Of takes a failed call, its message once masked, and the project's folder, or "".
func Of(failed *call.Call, message, project string) Cause {
	o := &occurrence{Call: failed, message: message, project: project}
	c := o.byWording(message, nil)
	if c.ID == "" {
		c = o.beneathSummary()
	}
	if c.ID == "" {
		c = o.byClass()
	}
	c.Class = failed.Class
	c.Name, c.Where = redact.Excerpt(c.Name, nameLength), redact.Excerpt(c.Where, nameLength)
	return c
}

// OfDecision is the cause of a finding that is not about the failure before it.
func OfDecision(rule, operation string) Cause {
	return Cause{Kind: Decision, Name: rule, Where: operation}.identified(rule, canonicalTool(operation))
}

// occurrence is one failure.
type occurrence struct {
	*call.Call
	message, project string
}

func (o *occurrence) byClass() Cause {
	switch {
	case o.Class == failure.UnknownTool && o.Command == nil && o.Name() != "":
		return Cause{Kind: UnknownTool, Name: o.Name()}.identified(canonicalTool(o.Name()))
	case o.Command != nil && o.Command.Garbled:
		return Cause{Kind: ShellSyntax}.identified()
	case o.Class == failure.CheckFailed && o.Command != nil:
		// Two projects' tests do not fail for one reason.
		_, folder := path.Split(strings.ReplaceAll(o.project, `\`, "/"))
		return Cause{Kind: General, Name: folder, Where: o.Operation()}.identified(string(o.Class), o.Operation(), o.project)
	}
	said := o.readMessage()
	switch {
	case o.Class == failure.AuthenticationFailed:
		return o.login(said)
	case len(said.particular) == 0 || isWordedByHarness(o.Class):
		where := o.scope()
		return Cause{Kind: General, Where: where, Gist: said.gist}.identified(string(o.Class), canonicalTool(where))
	}
	c := Cause{Kind: Message, Gist: said.gist}
	// Programs complain of their own usage in the same words.
	if o.Class == failure.SchemaError {
		c.Where = o.program()
	}
	return c.identified(string(o.Class), c.Where, said.key())
}

// isWordedByHarness reports whether a class's message depends on the agent, and says nothing of the cause.
func isWordedByHarness(class failure.Class) bool {
	switch class {
	case failure.UserRejected, failure.Cancelled, failure.UnsafeActionBlocked, failure.EmptyRetrieval:
		return true
	}
	return false
}

// IsOutage reports whether a class says that a service is out of use, whatever is asked of it.
func IsOutage(class failure.Class) bool {
	return class.Family() == failure.FamilyTransient || class == failure.ToolUnavailable || class == failure.QuotaExhausted
}

// scope is what a failure with no particular message is confined to. An outage takes in a whole server.
func (o *occurrence) scope() string {
	if IsOutage(o.Class) {
		return cmp.Or(o.requestedHost(), serverOf(o.Name()), o.Operation())
	}
	return o.Operation()
}

// login groups by the service whose credentials are wanted, since each of its commands words that differently.
func (o *occurrence) login(said reading) Cause {
	// One stray word, such as the name of an endpoint, says less than the name of a program or a server.
	telling := 1
	if o.program() != "" || serverOf(o.Name()) != "" {
		telling = 2
	}
	service := o.loginProgram()
	if service == "" && len(said.particular) < telling {
		service = o.service()
	}
	if service == "" {
		return Cause{Kind: Login, Gist: said.gist}.identified("", cmp.Or(said.key(), said.gist))
	}
	return Cause{Kind: Login, Where: service, Gist: said.gist}.identified(service)
}

// IsRoutine reports whether such failures teach little, however many there are: they are part of ordinary work, as a
// red test is, or they do not say what went wrong.
func (c *Cause) IsRoutine() bool {
	switch c.Class {
	case failure.CheckFailed, failure.UserRejected, failure.Cancelled, failure.ExecutionError, failure.Unknown:
		return c.Kind == General
	}
	return false
}
