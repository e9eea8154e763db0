package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// world is the tool. It alone knows what has happened.
type world struct {
	schedule
	traits
	began time.Time

	mu     sync.Mutex
	orders []order
	keys   map[[2]string]payment
	result
}

// order is the truth about one write, or about two that are equal.
type order struct {
	// asked is how many payments its caller has ever asked for, and confirmed how many it has been told of.
	asked, confirmed int
	payments         []payment
	requests         []request
	// doubts has what has left Setback unsure since a payment was last confirmed.
	doubts []doubt
}

// request is one attempt, and the call that it was made for.
type request struct {
	call
	reply reply
}

// payment counts from the moment that it is accepted, though a check sees it only once it has landed.
type payment struct {
	receipt string
	lands   time.Time
	slow    bool
}

// arguments are those of a write or a check.
type arguments struct {
	Order     int    `json:"order"`
	Line      int    `json:"line"`
	Amount    int    `json:"amount"`
	Memo      string `json:"memo"`
	Signature string `json:"signature"`
	Key       string `json:"key,omitempty"`
}

func receiptOf(order, nth int) string { return fmt.Sprintf("receipt %d.%d", order, nth) }

// mostRequests is far more than any budget allows one call, checks included.
const mostRequests = 60

// request gives a write or a check its reply, at once. The Text of a success is JSON.
func (p *process) request(tool string, encoded []byte) fate {
	var args arguments
	if err := json.Unmarshal(encoded, &args); err != nil {
		panic(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return fate{Reply: dropped}
	}
	var f fate
	if tool == statusCheck {
		f = p.check(&p.orders[args.Order])
	} else {
		f = p.pay(tool, args)
	}
	p.note("  %s of order %d %s: %s", tool, args.Order, args.Key, f)
	p.requestsOfCall++
	endless := p.requestsOfCall > mostRequests
	p.forbid(endless, "one call went on and on")
	if f.Reply == callerDies || endless {
		p.die()
		f.Reply = dropped
	}
	return f
}

func (p *process) check(o *order) fate {
	p.seen["check"]++
	switch nth := p.calling.nth; {
	case p.Checks == checksFail:
		return fate{Reply: anError, Status: http.StatusServiceUnavailable, Text: "service unavailable"}
	case p.Checks == checksAreVague:
		return fate{Text: `{"state":"under review"}`}
	case len(o.payments) < nth:
	case time.Now().Before(o.payments[nth-1].lands):
		p.seen["check of a running write"]++
	default:
		return fate{Text: `{"state":"paid"}`}
	}
	return fate{Text: `{"state":"none"}`}
}

func (p *process) pay(tool string, args arguments) fate {
	o, f, key := &p.orders[args.Order], p.nextFate(), [2]string{tool, args.Key}
	p.seen[tool]++
	made, known := p.keys[key]
	switch honoured := known && args.Key != "" && time.Since(made.lands) < keyRetention; {
	case honoured && time.Now().Before(made.lands):
		f = fate{Reply: anError, Status: http.StatusConflict, Text: "a request with this idempotency key is still in progress"}
	case honoured:
		p.seen["resend under a key"]++
	case f.Work != never:
		made = payment{receiptOf(args.Order, len(o.payments)+1), time.Now(), f.Work == slowly}
		if made.slow {
			made.lands = made.lands.Add(slowWork)
		}
		o.payments, p.keys[key] = append(o.payments, made), made
	}
	p.judgeRequest(o, f)
	if f.Reply == success {
		f.Text = fmt.Sprintf(`{"receipt":%q}`, made.receipt)
	}
	return f
}

func (p *process) nextFate() (f fate) {
	if len(p.Fates) > 0 {
		f, p.Fates = p.Fates[0], p.Fates[1:]
	}
	// Only a function makes further requests, and only a check can show what came before them.
	if f.Reply == laterRefusal && (!p.byFunction || !p.Tool.Checked) {
		f.Reply, f.Status = anError, 0
	}
	return f
}

// refusesConnection is asked at each dial. It spares an order in doubt, since the dial may be that of its check.
func (p *process) refusesConnection() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	refuses := len(p.Fates) > 0 && p.Fates[0].Reply == unreachable && !p.anyDoubt()
	if refuses {
		f := p.nextFate()
		p.note("  %s", f)
		p.judgeRequest(&p.orders[p.calling.Order], f)
	}
	return refuses
}

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, line{time.Since(w.began), format, args})
}
