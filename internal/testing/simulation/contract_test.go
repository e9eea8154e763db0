package simulation

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/judge/contract"
)

const primary, fallback, statusCheck = "pay", "pay_by_post", "get_payment"

// The contract tells the truth about time: slow work is over before settle_after, and a key lasts its retention.
const (
	timeout      = 2 * time.Second
	slowWork     = 5 * time.Second
	settleAfter  = 6 * time.Second
	keyRetention = time.Hour
)

func contractText(t tool, l life) string {
	terms := []string{"effect: write", "ignore_arguments: [" + l.Ignored + "]"}
	if t.Irreversible {
		terms[0] = "effect: irreversible"
	}
	if l.Identity != "" {
		terms = append(terms, "identity: {arguments: ["+l.Identity+"]}")
	}
	if t.Keyed {
		terms = append(terms, fmt.Sprintf("idempotency: {argument: key, retention: %s}", keyRetention))
	}
	if t.Checked {
		verify := "tool: " + statusCheck + `, arguments: {order: args.order}, occurred_when: result.state == "paid", not_occurred_when: result.state == "none"`
		if t.Settles {
			verify += ", settle_after: " + settleAfter.String()
		}
		terms = append(terms, "verify: {"+verify+"}")
	}
	text := fmt.Sprintf("version: 1\nmodels: {reply_timeout: %s}\ntools:\n  - {match: %s, effect: read}\n", timeout, statusCheck)
	for _, pattern := range []string{fallback, cmp.Or(l.Pattern, primary)} {
		text += fmt.Sprintf("  - {match: %q, %s}\n", pattern, strings.Join(terms, ", "))
	}
	if t.HasFallback {
		text += fmt.Sprintf("fallback_rules: [{from: %s, to: %s, after_failures: 1}]\n", primary, fallback)
	}
	if t.Vouched {
		text += fmt.Sprintf("classify: [{when: '(result.error + result.output).contains(%q)', error_class: rate_limited, effect: not_occurred}]\n", vouchedWords)
	}
	return text
}

// Compiling a contract takes longer than playing a schedule.
var (
	engineContract  = cached(func(text []byte) (*contract.Contract, error) { return contract.Parse("contract", text) })
	libraryContract = cached(setback.ParseContract)
)

func cached[T any](parse func([]byte) (T, error)) func(string) T {
	var parsed sync.Map
	return func(text string) T {
		c, found := parsed.Load(text)
		if !found {
			c = must(parse([]byte(text)))
			parsed.Store(text, c)
		}
		return c.(T)
	}
}

// must is for what fails only if the simulation itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
