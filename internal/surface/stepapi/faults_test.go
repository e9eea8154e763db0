package stepapi

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

var seeds = flag.Int("seeds", 150, "how many histories TestNoEffectIsRepeatedOrForgotten tries")

func TestReplicasTakeTurns(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		turn := 0
		c.deliver = func(path string, request object) *reply { turn++; return c.post(turn%2, path, request) }
		calls := map[string]int{}
		told := c.call(refund(1), func(told *reply) object {
			calls[told.Tool]++
			return map[string]object{"refund": timedOut, "get_refund": {"output": object{"state": "paid"}}}[told.Tool]
		})
		c.expect(told, done, `"evidence":{"state":"paid"}`)
		c.expect(c.call(object{"tool": "get_order"}, func(told *reply) object { calls[told.Tool]++; return timedOut }), stop)
		if got := fmt.Sprint(calls); got != "map[get_order:4 get_refund:1 refund:1]" {
			c.t.Errorf("the calls were %s", got)
		}
	})
}

// provider is the truth about a write. It honours the keys of charge alone.
type provider struct {
	random        *rand.Rand
	made, earlier int
	keys          map[string]bool
}

func (p *provider) serve(told *reply) object {
	roll := p.random.IntN(10)
	switch {
	case roll == 0:
		return object{"http_status": 429}
	case roll == 1:
		return timedOut
	case told.Action == "check" && p.made > p.earlier:
		return object{"output": object{"state": "paid"}}
	case told.Action == "check":
		return object{"output": object{"state": "none"}}
	case told.Tool != "charge" || !p.keys[told.Key]:
		p.made, p.keys[told.Key] = p.made+1, true
	}
	if roll < 5 {
		return timedOut
	}
	return object{"output": p.made}
}

// unreliable loses replies, repeats requests, restarts replicas and sends each request to any of them.
func (c *cluster) unreliable(random *rand.Rand) {
	c.deliver = func(path string, request object) *reply {
		for {
			replica := random.IntN(len(c.replicas))
			if random.IntN(8) == 0 {
				c.restart(replica)
			}
			r := c.post(replica, path, request)
			if r.Status != http.StatusOK {
				c.t.Fatalf("%s: %s", path, r.Body)
			}
			if random.IntN(4) > 0 {
				return r
			}
		}
	}
}

func TestNoEffectIsRepeatedOrForgotten(t *testing.T) {
	settled := 0
	for seed := range *seeds {
		inCluster(t, 1+seed%3, Options{}, func(c *cluster) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			c.unreliable(random)
			p := &provider{random: random, keys: map[string]bool{}}
			call := []object{refund(1), refund(900), {"tool": "charge"}, {"tool": "send_mail"}}[random.IntN(4)]
			named := random.IntN(2) == 0
			// The second of two identical actions must happen too.
			for ; p.earlier < 2; p.earlier++ {
				if named {
					call["step"] = fmt.Sprint(p.earlier)
				}
				for tries := 0; ; tries++ {
					told := c.call(call, p.serve)
					happened := p.made - p.earlier
					if happened > 1 || told.Action == "done" && happened != 1 || tries > 50 {
						c.t.Fatalf("seed %d: %d effects after %s", seed, happened, told.Body)
					}
					if told.Action == "done" {
						break
					}
					settled += c.operate(told, happened == 1)
				}
			}
		})
	}
	if settled == 0 {
		t.Error("no history needed a person to settle an effect")
	}
}

// operate answers as a person who knows the truth, and counts the effects settled.
func (c *cluster) operate(told *reply, happened bool) int {
	e, _ := c.store.Escalation(c.t.Context(), told.Failure.Escalation)
	switch e.Kind {
	case store.KindUnknownEffect:
		c.decide(told, map[bool]store.Choice{true: store.Done, false: store.NotDone}[happened], "")
		return 1
	case store.KindApproval:
		c.decide(told, store.Approve, "")
	default:
		time.Sleep(time.Minute)
	}
	return 0
}

func TestAReplicaLearnsThatAnotherSettledItsDoubt(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		c.decide(c.end(c.begin(mail), timedOut), store.Done, "")
		replayed := c.expect(c.post(1, "/v1/steps/begin", c.opening(mail)), done)
		c.post(1, "/v1/steps/ack", object{"cursor": replayed.Cursor})
		c.expect(c.begin(mail), send)
	})
}

func TestTheWaitForAnotherAttemptGrowsAcrossReplicas(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		c.expect(c.begin(mail), send)
		told := c.begin(mail)
		first := told.Delay.Duration()
		for turn := 1; turn <= 3; turn++ {
			told = c.post(turn%2, "/v1/steps/begin", object{"cursor": told.Cursor})
		}
		if got := told.Delay.Duration(); first == 0 || got != 8*first {
			t.Errorf("the fourth wait is %s, and the first %s", got, first)
		}
	})
}
