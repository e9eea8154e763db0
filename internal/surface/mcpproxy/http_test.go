package mcpproxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

const hasty = shop + "backoff: {initial: 1ms}\n"

// site is an HTTP server that the test plays, one request at a time.
type site struct {
	t      testing.TB
	url    *url.URL
	visits chan *visit
}

type visit struct {
	*message
	r    *http.Request
	w    http.ResponseWriter
	done chan bool
}

func newSite(t testing.TB) *site {
	s, closing := &site{t: t, visits: make(chan *visit, 100)}, make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		v := &visit{read(string(body)), r, w, make(chan bool, 1)}
		s.visits <- v
		select {
		case whole := <-v.done:
			if !whole {
				panic(http.ErrAbortHandler)
			}
		case <-closing:
		}
	}))
	t.Cleanup(func() {
		close(closing)
		server.Close()
	})
	s.url, _ = url.Parse(server.URL + "/mcp")
	return s
}

// next takes fields as check does, and headers as "Name: value".
func (s *site) next(method string, fields ...string) *visit {
	s.t.Helper()
	select {
	case v := <-s.visits:
		if v.r.Method != method {
			s.t.Fatalf("got %s %s, want %s", v.r.Method, v.text, method)
		}
		checkHTTP(s.t, v.r.Header, v.message, fields...)
		return v
	case <-time.After(patient):
		s.t.Fatalf("the server got no %s", method)
		return nil
	}
}

func checkHTTP(t testing.TB, h http.Header, m *message, fields ...string) {
	t.Helper()
	for _, field := range fields {
		if name, want, isHeader := strings.Cut(field, ":"); !isHeader || strings.ContainsAny(name, "=~") {
			check(t, m, field)
		} else if got := h.Get(name); got != strings.TrimSpace(want) {
			t.Fatalf("want %s, got %q in %v with %s", field, got, h, m.text)
		}
	}
}

func (v *visit) respond(status int, body string, headers ...string) {
	v.w.Header().Set("Content-Type", typeJSON)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		v.w.Header().Set(name, value)
	}
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, body)
	v.done <- true
}

func (v *visit) result(result string) {
	v.respond(http.StatusOK, answers(v.id, result))
}

func (v *visit) stream(text string) *visit {
	v.w.Header().Set("Content-Type", typeEvents)
	_, _ = io.WriteString(flushing{v.w}, text)
	return v
}

func (v *visit) breakOff() { v.done <- false }

// browser is an HTTP client of the proxy.
type browser struct {
	t       testing.TB
	url     string
	headers []string
}

// page is a response that may still be on its way.
type page struct {
	t      testing.TB
	leave  context.CancelFunc
	ready  chan struct{}
	r      *http.Response
	err    error
	events *bufio.Reader
}

func (b *bench) browser(headers ...string) *browser {
	server := httptest.NewServer(b.p)
	b.t.Cleanup(func() {
		b.p.Close(cancelledContext)
		server.Close()
	})
	return &browser{b.t, server.URL + "/mcp", headers}
}

func (c *browser) with(headers ...string) *browser {
	return &browser{c.t, c.url, append(c.headers[:len(c.headers):len(c.headers)], headers...)}
}

func (c *browser) post(body string) *page { return c.do(http.MethodPost, body) }

// modern posts a request with the headers that its revision asks for.
func (c *browser) modern(body string) *page {
	h := http.Header{}
	mirror(h, read(body), nil)
	for name := range h {
		c = c.with(name + ": " + h.Get(name))
	}
	return c.post(body)
}

func (c *browser) do(method, body string) *page {
	ctx, leave := context.WithTimeout(c.t.Context(), patient)
	r, _ := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(body))
	r.Header, r.Close = http.Header{"Content-Type": {typeJSON}, "Accept": {typeJSON + ", " + typeEvents}}, true
	for _, header := range c.headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	p := &page{t: c.t, leave: leave, ready: make(chan struct{})}
	go func() {
		defer close(p.ready)
		if p.r, p.err = (&http.Transport{}).RoundTrip(r); p.err == nil {
			p.events = bufio.NewReader(p.r.Body)
		}
	}()
	return p
}

// has checks the status, and the body or the next event.
func (p *page) has(status int, fields ...string) *message {
	p.t.Helper()
	if <-p.ready; p.err != nil {
		p.t.Fatal(p.err)
	}
	text, err := "", error(nil)
	for isEvents := mediaType(p.r.Header) == typeEvents; isEvents && !strings.HasPrefix(text, "data: ") && err == nil; {
		text, err = p.events.ReadString('\n')
	}
	if text = strings.TrimSpace(strings.TrimPrefix(text, "data: ")); mediaType(p.r.Header) != typeEvents {
		body, _ := io.ReadAll(p.events)
		text = string(body)
	}
	if p.r.StatusCode != status {
		p.t.Fatalf("got HTTP %d with %s, want %d", p.r.StatusCode, text, status)
	}
	checkHTTP(p.t, p.r.Header, read(text), fields...)
	return read(text)
}

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`

func TestStdioClientKeepsALegacySessionWithAnHTTPServer(t *testing.T) {
	server := newSite(t)
	client := newBench(t, hasty, nil, Options{Upstream: server.url, Header: http.Header{"Authorization": {"Bearer ours"}}}).client()
	client.send(initialize, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	handshake := func(session string) {
		t.Helper()
		v := server.next("POST", "method=initialize", "Mcp-Session-Id:", "Authorization: Bearer ours", "Accept: application/json, text/event-stream")
		v.respond(200, "{\n \"jsonrpc\":\"2.0\",\n \"id\":"+v.id+",\"result\":{\"protocolVersion\":\"2025-06-18\"}}\n", "Mcp-Session-Id: "+session)
		server.next("POST", "method=notifications/initialized", "Mcp-Session-Id: "+session, "Mcp-Protocol-Version: 2025-06-18").respond(202, "")
	}
	handshake("one")
	client.has("id=0", "result protocolVersion=2025-06-18")
	server.next("GET", "Mcp-Session-Id: one").stream("retry: 1\nid: g1\ndata: " + ask(5, "roots/list", `{}`) + "\n\n").breakOff()
	client.gets(ask(5, "roots/list", `{}`))
	server.next("GET", "Last-Event-Id: g1").respond(405, "")
	client.send(answers(5, `{"roots":[]}`))
	server.next("POST", "id=5", "Mcp-Session-Id: one").respond(202, "")

	// A stream that breaks is resumed, and the write is not sent again.
	client.send(toolCall(1, "send_email", `{}`))
	server.next("POST", "id=1", "Mcp-Name:").stream("retry: 1\nid: e1\ndata:\n\n").breakOff()
	server.next("GET", "Last-Event-Id: e1", "Mcp-Session-Id: one").stream("data: junk\n\ndata: " + answers(9, `{}`) + "\n\nid: e2\ndata: " + answers(1, says("sent")) + "\n\n").breakOff()
	client.gets(answers(1, says("sent")))

	client.send(toolCall(2, "send_email", `{}`))
	server.next("POST", "id=2").respond(404, "")
	handshake("two")
	for range 2 {
		if v := <-server.visits; v.r.Method == "GET" {
			v.respond(405, "")
		} else {
			checkHTTP(t, v.r.Header, v.message, "id=2", "Mcp-Session-Id: two")
			v.result(says("sent"))
		}
	}
	client.gets(answers(2, says("sent")))
	go client.hangUp()
	server.next("DELETE", "Mcp-Session-Id: two").respond(204, "")
}

const routedTools = `{"tools":[
	{"name":"search","inputSchema":{"properties":{"region":{"x-mcp-header":"Region"}}}},
	{"name":"search_archive","inputSchema":{"properties":{"q":{"x-mcp-header":"Query"}}}},
	{"name":"charge","inputSchema":{"properties":{"key":{"x-mcp-header":"Key"}}}}]}`

func TestHeadersFollowFallbacksAndKeys(t *testing.T) {
	search, charge := toolCall(1, "search", `{"q":"é","region":"eu"}`, `"_meta":{`+modern+`}`), toolCall(2, "charge", `{}`, `"_meta":{`+modern+`}`)
	fallsBack := func(server *site, listFirst bool) {
		list := func() {
			server.next("POST", "method=tools/list", "Mcp-Method: tools/list", "Mcp-Name:", "Mcp-Param-Region:").result(routedTools)
		}
		if listFirst {
			list()
		}
		for range 2 {
			server.next("POST", "Mcp-Name: search", "Mcp-Param-Region: eu", "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call").respond(503, "down")
		}
		if !listFirst {
			list()
		}
		server.next("POST", "Mcp-Name: search_archive", "Mcp-Param-Region:", "Mcp-Param-Query: =?base64?w6k=?=").result(says("found"))
	}
	isKeyed := func(server *site, more ...string) {
		v := server.next("POST", more...)
		if key := lookUp(v.message, "params arguments key").Str(); key == "" || key != v.r.Header.Get("Mcp-Param-Key") {
			t.Errorf("%s has the headers %v", v.text, v.r.Header)
		}
		v.result(says("charged"))
	}
	t.Run("stdio client", func(t *testing.T) {
		server := newSite(t)
		client := newBench(t, hasty, nil, Options{Upstream: server.url}).client()
		client.send(search)
		fallsBack(server, true)
		client.has("id=1", "result content 0 text=found")
		client.send(charge)
		v := server.next("POST")
		v.respond(400, `{"jsonrpc":"2.0","id":2,"error":{"code":-32020,"message":"Header mismatch"}}`)
		server.next("POST", "method=tools/list").result(routedTools)
		isKeyed(server)
		client.gets(answers(2, says("charged")))

		client.send(toolCall(3, "search", `{}`, `"_meta":{`+modern+`}`))
		v = server.next("POST").stream(":\n\n")
		client.send(cancels(3))
		<-v.r.Context().Done()
	})
	t.Run("HTTP client", func(t *testing.T) {
		server := newSite(t)
		client := newBench(t, hasty, nil, Options{Upstream: server.url}).browser()
		page := client.with("Mcp-Param-Region: eu").modern(search)
		fallsBack(server, false)
		page.has(200, "id=1", "result content 0 text=found")
		page = client.with("Mcp-Param-Unknown: kept").modern(charge)
		isKeyed(server, "Mcp-Param-Unknown: kept")
		page.has(200, "id=2")
	})
}

func TestHTTPFailuresOfAWrite(t *testing.T) {
	cases := map[string]struct {
		fail          func(*visit)
		class, effect string
	}{
		"connection reset": {(*visit).breakOff, "transient_infrastructure", "unknown"},
		"stream cut":       {func(v *visit) { v.stream(`data: {"id":1,"res`).breakOff() }, "transient_infrastructure", "unknown"},
		"web page":         {func(v *visit) { v.respond(200, "<html>", "Content-Type: text/html") }, "transient_infrastructure", "unknown"},
		"another's reply":  {func(v *visit) { v.respond(200, answers(8, says("x"))) }, "transient_infrastructure", "unknown"},
		"accepted":         {func(v *visit) { v.respond(202, "") }, "transient_infrastructure", "unknown"},
		"502":              {func(v *visit) { v.respond(502, "connection refused") }, "tool_unavailable", "unknown"},
		"401":              {func(v *visit) { v.respond(401, "not ours: sesame-sesame") }, "authentication_failed", "not_occurred"},
		"403":              {func(v *visit) { v.respond(403, "") }, "permission_denied", "not_occurred"},
		"429 for an hour":  {func(v *visit) { v.respond(429, "", "Retry-After: 3600") }, "rate_limited", "not_occurred"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			server := newSite(t)
			b := newBench(t, hasty, nil, Options{Upstream: server.url, Secrets: []string{"sesame-sesame"}})
			client := b.client()
			client.send(toolCall(1, "send_email", `{}`))
			c.fail(server.next("POST"))
			answer := client.has("id=1", "result isError=true", "why error_class="+c.class, "why record effect="+c.effect)
			if len(server.visits) > 0 || strings.Contains(answer.text+b.trace.String()+b.log.String(), "sesame") {
				t.Errorf("%d more requests; answer %s\ntrace %s", len(server.visits), answer.text, &b.trace)
			}
		})
	}
}

func TestAWriteThatFoundNoServerDidNotOccur(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	address, _ := url.Parse(gone.URL + "/mcp?key=sesame")
	client := newBench(t, hasty, nil, Options{Upstream: address}).client()
	client.send(toolCall(1, "send_email", `{}`))
	if answer := client.has("why record effect=not_occurred", "result content 0 text~refused"); strings.Contains(answer.text, "sesame") {
		t.Errorf("the address is in %s", answer.text)
	}
	client.send(ask(2, "tools/list", `{}`))
	client.has("id=2", "error code=-31000")
}

func TestRedirectsStayOnTheUpstream(t *testing.T) {
	server, other := newSite(t), newSite(t)
	client := newBench(t, "", nil, Options{Upstream: server.url, Header: http.Header{"X-Key": {"ours"}}}).client()
	client.send(ask(1, "ping", `{}`))
	server.next("POST").respond(307, "", "Location: /mcp/")
	v := server.next("POST", "id=1", "X-Key: ours")
	v.respond(307, "", "Location: "+other.url.String())
	if client.has("id=1", "error message~another host"); v.r.URL.Path != "/mcp/" || len(other.visits) > 0 {
		t.Errorf("went to %s, and %d times to the other host", v.r.URL, len(other.visits))
	}
}

func TestHTTPToHTTP(t *testing.T) {
	server := newSite(t)
	b := newBench(t, hasty, nil, Options{Upstream: server.url})
	client := b.browser("Mcp-Session-Id: s", "Authorization: Bearer theirs", "Cookie: a=b", "X-Api-Key: k", "Traceparent: 00-1")

	const stream = ": hello\r\nid: 1\r\nretry: 5\r\ndata: {\"id\":1,\r\ndata: \"result\":{}}\r\n\r\nunfinished"
	page := client.post(ask(1, "vendor/x", `{}`))
	v := server.next("POST", "Mcp-Session-Id: s", "Traceparent: 00-1", "Authorization:", "Cookie:", "X-Api-Key:")
	v.respond(200, stream, "Content-Type: text/event-stream", "Mcp-Session-Id: s", "Set-Cookie: c=d")
	<-page.ready
	if body, _ := io.ReadAll(page.r.Body); string(body) != stream || page.r.Header.Get(headerSession) != "s" || page.r.Header["Set-Cookie"] != nil {
		t.Errorf("got %q with %v", body, page.r.Header)
	}
	for _, method := range []string{"GET", "DELETE"} {
		page = client.do(method, "")
		server.next(method).respond(405, "no", "Allow: POST")
		page.has(405, "Allow: POST")
	}

	// The client hears of its expired session, and may then repeat the write.
	for range 2 {
		page = client.post(toolCall(2, "send_email", `{}`))
		server.next("POST").respond(404, "session not found", "Content-Type: text/plain")
		if got := page.has(404); got.text != "session not found" {
			t.Errorf("got %s", got.text)
		}
	}

	page = client.post(toolCall(3, "get_x", `{}`, `"_meta":{"progressToken":1}`))
	server.next("POST").respond(503, "")
	page.has(200, "params message~retrying", "X-Accel-Buffering: no")
	retry := server.next("POST")
	client.post(cancels(3)).has(202)
	server.next("POST", "method=notifications/cancelled", "params requestId="+strings.Trim(retry.id, `"`), "Mcp-Session-Id: s").respond(202, "")
	if got := page.has(200); got.text != "" {
		t.Errorf("a cancelled call got %s", got.text)
	}

	page = client.post("[" + ask(4, "ping", `{}`) + "," + toolCall(5, "wire_money", `{"amount":900}`) + "]")
	server.next("POST", "id=4").result(`{}`)
	if got := page.has(200).text; !strings.Contains(got, "approval_required") || len(server.visits) > 0 {
		t.Errorf("a batch got %s", got)
	}
}

func TestForwardedCredentialsKeepCallersApart(t *testing.T) {
	server := newSite(t)
	b := newBench(t, hasty, nil, Options{Upstream: server.url, ForwardAuthorization: true})
	anyone := b.browser()
	first, second := anyone.with("Authorization: Bearer first-0123456789"), anyone.with("Authorization: Bearer second-0123456789")

	page := anyone.post(toolCall(1, "send_email", `{}`))
	server.next("POST").respond(401, "", "WWW-Authenticate: Bearer scope=mail")
	page.has(401, "WWW-Authenticate: Bearer scope=mail")

	page = first.post(toolCall(1, "send_email", `{}`))
	server.next("POST", "Authorization: Bearer first-0123456789").respond(504, "no word of first-0123456789")
	page.has(200, "why record effect=unknown")
	first.post(toolCall(2, "send_email", `{}`)).has(200, "why refused=true")
	// The second may be the first, with a token that has been refreshed.
	second.post(toolCall(1, "send_email", `{}`)).has(200, "why refused=true", "why waiting=true", "why record effect=unknown")
	page = second.post(toolCall(1, "send_email", `{"to":"another"}`))
	server.next("POST", "Authorization: Bearer second-0123456789").result(says("sent"))
	if page.has(200, "result content 0 text=sent"); strings.Contains(b.trace.String(), "0123456789") {
		t.Errorf("a credential is in the trace:\n%s", &b.trace)
	}
}

func (b *bench) session(client *browser) (*browser, *wire) {
	b.t.Helper()
	page := client.post(initialize)
	server := b.server()
	server.reply(`{}`, "id=0")
	page.has(200, "id=0")
	return client.with("Mcp-Session-Id: " + page.r.Header.Get(headerSession)), server
}

// eventually waits for something that the proxy does after a connection has closed.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patient); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestEachLegacySessionHasItsOwnServer(t *testing.T) {
	b := newBench(t, hasty, nil, Options{})
	b.p.limits.sessions = 2
	anyone := b.browser()
	anyone.post(ask(1, "ping", `{}`)).has(400, "id=1", "error message~initialize first")
	anyone.with("Mcp-Session-Id: made-up").post(ask(1, "ping", `{}`)).has(404)
	anyone.do("GET", "").has(405)
	first, firstServer := b.session(anyone)
	second, secondServer := b.session(anyone)
	first.with("Mcp-Protocol-Version: soon").post(ask(1, "ping", `{}`)).has(400)

	const changed = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	firstServer.send(changed)
	news := first.do("GET", "")
	news.has(200, "method=notifications/tools/list_changed")
	annsCall, bobsCall := first.post(toolCall(1, "get_x", `{}`)), second.post(toolCall(1, "get_x", `{}`))
	firstServer.gets(toolCall(1, "get_x", `{}`))
	secondServer.gets(toolCall(1, "get_x", `{}`))
	anyone.post(initialize).has(503, "Retry-After: 1", "error message~the limit is 2")

	firstServer.send(changed, ask(0, "sampling/createMessage", `{}`))
	news.has(200, "method=notifications/tools/list_changed")
	annsCall.has(200, "method=sampling/createMessage")
	first.post(answers(0, `{"role":"assistant"}`)).has(202)
	firstServer.gets(answers(0, `{"role":"assistant"}`))
	firstServer.send(answers(1, says("for first")))
	secondServer.send(answers(1, says("for second")))
	annsCall.has(200, "result content 0 text=for first")
	bobsCall.has(200, "result content 0 text=for second")

	// the second session is idle, so it makes room.
	eventually(t, "the second request has ended", func() bool {
		b.p.web.mu.Lock()
		defer b.p.web.mu.Unlock()
		h := b.p.web.sessions[strings.TrimPrefix(second.headers[0], "Mcp-Session-Id: ")]
		return h.users == 0 && !b.p.hasCalls(&h.session)
	})
	b.session(anyone)
	<-secondServer.drained
	first.do("DELETE", "").has(204)
	<-firstServer.drained
	first.post(ask(2, "ping", `{}`)).has(404)
}

func TestALegacyClientThatDisconnectsCancelsNothing(t *testing.T) {
	b := newBench(t, hasty, nil, Options{})
	client, server := b.session(b.browser())
	page := client.post(toolCall(1, "send_email", `{}`))
	server.next()
	page.leave()
	eventually(t, "the request has been dropped", func() bool { return b.p.requests.Load() == 0 })
	server.send(answers(1, says("sent")))
	client.post(toolCall(2, "send_email", `{}`)).has(200, "id=2", "result content 0 text=sent", "result _meta dev.setback/replayed=true")
	page = client.post(toolCall(3, "send_email", `{}`))
	server.reply(says("sent again"), "id=3")
	page.has(200, "id=3")
}

func TestModernClientsShareAServer(t *testing.T) {
	b := newBench(t, hasty, nil, Options{})
	client := b.browser()
	call := func(who string) string {
		return toolCall(1, "get_x", `{"who":"`+who+`"}`, `"_meta":{"progressToken":1,`+modern+`}`)
	}
	first := client.modern(call("first"))
	server := b.server()
	fromAnn := server.next()
	second := client.modern(call("second"))
	fromBob := server.next()
	server.send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"about whom?"}}`, progressOf(fromBob.progressToken(), 2, 9), progressOf(fromAnn.progressToken(), 1, 9), answers(fromBob.id, says("for second")))
	first.has(200, "params progressToken=1", "params progress=1")
	second.has(200, "params progressToken=1", "params progress=2")
	second.has(200, "id=1", "result content 0 text=for second")
	first.leave()
	server.has("method=notifications/cancelled", "params requestId="+strings.Trim(fromAnn.id, `"`))

	listening := client.modern(ask(7, "subscriptions/listen", `{"_meta":{`+modern+`}}`))
	server.send(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"_meta":{"` + metaSubscription + `":` + server.next().id + `}}}`)
	listening.has(200, "params _meta "+metaSubscription+"=7")

	for code, status := range map[int]int{-32601: 404, -32602: 400, -32022: 400, -32603: 200} {
		page := client.modern(ask(8, "prompts/list", `{"_meta":{`+modern+`}}`))
		server.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d}}`, server.next().id, code))
		page.has(status, "id=8", fmt.Sprint("error code=", code))
	}
	versioned := client.with("Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call")
	versioned.with("Mcp-Name: get_y").post(call("stranger")).has(400, "error code=-32020", "error message~Mcp-Name does not match")
	versioned.post(call("stranger")).has(400, "error code=-32020", "error message~Mcp-Name is missing")
	versioned.post(toolCall(1, "get_x", `{}`)).has(400, "error code=-32602")
}

func TestTheEndpointRefusesWhatItShould(t *testing.T) {
	server := newSite(t)
	b := newBench(t, "", nil, Options{Upstream: server.url, Token: "open-sesame"})
	b.p.limits.message, b.p.limits.requests = 1<<20, 1
	stranger := b.browser()
	client, ping := stranger.with("Authorization: Bearer open-sesame"), ask(1, "ping", `{}`)
	zipped := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		return out.String()
	}
	stranger.post(ping).has(401, "error message~token")
	stranger.with("Authorization: Bearer open").post(ping).has(401)
	client.with("Origin: https://pages.example").post(ping).has(403)
	client.with("Origin: null").post(ping).has(403)
	client.with("Host: rebound.example").post(ping).has(403)
	client.do("PUT", ping).has(405)
	client.with("Content-Type: text/plain").post(ping).has(415)
	client.with("Content-Encoding: br").post(ping).has(415)
	client.post(`{"id":1,`).has(400, "error code=-32700")
	client.post(toolCall(1, "get_x", `{}`, `"name":"refund"`)).has(400, "id=1", "error code=-32602")
	client.with("Content-Encoding: gzip").post(zipped(strings.Repeat(" ", 1<<20)+ping)).has(413, "error message~1 MiB")

	page := client.with("Content-Encoding: gzip", "Origin: http://localhost:6274").post(zipped(ping))
	v := server.next("POST", "method=ping", "Authorization:", "Origin:")
	client.post(toolCall(2, "get_x", `{}`)).has(503, "id=2", "Retry-After: 1")
	client.post(ping).has(503, "Retry-After: 1")
	v.result(`{}`)
	page.has(200, "id=1")
	eventually(t, "nothing is counted", func() bool { return b.p.requests.Load() == 0 && b.p.buffered.Load() == 0 })
}
