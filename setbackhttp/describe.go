package setbackhttp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/store"
)

// maxArguments is the largest body whose fields become the step's arguments.
const maxArguments = 1 << 20

func methodEffect(method string) trace.ToolEffect {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", "":
		return trace.Read
	case http.MethodPut, http.MethodDelete:
		return trace.Idempotent
	}
	return trace.Write
}

// toolName names a request by its method, host and path. Ids are left out, so that one name covers an endpoint.
func toolName(req *http.Request) string {
	segments := strings.Split(req.URL.EscapedPath(), "/")
	for i, segment := range segments {
		if words.HasDigit(segment) && !isWord(segment) {
			segments[i] = "{id}"
		}
	}
	return cmp.Or(req.Method, http.MethodGet) + " " + req.URL.Host + strings.Join(segments, "/")
}

// isWord reports whether a segment with digits is a name all the same, as v1, oauth2 and v1beta2 are.
func isWord(segment string) bool {
	const longest, mostDigits = 8, 2
	if len(segment) > longest || strings.ContainsAny(segment, "_-") {
		return false
	}
	startsWithLetter := segment[0] >= 'a' && segment[0] <= 'z'
	return startsWithLetter && len(strings.Map(keepDigit, segment)) <= mostDigits
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:16])
}

// argumentsOf returns the fields of the query and of a JSON or form body, with _method and _url.
// Any other body is _body, a digest. So two requests have the same arguments only if just their headers differ.
func argumentsOf(req *http.Request, body []byte) string {
	address := *req.URL
	address.User, address.Fragment = nil, ""
	fields := map[string]string{}
	if query, err := url.ParseQuery(address.RawQuery); err == nil {
		for name, values := range query {
			for i, value := range values {
				// A mask would make different values equal.
				if redact.Field(name, value) != value {
					values[i] = digest([]byte(value))
				}
			}
		}
		fields, address.RawQuery = formFields(query), query.Encode()
	}
	if own, readable := bodyFields(req, body); readable {
		maps.Copy(fields, own)
	} else if len(body) > 0 {
		// A multipart boundary is drawn afresh for each request.
		if _, parameters := mediaType(req.Header); parameters["boundary"] != "" {
			body = bytes.ReplaceAll(body, []byte(parameters["boundary"]), nil)
		}
		fields["_body"] = jsontree.Quote(digest(body))
	}
	fields["_method"], fields["_url"] = jsontree.Quote(req.Method), jsontree.Quote(address.String())
	var members []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		members = append(members, jsontree.Quote(name)+":"+fields[name])
	}
	return "{" + strings.Join(members, ",") + "}"
}

func mediaType(h http.Header) (string, map[string]string) {
	kind, parameters, _ := mime.ParseMediaType(h.Get("Content-Type"))
	return kind, parameters
}

const formType = "application/x-www-form-urlencoded"

func bodyFields(req *http.Request, body []byte) (fields map[string]string, readable bool) {
	if len(body) > maxArguments {
		return nil, false
	}
	if root := jsontree.Parse(string(body)); root.Kind() == jsontree.Object {
		fields = map[string]string{}
		for name, value := range root.Fields() {
			// The server might read the other one.
			if fields[name] != "" {
				return nil, false
			}
			fields[name] = value.JSON()
		}
	} else if kind, _ := mediaType(req.Header); kind == formType {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return nil, false
		}
		fields = formFields(form)
	}
	for name, value := range fields {
		reserved := name == "_method" || name == "_url" || name == "_body"
		// Encoding would make different invalid bytes equal.
		if reserved || strings.ContainsRune(name+value, utf8.RuneError) {
			return nil, false
		}
	}
	return fields, fields != nil
}

func formFields(form url.Values) map[string]string {
	fields := make(map[string]string, len(form))
	for name, values := range form {
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = jsontree.Quote(value)
		}
		fields[name] = quoted[0]
		if len(quoted) > 1 {
			fields[name] = "[" + strings.Join(quoted, ",") + "]"
		}
	}
	return fields
}

// withField returns a JSON or form body with a string field set.
func withField(h http.Header, body []byte, name, value string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil && fields != nil {
		fields[name] = json.RawMessage(jsontree.Quote(value))
		return json.Marshal(fields)
	}
	if kind, _ := mediaType(h); kind == formType {
		if form, err := url.ParseQuery(string(body)); err == nil {
			form.Set(name, value)
			return []byte(form.Encode()), nil
		}
	}
	return nil, fmt.Errorf("the contract puts the idempotency key in %q, but the body is neither a JSON object nor a form", name)
}

// callerOf stands for a request's credentials. Requests outside a run share a scope, and one user must not get another's reply.
// Ledgers store it, so it cannot take the MCP proxy's form: earlier writes would pass for another caller's.
func callerOf(req *http.Request) store.Caller {
	credentials := req.Header.Values("Cookie")
	for _, name := range relay.CredentialHeaders {
		credentials = slices.Concat(credentials, req.Header.Values(name))
	}
	if len(credentials) == 0 {
		return ""
	}
	return store.Caller(digest([]byte(strings.Join(credentials, "\n"))))
}
