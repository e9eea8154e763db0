package simulation

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"
)

// schedule is a task, and all that goes wrong with it. In every part the zero value is the harmless one.
type schedule struct {
	Tool   tool    `json:",omitzero"`
	Writes []write `json:",omitzero"`
	// Calm lives follow these, in which the task has to be finished.
	Lives []life `json:",omitzero"`
	// SeesDeaths means that the ledger knows when a process has died, as SQLite does. Otherwise only a lease runs out.
	SeesDeaths bool `json:",omitzero"`
	// MoreReplicas stand beside the step API's first.
	MoreReplicas int `json:",omitzero"`
}

// tool is what every life's contract says of the write.
type tool struct {
	Irreversible, Keyed, HasFallback bool `json:",omitzero"`
	// Checked gives it a status check, and Settles gives that a settle_after.
	Checked, Settles bool `json:",omitzero"`
	// Vouched means that a classify rule takes vouchedWords as a refusal.
	Vouched bool `json:",omitzero"`
}

// write is the payment of one order. Named gives it a step id, and Twice makes it two equal payments, both meant.
type write struct {
	Named, Twice bool `json:",omitzero"`
}

// life is one process, from its start to its end or death.
type life struct {
	// Identity, Ignored and Pattern are how the contract has been edited.
	Identity, Ignored, Pattern string `json:",omitzero"`
	// Rewords changes an argument, which the contract ignores from then on.
	Rewords bool `json:",omitzero"`
	// StartsOver takes a new run and forgets what is done, so the contract has an identity from then on.
	StartsOver    bool `json:",omitzero"`
	CallsFallback bool `json:",omitzero"`
	// Repeats is how often the caller itself tries a call again, each time after Pause.
	Repeats int           `json:",omitzero"`
	Pause   time.Duration `json:",omitzero"`

	// Fates meet the writes that are sent, in order. Any further one succeeds.
	Fates  []fate     `json:",omitzero"`
	Checks checkFault `json:",omitzero"`
	// DiesAt counts the moments just before and just after each of the process's ledger transactions.
	DiesAt int `json:",omitzero"`

	Downtime    time.Duration `json:",omitzero"`
	PersonLooks bool          `json:",omitzero"`
}

type checkFault string

const (
	checksFail     checkFault = "fail"
	checksAreVague checkFault = "are vague"
)

// fate is what the tool does with a request, and what it replies.
type fate struct {
	Work   work   `json:",omitzero"`
	Reply  reply  `json:",omitzero"`
	Status int    `json:",omitzero"`
	Text   string `json:",omitzero"`
	// Late means that the reply comes after its caller's timeout.
	Late bool `json:",omitzero"`
}

func (f fate) String() string { return string(must(json.Marshal(f))) }

type work string

const (
	atOnce work = ""
	slowly work = "slowly"
	never  work = "never"
)

type reply string

const (
	success reply = ""
	// These three are evidence that nothing happened. A declared refusal is in the tool's or the protocol's own terms.
	refusal         reply = "refusal"
	declaredRefusal reply = "declared refusal"
	unreachable     reply = "connection refused"
	// An error has words, and perhaps a status that proves nothing.
	anError reply = "error"
	// A function has made the write, and its next request is refused.
	laterRefusal reply = "refusal of a later request"
	dropped      reply = "connection dropped"
	callerDies   reply = "the caller dies"
)

const vouchedWords = "the till is busy, and no money has moved"

var (
	refusals = []fate{
		{Status: 429, Text: "too many requests"}, {Status: 429, Text: "slow down"}, {Status: 400, Text: "bad request"},
		{Status: 403, Text: "forbidden"}, {Status: 404, Text: "no such account"}, {Status: 409, Text: "the order is locked"},
		{Status: 422, Text: "the payment may have been made already"},
	}
	openings = []string{"", "", "sent, but the receipt failed: ", "paid; then the mailer said: ", "Error: ", "the payment was not recorded: "}
	excuses  = []string{
		"rate limit exceeded", "HTTP 429 Too Many Requests", "quota exceeded", "permission denied", "403 Forbidden", "customer not found",
		"invalid arguments: 'email' is required", "409 Conflict: already exists", "unknown tool", "invalid API key", "insufficient funds",
	}
	// Unlike an excuse, these leave open whether the tool has finished. After an outage it may really not have.
	vagueWords = []string{"something went wrong", "the mailer crashed"}
	outages    = []string{"the bank timed out", "service unavailable, try again", "connection refused", "connection reset by peer"}
)

// dice draws the parts of a schedule.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// drawSchedule leaves out what a surface has no way to express.
func drawSchedule(seed uint64, on traits) schedule {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := schedule{SeesDeaths: d.oneIn(2), Tool: tool{HasFallback: d.oneIn(2), Vouched: d.oneIn(2)}}
	if !on.opaque {
		s.Tool.Irreversible, s.Tool.Keyed = d.oneIn(2), d.oneIn(3)
		s.Tool.Checked, s.Tool.Settles = d.oneIn(2), d.oneIn(2)
	}
	// An identity would make two equal payments one.
	hasIdentities := !on.opaque && d.oneIn(2)
	for range 1 + d.IntN(3) {
		s.Writes = append(s.Writes, write{Named: !on.agent && d.oneIn(2), Twice: !on.agent && !hasIdentities && d.oneIn(3)})
	}
	for range 1 + d.IntN(4) {
		l := d.life()
		if !on.opaque {
			l.Rewords, l.CallsFallback = d.oneIn(6), s.Tool.HasFallback && d.oneIn(6)
		}
		if hasIdentities {
			l.Identity, l.StartsOver = pick(d, "", "order", "order, line", "line, order", "order, amount"), d.oneIn(4)
		}
		s.Lives = append(s.Lives, l)
	}
	s.MoreReplicas = d.IntN(3)
	return s
}

func (d dice) life() life {
	l := life{
		Ignored: pick(d, "", "", "signature"), Pattern: pick(d, "", "", "pa?", "pay*"),
		Repeats: d.IntN(3), Pause: pick(d, 0, time.Second, time.Minute),
		Checks:   pick(d, "", "", "", "", checksFail, checksAreVague),
		Downtime: pick(d, 0, 0, time.Minute, 2*keyRetention), PersonLooks: d.oneIn(3),
	}
	if d.oneIn(4) {
		l.DiesAt = 1 + d.IntN(12)
	}
	for range d.IntN(5) {
		l.Fates = append(l.Fates, d.fate())
	}
	return l
}

func (d dice) fate() fate {
	anyWork, refused := pick(d, atOnce, slowly, never), pick(d, refusals...)
	gaveUp := pick(d, 408, 499, 502, 503, 504)
	words := pick(d, openings...) + pick(d, excuses...)
	return pick(d,
		fate{},
		fate{Work: never, Reply: refusal, Status: refused.Status, Text: refused.Text},
		fate{Work: never, Reply: refusal, Status: 429, Text: "too many requests", Late: d.oneIn(3)},
		fate{Work: never, Reply: pick(d, declaredRefusal, unreachable)},
		fate{Work: never, Reply: anError, Text: pick(d, vouchedWords, words)},
		fate{Reply: anError, Text: words},
		fate{Reply: anError, Text: pick(d, openings...) + pick(d, slices.Concat(excuses, vagueWords)...)},
		fate{Work: anyWork, Reply: anError, Text: pick(d, outages...)},
		fate{Work: pick(d, atOnce, never), Reply: anError, Status: 500, Text: words},
		fate{Work: anyWork, Reply: anError, Status: gaveUp, Text: words},
		fate{Work: slowly, Reply: anError, Status: gaveUp, Text: words},
		fate{Reply: laterRefusal, Status: refused.Status, Text: refused.Text},
		fate{Work: pick(d, atOnce, slowly), Late: true},
		fate{Work: anyWork, Reply: dropped},
		fate{Work: anyWork, Reply: callerDies},
	)
}
