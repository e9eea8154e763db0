package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// withAndWithoutSession runs a test as a caller that names its session, and as one that names nothing.
func withAndWithoutSession(t *testing.T, s setup, test func(r *rig, ask func(members ...string) *answer)) {
	for name, session := range map[string]string{"in a session": "s-1", "in none": ""} {
		t.Run(name, func(t *testing.T) {
			in(t, dialect.Responses, s, func(r *rig) {
				test(r, func(members ...string) *answer {
					return r.send(r.request(r.body(true, members...), "Session-Id", session))
				})
			})
		})
	}
}

func failing(times int, fault scripted.Fault) scripted.Script {
	return func(r *scripted.Request) scripted.Reply {
		if r.Turn < times {
			return scripted.Reply{Fault: fault, Interval: pace}
		}
		return scripted.Reply{Interval: pace}
	}
}

func (r *rig) inbox() []store.Escalation {
	// A recovery closes its entries a moment later.
	time.Sleep(time.Second)
	open, err := r.guard.Store().Escalations(r.Context(), store.Filter{OnlyOpen: true})
	r.must(err)
	return open
}

// outcome requires a trace of one run with one episode.
func (r *rig) outcome(want audit.Outcome) {
	r.Helper()
	if runs := r.audit(); len(runs) != 1 || len(runs[0].Episodes) != 1 || runs[0].Episodes[0].Outcome != want {
		r.Errorf("want one episode that is %s:\n%s", want, &r.trace)
	}
}

func TestACallersOwnRetriesOutlastAnOutage(t *testing.T) {
	const failures = 12
	for _, fault := range []scripted.Fault{scripted.ServerError, scripted.Overloaded, scripted.RateLimit, scripted.Reset, scripted.Cut, scripted.LateError} {
		t.Run(string(fault), func(t *testing.T) {
			withAndWithoutSession(t, setup{primary: failing(failures, fault)}, func(r *rig, ask func(...string) *answer) {
				started := time.Now()
				for a, sent := ask(), 0; a.reply == nil; a = ask() {
					if a.Header.Get("X-Should-Retry") != "" || a.Header.Get("Retry-After") != "" || r.primary.Count() == sent {
						r.Fatalf("the caller was held back after %d requests: %s", sent, a)
					}
					sent = r.primary.Count()
				}
				if r.counts(failures+1, 0); time.Since(started) > failures*time.Second {
					r.Errorf("it took %s", time.Since(started))
				}
				if open := r.inbox(); len(open) > 0 {
					r.Errorf("the inbox still has %+v", open)
				}
				r.outcome(audit.Recovered)
			})
		})
	}
}

func TestCodexIsAskedToWaitForAConnection(t *testing.T) {
	in(t, dialect.Responses, setup{adjust: func(r *rig) { r.options.Upstream.Host = "absent" }}, func(r *rig) {
		const codexsAttempts = 30
		ask := func() *answer { return r.send(r.request(r.body(true), "Originator", "codex_exec")) }
		started := time.Now()
		for range codexsAttempts {
			wait, err := time.ParseDuration(ask().Header.Get("Retry-After") + "s")
			if r.must(err); wait > time.Since(started) {
				r.Fatalf("it is to wait %s after %s", wait, time.Since(started))
			}
			time.Sleep(wait)
		}
		if other := r.stream(); time.Since(started) < 30*time.Minute || other.Header.Get("Retry-After") != "" {
			r.Errorf("Codex gives up after %s, and another caller gets %s", time.Since(started), other)
		}
		r.network.Serve("absent", &scripted.Provider{Script: always(scripted.ServerError)})
		if a := ask(); a.Header.Get("Retry-After") != "" {
			r.Error(a)
		}
	})
}

func TestAnOpenBreakerAddsNoRetries(t *testing.T) {
	withAndWithoutSession(t, setup{primary: always(scripted.Unavailable)}, func(r *rig, ask func(...string) *answer) {
		for range 10 {
			r.leftToCaller(ask(), http.StatusServiceUnavailable, "Service unavailable")
		}
		if r.counts(4+9, 0); len(r.inbox()) != 1 {
			r.Errorf("the inbox has %+v", r.inbox())
		}
		r.outcome(audit.HandedOver)
	})
}

func TestADeadFallbackIsStillTried(t *testing.T) {
	s := setup{contract: withBackup, primary: always(scripted.Unavailable), adjust: func(r *rig) { r.backup.Script = failing(8, scripted.ServerError) }}
	withAndWithoutSession(t, s, func(r *rig, ask func(...string) *answer) {
		for sent := 0; ask().reply == nil; sent = r.backup.Count() {
			if r.backup.Count() == sent {
				r.Fatal("a request went nowhere")
			}
		}
		r.counts(5, 9)
	})
}

func TestABudgetOfTheContractsOwnCountsResends(t *testing.T) {
	for contract, attempts := range map[string]int{
		"budget: {max_retries: 1}":                                                           2,
		"budget: {max_unchanged_retries: 2}":                                                 3,
		"budget: {max_retries: 7, max_unchanged_retries: 7}":                                 8,
		"recovery_rules: [{error_class: transient, forbidden_decisions: [retry_same_call]}]": 1,
	} {
		t.Run(contract, func(t *testing.T) {
			withAndWithoutSession(t, setup{contract: contract, primary: always(scripted.ServerError)}, func(r *rig, ask func(...string) *answer) {
				for range 12 {
					ask()
				}
				r.gaveUp(ask(), http.StatusServiceUnavailable, "was not sent")
				r.counts(attempts, 0)
			})
		})
	}
}

func TestALastingErrorDoesNotBarTheNextRequest(t *testing.T) {
	for _, fault := range []scripted.Fault{scripted.QuotaSpent, scripted.Forbidden, scripted.PromptBlocked, scripted.Overflow} {
		t.Run(string(fault), func(t *testing.T) {
			withAndWithoutSession(t, setup{primary: failing(1, fault)}, func(r *rig, ask func(...string) *answer) {
				ask()
				r.whole(ask(`"instructions": "Be brief."`), scripted.DefaultText)
			})
		})
	}
	in(t, dialect.Messages, setup{}, func(r *rig) {
		r.leftToCaller(r.send(r.request(r.body(false), "Session-Id", "s-1", "Authorization", "Bearer expired")), http.StatusUnauthorized, "")
		r.whole(r.send(r.request(r.body(false), "Session-Id", "s-1")), scripted.DefaultText)
	})
}

func TestACutStreamIsNoHandover(t *testing.T) {
	withAndWithoutSession(t, setup{primary: always(scripted.Cut)}, func(r *rig, ask func(...string) *answer) {
		if r.errorEvent(ask(), "broke off"); len(r.inbox()) > 0 {
			r.Errorf("the inbox has %+v", r.inbox())
		}
		r.outcome(audit.Unresolved)
	})
}

func TestARewordedResendIsTheRecovery(t *testing.T) {
	in(t, dialect.Messages, setup{contract: "budget: {max_retries: 0}", primary: failing(1, scripted.Cut)}, func(r *rig) {
		r.errorEvent(r.send(r.request(r.body(true), "Session-Id", "s-1")), "broke off")
		r.whole(r.send(r.request(r.body(false), "Session-Id", "s-1")), scripted.DefaultText)
		r.outcome(audit.Recovered)
	})
}

func TestASessionsParallelRequestsOutlastAnOutage(t *testing.T) {
	in(t, dialect.Messages, setup{primary: failing(20, scripted.Overloaded)}, func(r *rig) {
		var agents sync.WaitGroup
		for n := range 4 {
			agents.Go(func() {
				for time.Sleep(time.Duration(n) * 300 * time.Millisecond); ; time.Sleep(time.Second) {
					a := r.send(r.request(r.body(true, fmt.Sprintf(`"system": "Agent %d."`, n)), "Session-Id", "s-1"))
					if a.Header.Get("X-Should-Retry") != "" {
						r.Errorf("agent %d was told to give up: %s", n, a)
					} else if a.reply == nil {
						continue
					}
					return
				}
			})
		}
		agents.Wait()
		r.counts(24, 0)
	})
}

func TestAHostedToolThatOnlyReadsIsNoWrite(t *testing.T) {
	const search = `"tools": [{"type": "web_search"}, {"type": "file_search"}]`
	in(t, dialect.Responses, setup{primary: failing(1, scripted.ServerError)}, func(r *rig) {
		r.whole(r.stream(search), scripted.DefaultText)
	})
	in(t, dialect.Responses, setup{contract: "tools: [{match: web_search, effect: write}]", primary: failing(1, scripted.ServerError)}, func(r *rig) {
		r.gaveUp(r.stream(search), http.StatusInternalServerError, "")
	})
}

func TestAWriteInDoubtIsHeldUntilAPersonDecides(t *testing.T) {
	const hosted = `"tools": [{"type": "web_search"}, {"type": "mcp"}], "client_metadata": {"a": 1, "b": 2}`
	for _, fault := range []scripted.Fault{scripted.ServerError, scripted.Cut} {
		withAndWithoutSession(t, setup{primary: failing(1, fault)}, func(r *rig, ask func(...string) *answer) {
			ask(hosted)
			r.gaveUp(ask(hosted), http.StatusConflict, "may have taken effect")
			const withOutput = `"input": [{"role": "user", "content": "Say something."},{"type": "reasoning"},{"role": "assistant", "content": "The"}]`
			r.gaveUp(ask(strings.Replace(hosted, `"a": 1, "b": 2`, `"b": 2, "a": 1`, 1), withOutput), http.StatusConflict, "may have taken effect")
			open := r.inbox()
			if r.counts(1, 0); len(open) != 1 || open[0].Kind != store.KindUnknownEffect {
				r.Fatalf("the inbox has %+v", open)
			}
			_, err := r.guard.Store().Decide(r.Context(), open[0].ID, store.Decision{Choice: store.NotDone, By: "ada"})
			r.must(err)
			r.whole(ask(hosted), scripted.DefaultText)
		})
	}
}

func TestASessionHasOneTotalAndOneLimit(t *testing.T) {
	const priced = "budget: {max_run_cost_usd: 0.5}\nmodels: {prices: {main: {input: 100000, output: 0}}}"
	for _, header := range []string{"X-Claude-Code-Session-Id", "Session-Id", "X-Session-Id"} {
		in(t, dialect.Chat, setup{contract: priced}, func(r *rig) {
			ask := func(session string) *answer { return r.send(r.request(r.body(true), header, session)) }
			var used trace.Tokens
			used.Add(ask("a").reply.Usage)
			used.Add(ask("a").reply.Usage)
			r.gaveUp(ask("a"), http.StatusServiceUnavailable, "the limit is $0.5")
			r.whole(ask("b"), scripted.DefaultText)
			if runs := r.audit(); len(runs) != 2 || runs[0].Tokens.Input != audit.Some(used.Input) {
				r.Errorf("want %d tokens in the first of two runs:\n%s", used.Input, &r.trace)
			}
		})
	}
}
