package stepapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.uber.org/goleak"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/live/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const lease = 2 * time.Second

var testContract = sync.OnceValue(func() *contract.Contract {
	c, err := contract.Parse("test", []byte(`
tools:
  - {match: "get_*", effect: read}
  - {match: send_mail, effect: irreversible, cleanup: Send a correction}
  - {match: checkout, effect: idempotent}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 24h}}
  - match: refund
    effect: irreversible
    approval_when: args.amount > 500
    verify:
      tool: get_refund
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 2s
fallback_rules:
  - {from: get_live_rate, to: get_saved_rate, after_failures: 1, constraints: [final_answer_requires_source_disclosure]}
`))
	if err != nil {
		panic(err)
	}
	return c
})

type object = map[string]any

// cluster is replicas on one ledger, inside a synctest bubble.
type cluster struct {
	t        *testing.T
	opts     Options
	store    store.Store
	replicas []*Handler
	trace    bytes.Buffer
	requests int
	starts   uint64
	// deliver carries a request. The default takes it to the first replica.
	deliver func(path string, request object) *reply
}

func inCluster(t *testing.T, replicas int, opts Options, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, opts: opts, store: store.NewMemory(time.Now), replicas: make([]*Handler, replicas)}
		c.deliver = func(path string, request object) *reply { return c.post(0, path, request) }
		for i := range c.replicas {
			c.restart(i)
		}
		test(c)
	})
}

func (c *cluster) restart(replica int) {
	opts := engine.Options{Contract: testContract(), Store: c.store, Lease: lease, Journal: true, Rand: rand.New(rand.NewPCG(c.starts, 1)).Float64}
	c.starts++
	if len(c.replicas) == 1 {
		opts.Trace = &c.trace
	}
	guard := engine.New(opts)
	c.t.Cleanup(func() { _ = guard.Close() })
	c.replicas[replica] = New(guard, c.opts)
}

type reply struct {
	instruction
	Status int     `json:"-"`
	Body   string  `json:"-"`
	Error  refusal `json:"error"`
}

func postTo(h http.Handler, path, body string) *reply {
	request, recorder := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	h.ServeHTTP(recorder, request)
	r := &reply{Status: recorder.Code, Body: recorder.Body.String()}
	if err := json.Unmarshal(recorder.Body.Bytes(), r); err != nil {
		panic(fmt.Sprintf("%s answered %q: %v", path, r.Body, err))
	}
	return r
}

// post holds every exchange of every test to the description.
func (c *cluster) post(replica int, path string, request object) *reply {
	c.t.Helper()
	body := string(steps.Encode(request))
	r := postTo(c.replicas[replica], path, body)
	response := "default"
	if r.Status == http.StatusOK {
		response = "200"
		conforms(c.t, path, "requestBody", body)
	}
	conforms(c.t, path, "responses/"+response, r.Body)
	return r
}

var schemas = struct {
	sync.Mutex
	compiled map[string]*jsonschema.Schema
}{compiled: map[string]*jsonschema.Schema{}}

func conforms(t *testing.T, path, part, body string) {
	t.Helper()
	schemas.Lock()
	defer schemas.Unlock()
	if schemas.compiled[path+part] == nil {
		document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(OpenAPI()))
		closeObjects(document)
		location := "#/paths/" + strings.ReplaceAll(path, "/", "~1") + "/post/" + part
		if ref, shared := lookUp(document, location)["$ref"].(string); shared {
			location = ref
		}
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("urn:steps", document); err != nil {
			t.Fatal(err)
		}
		schemas.compiled[path+part] = compiler.MustCompile("urn:steps" + location + "/content/application~1json/schema")
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err = cmp.Or(err, schemas.compiled[path+part].Validate(value)); err != nil {
		t.Fatalf("%s %s is not as described: %v\n%s", path, part, err, body)
	}
}

// closeObjects makes a field that is not described an error in replies too.
func closeObjects(node any) {
	members, _ := node.(object)
	if members["properties"] != nil {
		members["additionalProperties"] = false
	}
	for _, member := range members {
		closeObjects(member)
	}
}

func lookUp(document any, pointer string) object {
	node, _ := document.(object)
	for _, name := range strings.Split(pointer, "/")[1:] {
		node, _ = node[strings.ReplaceAll(name, "~1", "/")].(object)
	}
	return node
}

var theRun = object{"id": "run"}

func (c *cluster) opening(call object) object {
	c.requests++
	return object{"request_id": fmt.Sprint(c.requests), "run": theRun, "call": call}
}

func (c *cluster) begin(call object) *reply { return c.deliver("/v1/steps/begin", c.opening(call)) }

func (c *cluster) end(told *reply, outcome object) *reply {
	return c.deliver("/v1/steps/end", object{"cursor": told.Cursor, "outcome": outcome})
}

// drive is a whole client. It returns the last instruction.
func (c *cluster) drive(told *reply, tool func(*reply) object) *reply {
	c.t.Helper()
	for range 100 {
		switch told.Action {
		case "send", "check":
			told = c.end(told, tool(told))
		case "pause":
			time.Sleep(max(told.Delay.Duration(), lease/4))
			told = c.deliver("/v1/steps/begin", object{"cursor": told.Cursor})
		default:
			return told
		}
	}
	c.t.Fatalf("the step does not end: %s", told.Body)
	return nil
}

// call drives an outermost step, and acknowledges its result.
func (c *cluster) call(call object, tool func(*reply) object) *reply {
	c.t.Helper()
	told := c.drive(c.begin(call), tool)
	if told.NeedsAck {
		c.deliver("/v1/steps/ack", object{"cursor": told.Cursor})
	}
	return told
}

func (c *cluster) decide(told *reply, choice store.Choice, text string) {
	c.t.Helper()
	d := store.Decision{Choice: choice, By: "operator", Text: text}
	if choice == store.Done {
		d.Text, d.Result = "", text
	}
	if _, err := c.store.Decide(c.t.Context(), told.Failure.Escalation, d); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) expect(r *reply, parts ...string) *reply {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Body, part) {
			c.t.Fatalf("want %s in %d %s", part, r.Status, r.Body)
		}
	}
	return r
}

const (
	send = `"action":"send"`
	done = `"action":"done"`
	stop = `"action":"stop"`
)

var (
	mail     = object{"tool": "send_mail", "arguments": object{"to": "a"}}
	timedOut = object{"error": "no reply", "error_class": "timeout"}
)

func refund(amount int) object {
	return object{"tool": "refund", "arguments": object{"order": "A1", "amount": amount}, "tools": []string{"get_refund"}}
}

func (c *cluster) never(told *reply) object {
	c.t.Fatalf("the client was told %s", told.Body)
	return nil
}
