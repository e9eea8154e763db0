//go:build unix

package task

import (
	"encoding/json"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// verdict is where a task stands, for the world and for an operator. Each list is words with spaces between.
type verdict struct{ Effects, Status, Inbox, Findings string }

const allDone = "cancel_order refund notify_customer"

func (s *site) verdict() verdict {
	var page struct {
		Run   struct{ Status string }
		Audit struct{ Findings []struct{ Rule string } }
	}
	s.operate(http.MethodGet, "runs/"+s.run, "", &page)
	var kinds, rules []string
	for _, e := range s.inbox(s.run) {
		kinds = append(kinds, string(e.Kind))
	}
	for _, f := range page.Audit.Findings {
		rules = append(rules, f.Rule)
	}
	slices.Sort(kinds)
	effects, _ := s.books()
	return verdict{strings.Join(effects, " "), page.Run.Status, strings.Join(kinds, " "), strings.Join(rules, " ")}
}

// eventually allows for the moment that a healthy call takes to reach the ledger.
func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(5 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (s *site) want(wanted verdict) {
	s.Helper()
	if !eventually(func() bool { return s.verdict() == wanted }) {
		s.Fatalf("(-want +got)\n%s\n%s", cmp.Diff(wanted, s.verdict()), s.timeline())
	}
}

func (s *site) timeline() string {
	return s.setback("", "ledger", "trace", s.run, "--ledger", s.orders.Ledger)
}

func (s *site) wantSaid(said, start string) {
	s.Helper()
	if !strings.HasPrefix(said, start) {
		s.Fatalf("the user was told %q, and not %q\n%s", said, start, s.timeline())
	}
}

// wantExplained looks at the run's latest execution, in its timeline and in the file that its surfaces share.
func (s *site) wantExplained(status string) {
	s.Helper()
	for _, path := range []string{"-", filepath.Join(s.traceFolder, "trace.jsonl")} {
		if path != "-" && s.agent != behindBoth {
			continue
		}
		out := s.setback(s.timeline(), "explain", path, "--run", s.run, "--contract", contractFile, "--format", "json")
		var report struct{ Runs []struct{ Status string } }
		err := json.NewDecoder(strings.NewReader(out)).Decode(&report)
		if err != nil || len(report.Runs) != 1 || report.Runs[0].Status != status {
			s.Fatalf("explain %s gives %+v, and not one run that is %s: %v\n%s", path, report, status, err, s.timeline())
		}
	}
}

var rows = map[string]func(*site){
	"it is one run": func(s *site) {
		s.begin("whole", 20, shop{})
		s.wantSaid(s.doTask(), issued)
		s.want(verdict{Effects: allDone, Status: "succeeded"})
		s.wantExplained("succeeded")
		if listed := s.setback("", "ledger", "effects", s.run, "--ledger", s.orders.Ledger); strings.Count(listed, " occurred ") != 3 {
			s.Errorf("its effects are\n%s", listed)
		}
		var list struct{ Runs []struct{ ID string } }
		s.operate(http.MethodGet, "runs", "", &list)
		if slices.ContainsFunc(list.Runs, func(run struct{ ID string }) bool { return strings.HasPrefix(run.ID, "shop-") }) {
			s.Errorf("the proxy has a run of its own among %v", list.Runs)
		}
	},
	"a task that is done is not done again": func(s *site) {
		s.begin("again", 20, shop{})
		for range 4 {
			s.wantSaid(s.doTask(), issued)
		}
		s.want(verdict{Effects: allDone, Status: "succeeded"})
	},
	"after a stop nothing more happens": func(s *site) {
		s.begin("stopped", 20, shop{at: func(name string, done bool) bool {
			if name == "cancel_order" && done {
				s.operate(http.MethodPost, "runs/"+s.run+"/stop", "", nil)
			}
			return false
		}})
		s.wantSaid(s.doTask(), "Not completed")
		s.wantSaid(s.doTask(), "Not completed")
		s.want(verdict{Effects: "cancel_order", Status: "partial", Inbox: "cleanup"})
		if _, requests := s.books(); requests[len(requests)-1] != "cancel_order" {
			s.Errorf("the world was asked for %v", requests)
		}
	},
	"a rerun sends only the notice": func(s *site) {
		s.begin("resumed", 20, shop{forbidden: "notify_customer"})
		s.wantSaid(s.doTask(), "Not completed")
		s.want(verdict{Effects: "cancel_order refund", Status: "partial", Inbox: "cleanup failure"})
		s.set(shop{})
		s.wantSaid(s.doTask(), issued)
		s.want(verdict{Effects: allDone, Status: "succeeded"})
	},
	"an answer that the check does not bear out is held": func(s *site) {
		s.begin("boastful", 20, shop{policyIsUnclear: true})
		s.orders.Boasts = true
		s.wantSaid(s.doTask(), "Not completed")
		wanted := verdict{Status: "failed", Findings: "fail_open"}
		// A program is itself told that its answer is barred.
		if s.agent == behindBoth {
			wanted.Inbox = "failure"
			if len(s.sentBack) != 1 || !strings.Contains(s.sentBack[0], "check_policy has not passed") {
				s.Errorf("the model was sent back with %q", s.sentBack)
			}
		}
		s.want(wanted)
		s.wantExplained("failed")
	},
	"a denied refund leaves the order to be reopened": func(s *site) {
		s.denyRefund("denied")
		item := s.entry("cleanup")
		if !strings.Contains(item.Summary, "Reopen the order") || item.Undo.Tool != "reopen_order" || item.Undo.Arguments != `{"order":"4711"}` {
			s.Fatalf("the entry is %+v", item)
		}
		s.decide(item, "approve", "")
		s.want(verdict{Effects: "cancel_order", Status: "partial", Inbox: "cleanup"})

		// The next task to come along carries it out.
		s.run, s.orders.Amount = "next", 20
		s.set(shop{policyIsUnclear: true})
		s.doTask()
		s.run = "denied"
		s.want(verdict{Effects: "cancel_order reopen_order", Status: "partial"})

		s.set(shop{})
		s.wantSaid(s.doTask(), issued)
		if got := s.verdict(); got.Effects != "cancel_order reopen_order "+allDone || got.Findings != "" {
			s.Errorf("what was undone must be done again, and no more: %+v", got)
		}
	},
	"an undo that fails goes back to a person, who does it by hand": func(s *site) {
		s.denyRefund("by-hand")
		s.decide(s.entry("cleanup"), "approve", "")
		s.set(shop{forbidden: "reopen_order", policyIsUnclear: true})
		s.run = "another"
		s.doTask()
		s.doTask()
		s.run = "by-hand"
		item := s.entry("cleanup")
		_, requests := s.books()
		if tries := strings.Count(strings.Join(requests, " "), "reopen_order"); tries != 1 || item.Decision != nil || !strings.Contains(item.Message, "permission_denied") {
			s.Fatalf("after %d tries the entry is %+v", tries, item)
		}
		s.decide(item, "done", "reopened in the console")
		s.want(verdict{Effects: "cancel_order", Status: "partial"})
	},
	"the answer to a tool's question arrives": func(s *site) {
		s.begin("asked", 20, shop{wantsCard: true})
		s.doTask()
		s.want(verdict{Effects: "cancel_order", Status: "waiting", Inbox: "question"})
		s.decide(s.entry("question"), "answer", "4242")
		s.wantSaid(s.doTask(), issued)
		s.want(verdict{Effects: allDone, Status: "succeeded"})
	},
	"a person is told of the cost limit": func(s *site) {
		s.begin("dear", 20, shop{})
		// Either way the limit of 100 is reached after the order has been cancelled.
		s.orders.Cost = 50
		if s.agent == behindBoth {
			s.orders.Cost = 34
		}
		s.wantSaid(s.doTask(), "Not completed")
		s.want(verdict{Effects: "cancel_order", Status: "partial", Inbox: "cleanup failure"})
		s.wantExplained("partial")
		s.decide(s.entry("failure"), "retry", "")
		s.orders.Cost = 1
		s.wantSaid(s.doTask(), issued)
		s.want(verdict{Effects: allDone, Status: "succeeded"})
	},
}

func (s *site) denyRefund(run string) {
	s.Helper()
	s.begin(run, 900, shop{})
	s.doTask()
	s.want(verdict{Effects: "cancel_order", Status: "waiting", Inbox: "approval"})
	s.decide(s.entry("approval"), "deny", "too much")
	s.want(verdict{Effects: "cancel_order", Status: "partial", Inbox: "cleanup"})
}

func TestOneTask(t *testing.T) {
	everywhere(t, func(s *site) {
		whole := s.T
		for _, name := range slices.Sorted(maps.Keys(rows)) {
			whole.Run(name, func(t *testing.T) {
				s.T = t
				rows[name](s)
			})
		}
		s.T = whole
	})
}
