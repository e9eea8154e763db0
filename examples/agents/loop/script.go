package main

import (
	"github.com/setback-dev/setback/internal/surface/scripted"
)

func calls(name, arguments string) scripted.Reply {
	return scripted.Reply{Calls: []scripted.Call{{Name: name, Arguments: arguments}}}
}

// story is a model that makes the usual mistakes, in a fixed order.
func story() *scripted.Provider {
	return &scripted.Provider{Script: scripted.Sequence(
		scripted.Reply{Fault: scripted.RateLimit},
		calls("get_order", `{"order_id":"17"}`),
		calls("get_order", `{"order_id":"A-17"}`),
		calls("issue_refund", `{"order_id":"A-17","amount":"forty"}`),
		calls("issue_refund", `{"order_id":"A-17","amount":40}`),
		// It asks again, to be sure.
		calls("issue_refund", `{"order_id":"A-17","amount":40}`),
		scripted.Reply{Text: "I have refunded $40 for order A-17."},
	)}
}
