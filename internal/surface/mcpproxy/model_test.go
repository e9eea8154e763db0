package mcpproxy

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

var schedules = flag.Int("schedules", 40, "how many random schedules to play")

// world plays a faulty server and an impatient client against proxies that come and go.
// The client repeats each write until it has a result, and never after.
type world struct {
	t              *testing.T
	random         *rand.Rand
	b              *bench
	client, server *wire

	// working has the requests that the server has read and not answered.
	working []*message
	// waiting maps the client's open requests to their actions. It ignores other answers.
	waiting map[string]string
	// effects counts what the server did, and told is what the client has been told was done.
	effects map[string]int
	told    map[string]bool
	// answered has every id that has had an answer.
	answered map[string]bool
	ids      int
}

func (w *world) connect(ledger store.Store) {
	w.b = newBench(w.t, shop, ledger, Options{Name: "shop", Timeout: 20 * time.Second})
	w.client = w.b.client()
	w.server, w.working, w.waiting = w.b.server(), nil, map[string]string{}
}

func (w *world) call() {
	tool, order := []string{"send_email", "refund", "get_order"}[w.random.IntN(3)], w.random.IntN(3)
	action := fmt.Sprint(tool, order)
	for _, open := range w.waiting {
		if open == action {
			return
		}
	}
	if w.ids++; !w.told[action] || tool == "get_order" {
		w.waiting[fmt.Sprint(w.ids)] = action
		w.client.send(toolCall(w.ids, tool, fmt.Sprintf(`{"order":%d}`, order)))
	}
}

// cancel comes before the client has read what is waiting for it, so it may cross with an answer.
func (w *world) cancel() {
	for id := w.ids; id > 0; id-- {
		if _, open := w.waiting[fmt.Sprint(id)]; open {
			delete(w.waiting, fmt.Sprint(id))
			w.client.send(cancels(id))
			return
		}
	}
}

func (w *world) listen() {
	for synctest.Wait(); len(w.client.lines) > 0; {
		m := w.client.next()
		if w.answered[m.id] || !m.result().Exists() {
			w.t.Fatalf("a second answer, or none at all: %s", m.text)
		}
		if action, open := w.waiting[m.id]; open && !m.result().Get("isError").True() {
			if w.told[action] = true; w.effects[action] == 0 {
				w.t.Fatalf("%s never took effect, but the client got %s", action, m.text)
			}
		}
		w.answered[m.id] = true
		delete(w.waiting, m.id)
	}
}

// work has the server read a request, and take effect at once if it is going to.
func (w *world) work() {
	for synctest.Wait(); len(w.b.servers) > 0; {
		w.server = w.b.server()
	}
	for w.server != nil && len(w.server.lines) > 0 {
		m := w.server.next()
		tool, order := m.params.Get("name").Str(), m.params.Get("arguments", "order").Text()
		result := says("done")
		switch fate := w.random.IntN(6); {
		case m.method != methodCall:
			continue
		case fate == 0:
			result = fails("HTTP 429 Too Many Requests")
		case fate == 1:
			result = fails("HTTP 503")
		case tool == "get_refund":
			result = says(fmt.Sprintf(`{"state":%q}`, map[bool]string{true: "paid", false: "none"}[w.effects["refund"+order] > 0]))
		default:
			if w.effects[tool+order]++; w.effects[tool+order] > 1 && !strings.HasPrefix(tool, "get_") {
				w.t.Fatalf("%s%s took effect twice", tool, order)
			} else if fate == 2 {
				result = fails("HTTP 504")
			}
		}
		w.working = append(w.working, read(answers(m.id, result)))
	}
}

func (w *world) step() {
	switch w.work(); w.random.IntN(16) {
	case 0, 1, 2, 3:
		w.call()
	case 4, 5, 6, 7, 8:
		if len(w.working) > 0 {
			at := w.random.IntN(len(w.working))
			w.server.send(w.working[at].text)
			w.working = append(w.working[:at], w.working[at+1:]...)
		}
		if synctest.Wait(); w.random.IntN(4) == 0 {
			w.cancel()
		}
	case 9:
		w.cancel()
	case 10:
		if w.server != nil {
			w.server.hangUp()
			w.server, w.working = nil, nil
		}
	case 11:
		w.t.Log("the proxy is restarted")
		w.client.hangUp()
		w.b.close()
		w.connect(w.b.ledger)
	case 12:
		// A person looks, and tells the truth.
		open, _ := w.b.ledger.Escalations(context.Background(), store.Filter{OnlyOpen: true})
		for _, e := range open {
			if e.Kind == store.KindUnknownEffect {
				happened := w.effects[e.Tool+read(e.Brief.Arguments).root.Get("order").Text()] > 0
				w.t.Logf("a person says of %s%s that it took effect: %t", e.Tool, e.Brief.Arguments, happened)
				_, _ = w.b.ledger.Decide(context.Background(), e.ID, store.Decision{By: "operator", Choice: map[bool]store.Choice{true: store.Done, false: store.NotDone}[happened]})
			}
		}
	default:
		w.pass(time.Duration(w.random.IntN(30)) * time.Second)
	}
	w.listen()
}

func (w *world) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(min(time.Until(end), 900*time.Millisecond)) {
		w.work()
		w.listen()
	}
}

func TestNoScheduleRepeatsAWriteOrStrandsARequest(t *testing.T) {
	writes := 0
	for seed := range uint64(*schedules) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), effects: map[string]int{}, told: map[string]bool{}, answered: map[string]bool{}}
				w.connect(nil)
				for range 150 {
					w.step()
				}
				if w.pass(2 * time.Minute); len(w.waiting) > 0 {
					t.Errorf("never answered: %v", w.waiting)
				}
				for action := range w.told {
					if !strings.HasPrefix(action, "get_") {
						writes++
					}
				}
			})
		})
	}
	if t.Logf("%d writes were seen through", writes); writes < *schedules {
		t.Error("too few for the test to mean much")
	}
}
