package link_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/link"
)

func TestWhichWritesAreOneInOtherWords(t *testing.T) {
	rules, err := contract.Parse("c.yaml", []byte("tools: [{match: pay, effect: write}]"))
	if err != nil {
		t.Fatal(err)
	}
	pay := func(arguments string) *call.Call {
		return call.Describe(rules, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: "pay", Arguments: "{" + arguments + "}"}})
	}
	for want, pairs := range map[bool][][2]string{
		true: {
			{`"order_id":"A-1","memo":"broken"`, `"memo":"Damaged in transit","order_id":"A-1"`},
			{`"payee":"Acme","amount":40,"note":"rent"`, `"payee":"ACME","amount":40.00,"note":"second try","rush":true`},
			{`"order_id":7,"notify":true`, `"order_id":"7","notify":false`},
			{`"email":"ann@example.com","body":"Sent."`, `"email":"ann@example.com","body":"It is on its way."`},
			{`"text":"Order 17 has shipped"`, `"text":"Order 17 has now shipped, on 3 May"`},
			{`"order_id":1,"why":"it broke on the way here"`, `"order_id":1,"why":"damage"`},
			{`"order_id":1,"details":{"reason":"late"}`, `"order_id":1`},
		},
		false: {
			{`"order_id":"A-1","memo":"broken"`, `"order_id":"A-2","memo":"broken"`},
			{`"order_id":1,"amount":40`, `"invoice_id":2,"amount":40`},
			{`"account":"main","payee":"Acme Trading Company of Leeds","amount":40`, `"account":"main","payee":"Zeta Trading Company of Leeds","amount":40`},
			{`"order_id":1,"amount":40`, `"order_id":1,"amount":400`},
			{`"from":"a","to":"b","amount":5`, `"from":"b","to":"a","amount":5`},
			{`"to":["ann"],"text":"Hello"`, `"to":["bob"],"text":"Hello"`},
			{`"channel":"ops","text":"Order 17 has shipped"`, `"channel":"ops","text":"Order 18 has shipped"`},
			{`"project":"web","title":"Fix the login"`, `"project":"web","title":"Add a dark mode"`},
			{`"message_id":"a","amount":5,"unit":"usd"`, `"message_id":"b","amount":5,"unit":"usd"`},
		},
	} {
		for _, pair := range pairs {
			if a, b := pay(pair[0]), pay(pair[1]); link.Rewords(a, b) != want || link.Rewords(b, a) != want {
				t.Errorf("%s and %s: want %t", pair[0], pair[1], want)
			}
		}
	}
}
