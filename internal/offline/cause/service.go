package cause

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
)

// canonicalTool is the same for mcp__shop__get_order, mcp_shop_get_order and shop.getOrder, as agents spell one tool.
func canonicalTool(name string) string {
	parts := words.Split(name)
	if len(parts) > 1 && parts[0] == "mcp" {
		parts = parts[1:]
	}
	return cmp.Or(strings.Join(parts, " "), name)
}

// serverOf returns the MCP server in a tool's name, or "".
func serverOf(tool string) string {
	server := strings.TrimSuffix(tool, call.BareName(tool))
	return strings.TrimSuffix(strings.TrimPrefix(server, "mcp__"), "__")
}

// program is the one that failed in a command line, or "".
func (o *occurrence) program() string {
	if g := o.Segment(); g != nil {
		return g.Program()
	}
	return ""
}

// service is whom a call was addressed to, or "" if its name does not say.
func (o *occurrence) service() string {
	if o.Kind == call.Model {
		return o.Name()
	}
	if known := cmp.Or(o.requestedHost(), o.program(), serverOf(o.Name())); known != "" {
		return known
	}
	// In jira_search the first word is the service. In get_invoice it is a verb.
	first, _, hasMore := strings.Cut(canonicalTool(o.Name()), " ")
	if hasMore && call.ParseName(first).Verb == "" {
		return first
	}
	return ""
}

var (
	urlHost     = words.Pattern(`\b[a-z]+://(?:[^/@\s]*@)?([\w.-]+(?::\d+)?)`)
	hostAndPort = words.Pattern(`(localhost|::1\]?|(?:[\w-]+\.)+[\w-]+)(?:\)?[:,]? port[ =]|:)(\d{2,5})\b`)
	loginAdvice = words.Pattern("(?:[`'\"]|(?i:run):? +|\\$ )([a-z][\\w-]*)(?: auth| sso)? (?:login|signin)\\b")
)

// requestedHost is the host that a general fetcher, such as curl, was pointed at, or "".
func (o *occurrence) requestedHost() string {
	request := ""
	switch o.program() {
	case "curl", "wget", "http":
		request = strings.Join(o.Segment().Words, " ")
	case "":
		request = o.Input().Any("url", "uri").Str()
	}
	if request == "" {
		return ""
	}
	if found := urlHost().FindStringSubmatch(request); found != nil {
		return found[1]
	}
	return ""
}

// endpointIn returns the last host that a text names, which in "dial a->b" is the far one, or "".
func endpointIn(text string) string {
	if found := hostAndPort().FindAllStringSubmatch(text, -1); found != nil {
		host, port := found[len(found)-1][1], found[len(found)-1][2]
		switch {
		case host == "127.0.0.1" || strings.HasPrefix(host, "::1"):
			return "localhost:" + port
		case port == "80" || port == "443":
			return host
		// A file and a line number look the same.
		case !isFileName(host) || strings.Count(host, ".") > 1:
			return host + ":" + port
		}
	}
	if found := urlHost().FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

// loginProgram is the program with which the result says to sign in, or "".
func (o *occurrence) loginProgram() string {
	const opening = 1 << 10
	text := o.Call.Call.Result.Text()
	if found := loginAdvice().FindStringSubmatch(text[:min(len(text), opening)]); found != nil && !isGeneric(found[1]) {
		return found[1]
	}
	return ""
}
