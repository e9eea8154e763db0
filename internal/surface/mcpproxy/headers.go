package mcpproxy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/jsontree"
)

const (
	headerSession = "Mcp-Session-Id"
	headerVersion = "Mcp-Protocol-Version"
	headerMethod  = "Mcp-Method"
	headerName    = "Mcp-Name"
	headerParam   = "Mcp-Param-"
	headerResume  = "Last-Event-Id"

	encodedPrefix, encodedSuffix = "=?base64?", "?="
)

// binding says that an argument is mirrored in a header.
type binding struct {
	header string
	path   []string
}

func bindingsOf(schema jsontree.Value, path []string) (all []binding) {
	for name, property := range schema.Get("properties").Fields() {
		at := slices.Concat(path, []string{strings.Clone(name)})
		if header := property.Get("x-mcp-header").Str(); IsHeaderName(header) {
			all = append(all, binding{http.CanonicalHeaderKey(headerParam + header), at})
		}
		all = append(all, bindingsOf(property, at)...)
	}
	return all
}

// IsHeaderName reports whether HTTP allows a name.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
}

// subject returns what Mcp-Name must hold, if the method has one.
func subject(m *message) (string, bool) {
	switch m.method {
	case methodCall, "prompts/get":
		return mirrored(m.params.Get("name"))
	case "resources/read":
		return mirrored(m.params.Get("uri"))
	case "tasks/get", "tasks/update", "tasks/cancel":
		return mirrored(m.params.Get("taskId"))
	}
	return "", false
}

func mirrored(v jsontree.Value) (string, bool) {
	switch v.Kind() {
	case jsontree.String, jsontree.Bool:
		return v.Text(), true
	case jsontree.Number:
		n, whole := v.Int()
		return strconv.FormatInt(n, 10), whole
	default:
		return "", false
	}
}

func encodeHeader(value string) string {
	survives := httpkit.IsPrintable(value) && strings.TrimSpace(value) == value
	looksEncoded := strings.HasPrefix(value, encodedPrefix) && strings.HasSuffix(value, encodedSuffix)
	if !survives || looksEncoded {
		return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(value)) + encodedSuffix
	}
	return value
}

func decodeHeader(value string) string {
	if rest, found := strings.CutPrefix(value, encodedPrefix); found && strings.HasSuffix(rest, encodedSuffix) {
		if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(rest, encodedSuffix)); err == nil {
			return string(decoded)
		}
	}
	return value
}

// mirror sets the headers that repeat a modern request's body.
func mirror(h http.Header, m *message, bindings []binding) {
	h.Set(headerVersion, encodeHeader(m.version()))
	h.Set(headerMethod, encodeHeader(m.method))
	if name, found := subject(m); found {
		h.Set(headerName, encodeHeader(name))
	}
	for _, b := range bindings {
		if value, found := mirrored(m.params.Get("arguments").Get(b.path...)); found {
			h.Set(b.header, encodeHeader(value))
		} else {
			h.Del(b.header)
		}
	}
}

// mismatch returns how a modern request's headers differ from its body, or "".
func mismatch(h http.Header, m *message, bindings []binding) string {
	want := http.Header{}
	mirror(want, m, bindings)
	for _, b := range bindings {
		if _, given := h[b.header]; given && want[b.header] == nil {
			return fmt.Sprintf("the header %s is given without its argument", b.header)
		}
	}
	for name, values := range want {
		if len(h[name]) == 0 {
			return fmt.Sprintf("the header %s is missing", name)
		}
		if len(h[name]) > 1 || decodeHeader(h[name][0]) != decodeHeader(values[0]) {
			return fmt.Sprintf("the header %s does not match the body", name)
		}
	}
	return ""
}

// forwarded returns the client's headers that may reach the server. Any other could be a credential.
func forwarded(from http.Header, withAuthorization bool) http.Header {
	h := make(http.Header, len(from))
	for name, values := range from {
		switch name {
		case "Accept", "Content-Type", "User-Agent", headerResume, "Traceparent", "Tracestate", "Baggage":
			h[name] = values
		default:
			if strings.HasPrefix(name, "Mcp-") || (name == "Authorization" && withAuthorization) {
				h[name] = values
			}
		}
	}
	return h
}

// returnHeaders copies the server's headers that mean something to the client.
func returnHeaders(to, from http.Header) {
	for name, values := range from {
		switch name {
		case "Content-Type", "Cache-Control", "Www-Authenticate", "Retry-After", "Allow", "X-Accel-Buffering":
			to[name] = values
		default:
			if strings.HasPrefix(name, "Mcp-") {
				to[name] = values
			}
		}
	}
}
