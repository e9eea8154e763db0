package cause

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/failure"
)

// wordsFor is how a cause is put to a person. In a title, {name}, {where} and {gist} stand for its parts,
// and {callers} for the operations that failed with it.
type wordsFor struct{ title, suggestion string }

func (c *Cause) words() wordsFor {
	switch c.Kind {
	case MissingProgram:
		if strings.Contains(c.Name, "/") {
			return wordsFor{"There is no program at `{name}`", "build or install it there, or tell the agent where it is"}
		}
		return wordsFor{"`{name}` is not installed, or not on the PATH", "install it, or tell the agent what to run instead"}
	case MissingModule:
		return wordsFor{"The module `{name}` is missing", "install it, or tell the agent which environment has it"}
	case MissingVariable:
		return wordsFor{"The variable `{name}` is not set", "set it where the agent runs"}
	case MissingFile:
		return wordsFor{"`{name}` does not exist", "tell the agent the right path, or correct what points it to this one"}
	case UnknownOption:
		return wordsFor{"{callers}: `{name}` is not accepted", "correct the instructions or examples that still show it"}
	case UnknownCommand:
		return wordsFor{"{where} has no command `{name}`", "list the real commands in the agent's instructions"}
	case UnknownTool:
		return wordsFor{"The agent calls `{name}`, and there is no such tool", "take that name out of the prompt, or add the tool"}
	case UnreadFile:
		return wordsFor{"The agent edits files that it has not read as they now are", "tell the agent to read a file just before it edits it"}
	case StaleEdit:
		return wordsFor{"Edits quote text that is not in the file", "tell the agent to read the lines again, and copy them exactly"}
	case FolderAsFile:
		return wordsFor{"The agent reads folders as if they were files", "tell the agent to list a folder, and to read only files"}
	case UnquotedPattern:
		return wordsFor{"The shell takes an unquoted * or ? for a file pattern", "tell the agent to quote URLs and patterns"}
	case ShellSyntax:
		return wordsFor{"The shell cannot parse the agent's command lines", "tell the agent which shell it has, and to put long scripts in files"}
	case Unreachable:
		return wordsFor{"`{name}` cannot be reached", "start that service, or open the way to it, before the agent runs"}
	case Login:
		return wordsFor{"{where} has no valid login: {gist}", "sign in again, or renew the token, before the agent runs"}
	case Decision:
		return wordsFor{title: "{where}: " + strings.ReplaceAll(c.Name, "_", " ")}
	case Message:
		if c.Where != "" {
			return wordsFor{"{callers}: {gist}", "show the right usage in the agent's instructions"}
		}
		return wordsFor{"{callers}: {gist}", classWords(c.Class).suggestion}
	case General:
	}
	return classWords(c.Class)
}

func classWords(class failure.Class) wordsFor {
	const fails = "{where} fails: {gist}"
	switch class {
	case failure.Timeout:
		return wordsFor{"{where} times out", "raise the time limit, or give it less to do at once"}
	case failure.RateLimited, failure.QuotaExhausted:
		return wordsFor{"{where} runs into a rate limit or a quota", "raise the limit, or space the calls out"}
	case failure.TransientInfrastructure, failure.ToolUnavailable:
		return wordsFor{"{where} is unavailable at times: {gist}", "check the service and the network, or declare a fallback in the contract"}
	case failure.MissingDependency:
		return wordsFor{fails, "set up what it lacks before the agent runs"}
	case failure.SchemaError, failure.MissingInformation:
		return wordsFor{"{where} rejects its input: {gist}", "say in the tool's description what it accepts, with an example"}
	case failure.MalformedOutput, failure.ContextOverflow:
		return wordsFor{fails, "make the prompt shorter and its format clearer, or use a stronger model"}
	case failure.EmptyRetrieval, failure.LowConfidenceRetrieval:
		return wordsFor{"{where} finds nothing", "check what it searches, and describe the queries that work"}
	case failure.NotFound:
		return wordsFor{fails, "have the agent look names and ids up, or ask for them, instead of guessing"}
	case failure.CheckFailed:
		return wordsFor{"{where} does not pass in `{name}`", "nothing, if the agent goes on to make it pass"}
	case failure.Conflict:
		return wordsFor{fails, "tell the agent to look at the present state before it changes it"}
	case failure.BusinessRule, failure.PolicyAmbiguous:
		return wordsFor{fails, "state the rule in the prompt, so that the agent checks it before it calls"}
	case failure.PermissionDenied:
		return wordsFor{"{where} is denied access: {gist}", "grant the access, or tell the agent not to try"}
	case failure.UnsafeActionBlocked:
		return wordsFor{"{where} is blocked by a hook or a policy", "tell the agent that it is not allowed, and what to do instead"}
	case failure.UserRejected, failure.Cancelled:
		return wordsFor{"A person stops {where}", "tell the agent to ask first"}
	case failure.ApprovalRequired:
		return wordsFor{"{where} needs approval: {gist}", "tell the agent to ask for approval and wait"}
	}
	return wordsFor{fails, "read the examples, and have the tool say what went wrong if they do not"}
}

// Title words the cause. callers names the operations that failed with it, or is "".
func (c *Cause) Title(callers string) string {
	callers = cmp.Or(callers, "A call")
	where, title := callers, c.words().title
	if c.Where != "" {
		where = "`" + c.Where + "`"
	}
	if !strings.ContainsFunc(c.Gist, unicode.IsLetter) {
		title = strings.TrimSuffix(title, ": {gist}")
	}
	if c.Name == "" {
		title = strings.TrimSuffix(title, " in `{name}`")
	}
	return strings.NewReplacer("{name}", c.Name, "{where}", where, "{callers}", callers, "{gist}", c.Gist).Replace(title)
}

// Suggestion is what usually helps with such a cause, or "". Unlike a fix, it rests on no evidence from the traces.
func (c *Cause) Suggestion() string { return c.words().suggestion }
