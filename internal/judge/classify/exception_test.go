package classify

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func TestExceptionsAreRead(t *testing.T) {
	const transient = failure.TransientInfrastructure
	refused, timedOut := strings.Fields("ConnectionError ConnectionRefusedError OSError"), []string{"TimeoutError"}
	for name, test := range map[string]struct {
		raised Exception
		status int
		class  failure.Class
		fate   contract.Fate
	}{
		"refused":                   {Exception{Types: refused, Method: "POST"}, 0, transient, contract.Unsent},
		"refused after a redirect":  {Exception{Types: refused, Redirected: true}, 0, transient, contract.Accepted},
		"refused after a retry":     {Exception{Types: refused, Retried: true}, 0, transient, contract.Unanswered},
		"a read refused":            {Exception{Types: refused, Method: "GET"}, 0, transient, contract.Accepted},
		"no connection in time":     {Exception{Types: []string{"Timeout", "ConnectTimeout"}}, 0, transient, contract.Unsent},
		"no reply in time":          {Exception{Types: timedOut}, 0, failure.Timeout, contract.Unanswered},
		"no reply after a redirect": {Exception{Types: timedOut, Redirected: true}, 0, failure.Timeout, contract.Unanswered},
		"dropped":                   {Exception{Types: []string{"ConnectionError"}}, 0, transient, contract.Unanswered},
		"interrupted":               {Exception{Types: append([]string{"KeyboardInterrupt"}, refused...)}, 0, failure.Cancelled, contract.Unanswered},
		"a status":                  {Exception{Types: refused}, 429, "", 0},
		"a status after a redirect": {Exception{Redirected: true}, 403, "", contract.Accepted},
		"a status after a retry":    {Exception{Retried: true}, 429, "", contract.Unanswered},
		"refused after a write":     {Exception{Types: []string{"ECONNREFUSED"}, WritesSent: 1}, 0, transient, contract.Unanswered},
		"the only write's status":   {Exception{WritesSent: 1}, 429, "", 0},
		"a second write's status":   {Exception{WritesSent: 2}, 429, "", contract.Unanswered},
		"another type":              {Exception{Types: []string{"KeyError"}}, 0, "", 0},
	} {
		if class, fate := test.raised.Read(test.status); class != test.class || fate != test.fate {
			t.Errorf("%s: got %q and fate %d, want %q and %d", name, class, fate, test.class, test.fate)
		}
	}
}

func TestEveryExceptionTypeHasAClassAndAFate(t *testing.T) {
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	for _, known := range exceptionTypes() {
		if rules.Family(known.class) == "" || known.fate == 0 || strings.ContainsAny(known.name, ", ") {
			t.Errorf("exception.txt gives %+v", known)
		}
	}
}
