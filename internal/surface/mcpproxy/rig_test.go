package mcpproxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

func TestMain(m *testing.M) {
	if serveAsChild() {
		return
	}
	goleak.VerifyTestMain(m)
}

const shop = `
version: 1
tools:
  - {match: "get_*", effect: read}
  - {match: "search*", effect: read}
  - {match: send_email, effect: write}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 24h}}
  - {match: wire_money, effect: irreversible, approval_when: args.amount > 500}
  - match: refund
    effect: irreversible
    verify:
      tool: get_refund
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 5s
fallback_rules:
  - {from: search, to: search_archive, allowed_when: [transient_infrastructure], after_failures: 2}
`

// modern is the _meta of a request in revision 2026-07-28, without its braces.
const modern = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`

func toolCall(id any, tool, arguments string, more ...string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, id, tool, arguments, strings.Join(append([]string{""}, more...), ","))
}

func ask(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":%s}`, id, method, params)
}

func answers(id any, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, result)
}

func says(text string) string  { return TextReply(text, false).Result }
func fails(text string) string { return TextReply(text, true).Result }

// syncBuffer is a trace or a log.
type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// bench is a proxy on a real engine, whose ledger outlives it.
type bench struct {
	t          testing.TB
	p          *Proxy
	guard      *engine.Guard
	ledger     store.Store
	trace, log syncBuffer
	// servers yields each stdio server that the proxy starts. The test plays it.
	servers chan *wire
	closed  sync.Once
}

func newBench(t testing.TB, policy string, ledger store.Store, options Options) *bench {
	t.Helper()
	c, err := contract.Parse("recovery.yaml", []byte(policy+"\n"))
	if policy == "" {
		c, err = contract.Load(contract.Default)
	}
	if err != nil {
		t.Fatal(err)
	}
	if ledger == nil {
		ledger = store.NewMemory(nil)
	}
	b := &bench{t: t, ledger: ledger, servers: make(chan *wire, 100)}
	b.guard = engine.New(engine.Options{Contract: c, Store: ledger, Trace: &b.trace, OnError: func(err error) { t.Errorf("the engine reports: %v", err) }})
	if options.Upstream == nil && options.Start == nil {
		options.Start = b.start
	}
	options.Log = func(line string) { _, _ = fmt.Fprintln(&b.log, line) }
	if b.p, err = New(b.guard, options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.close)
	return b
}

// close also checks that nothing is still held.
func (b *bench) close() {
	b.closed.Do(func() {
		b.p.Close(cancelledContext)
		_ = b.guard.Close()
		p := b.p
		p.mu.Lock()
		defer p.mu.Unlock()
		if held := fmt.Sprint(len(p.open), len(p.calls), p.parked.taken.Load(), len(p.receipts.all()), len(p.deserted), p.runs.Len()); held != "0 0 0 0 0 0" {
			b.t.Errorf("exchanges, calls, waiting attempts, receipts, deserted calls and runs left: %s", held)
		}
	})
}

func (b *bench) start() (*Process, error) {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	server := newWire(b.t, "server", stdin, stdout)
	dead := make(chan struct{})
	server.hangUp = sync.OnceFunc(func() {
		_, _ = stdin.Close(), stdout.Close()
		close(dead)
	})
	go func() {
		<-server.drained
		server.hangUp()
	}()
	b.servers <- server
	return &Process{In: in, Out: out, Signal: func(bool) { server.hangUp() }, Wait: func() error {
		<-dead
		return errors.New("exit status 1")
	}}, nil
}

// patient is longer than anything that a test waits for, on the virtual clock or on a slow machine.
const patient = 2 * time.Minute

func (b *bench) server() *wire {
	b.t.Helper()
	select {
	case server := <-b.servers:
		return server
	case <-time.After(patient):
		b.t.Fatal("no server was started")
		return nil
	}
}

// client connects over stdio. Its hangUp returns once the proxy has ended the session.
func (b *bench) client() *wire {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	client := newWire(b.t, "client", out, in)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := b.p.ServeStdio(ctx, stdin, stdout); err != nil {
			b.t.Errorf("ServeStdio: %v", err)
		}
		_, _ = stdin.Close(), stdout.Close()
	}()
	client.hangUp = func() {
		_ = in.Close()
		<-done
	}
	client.deafen = func() { _ = out.Close() }
	b.t.Cleanup(func() {
		cancel()
		client.hangUp()
	})
	return client
}

// onVirtualClock runs a test that plays both the stdio client and the stdio server.
func onVirtualClock(t *testing.T, policy string, options Options, test func(t *testing.T, b *bench, client, server *wire)) {
	t.Helper()
	withLimits(t, policy, options, func(*Proxy) {}, test)
}

func withLimits(t *testing.T, policy string, options Options, lower func(*Proxy), test func(t *testing.T, b *bench, client, server *wire)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, policy, nil, options)
		lower(b.p)
		client := b.client()
		test(t, b, client, b.server())
	})
}

// wire is one end of a stdio connection.
type wire struct {
	t       testing.TB
	name    string
	out     io.Writer
	lines   chan string
	drained chan struct{}

	hangUp, deafen func()
}

func newWire(t testing.TB, name string, in io.Reader, out io.Writer) *wire {
	w := &wire{t: t, name: name, out: out, lines: make(chan string, 10_000), drained: make(chan struct{})}
	go func() {
		defer close(w.drained)
		for lines := bufio.NewReader(in); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			w.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return w
}

func (w *wire) send(lines ...string) {
	w.t.Helper()
	w.t.Logf("%s the %s sends %.200s", time.Now().Format(time.TimeOnly), w.name, strings.Join(lines, " "))
	if _, err := io.WriteString(w.out, strings.Join(lines, "\n")+"\n"); err != nil {
		w.t.Fatalf("the %s cannot write: %v", w.name, err)
	}
}

func (w *wire) next() *message {
	w.t.Helper()
	select {
	case line := <-w.lines:
		w.t.Logf("%s the %s reads %.200s", time.Now().Format(time.TimeOnly), w.name, line)
		return read(line)
	case <-time.After(patient):
		w.t.Fatalf("the %s got nothing", w.name)
		return nil
	}
}

// gets checks the next line byte for byte.
func (w *wire) gets(want string) {
	w.t.Helper()
	if got := w.next().text; got != want {
		w.t.Fatalf("the %s got\n%.2000s\nwant\n%.2000s", w.name, got, want)
	}
}

// has checks that the next line has the fields.
func (w *wire) has(fields ...string) *message {
	w.t.Helper()
	m := w.next()
	check(w.t, m, fields...)
	return m
}

// reply answers the next request, which must have the fields.
func (w *wire) reply(result string, fields ...string) *message {
	w.t.Helper()
	m := w.has(fields...)
	w.send(answers(m.id, result))
	return m
}

// getsNothing needs the virtual clock.
func (w *wire) getsNothing() {
	w.t.Helper()
	synctest.Wait()
	select {
	case line := <-w.lines:
		w.t.Fatalf("the %s got %.2000s", w.name, line)
	default:
	}
}

// check takes fields as PATH=TEXT or PATH~PART, where a path's steps are joined by spaces.
// A number is an index, and "why" stands for the diagnosis.
func check(t testing.TB, m *message, fields ...string) {
	t.Helper()
	for _, field := range fields {
		at := strings.IndexAny(field, "=~")
		got, want := lookUp(m, field[:at]).Text(), field[at+1:]
		if field[at] == '=' && got != want || !strings.Contains(got, want) {
			t.Fatalf("want %s, got %q in\n%.3000s", field, got, m.text)
		}
	}
}

func lookUp(m *message, path string) jsontree.Value {
	v := m.root
	for name := range strings.FieldsSeq(path) {
		switch {
		case name == "why":
			v = m.result().Or(m.fault().Get("data")).Get("_meta", metaDiagnosis)
		case v.Kind() == jsontree.Array:
			items, i := v, byte('0')
			v = jsontree.Value{}
			for item := range items.Items() {
				if i++; i-1 == name[0] {
					v = item
				}
			}
		default:
			v = v.Get(name)
		}
	}
	return v
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}
