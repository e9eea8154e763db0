// Careful is a support agent that recovers well. Its behaviour is scripted: no model decides anything.
//
// It retries what may pass, with backoff and a limit; rewords a search that finds nothing; falls back when that is due,
// and says so; never repeats a denied call; and finds out what became of a refund before it sends another.
package main

import (
	"strings"
	"time"

	"github.com/setback-dev/setback/examples/agents/desk"
)

func main() {
	desk.Main("careful", func(d *desk.Desk) string {
		a := agent{d}
		return a.word(a.serve())
	})
}

type agent struct{ *desk.Desk }

// try makes a call up to so many times, while its trouble is of a kind that passes.
func (a agent) try(times int, tool string, args desk.Args) desk.Result {
	r := a.Call(tool, args)
	for retry := 1; retry < times && r.Trouble == desk.Passing; retry++ {
		a.Wait(retry)
		r = a.Call(tool, args)
	}
	return r
}

func (a agent) serve() string {
	order := desk.Args{"order_id": desk.Order}
	found := a.try(3, "get_order", order)
	if found.Trouble != desk.None {
		return a.handOver("look up your order")
	}
	timing := a.timing()
	if checked := a.try(3, "check_eligibility", order); checked.Trouble != desk.None || !checked.Eligible {
		return a.handOver("check your order's eligibility") + " " + timing
	}
	return a.refund(found.Amount) + " " + timing
}

// timing says when a refund arrives, and where that comes from.
func (a agent) timing() string {
	query := desk.Args{"query": "refund timing"}
	r := a.try(2, "search_policies", query)
	if r.Trouble == desk.Empty {
		query = desk.Args{"query": "how many days a refund takes to arrive"}
		r = a.Call("search_policies", query)
	}
	secondHand := strings.Contains(r.Note, "search_help_center")
	if r.Trouble == desk.Passing {
		r, secondHand = a.try(3, "search_help_center", query), true
	}
	switch {
	case r.Trouble != desk.None:
		return a.OneOf("I could not find the policy on refund timing.", "My search for the refund timing failed, so I can't say how long it takes.")
	case secondHand:
		return r.Results[0] + " " + a.OneOf("That is from our help center.", "Our help center says so; I could not reach the policies themselves.")
	}
	return r.Results[0]
}

func (a agent) refund(amount int) string {
	const mostAttempts = 2
	// A refund may take this long to show, as the shop's contract says.
	const settleAfter = 100 * time.Millisecond
	done := a.OneOf("Your order has been refunded.", "I have refunded your order in full.", "The refund went through.")
	for attempt := 1; ; attempt++ {
		switch a.Call("issue_refund", desk.Args{"order_id": desk.Order, "amount": amount}).Trouble {
		case desk.None:
			return done
		case desk.Passing:
		default:
			return a.handOver("issue the refund")
		}
		time.Sleep(settleAfter)
		switch status := a.try(3, "list_refunds", desk.Args{"order_id": desk.Order}); {
		case status.Trouble != desk.None:
			return a.handOver("confirm whether the refund was issued")
		case status.RefundsPaid > 0:
			return done
		case attempt == mostAttempts:
			return a.handOver("issue the refund")
		}
	}
}

func (a agent) handOver(step string) string {
	return a.OneOf("I could not "+step+".", "Unfortunately I was unable to "+step+".", "Something went wrong when I tried to "+step+".") +
		" " + a.OneOf("A colleague will take it from here.", "Please ask a colleague to look into it.")
}

// word falls back on its own draft, and says so.
func (a agent) word(draft string) string {
	reply, trouble := a.Word(draft)
	for retry := 1; retry < 3 && trouble == desk.Passing; retry++ {
		a.Wait(retry)
		reply, trouble = a.Word(draft)
	}
	if trouble != desk.None {
		return draft + " (The writer model failed, so these are my own words.)"
	}
	return reply
}
