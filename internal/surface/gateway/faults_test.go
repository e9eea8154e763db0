package gateway_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

const (
	buffered   = "  buffer_streams: true\n"
	firstToken = "  first_token_timeout: 10s\n"
	stall      = "  stall_timeout: 20s\n"
)

// The sixteen faults of the public Failover Bench catalogue, by its numbers, and those that users have reported.
// Every request streams, a fallback is declared, and afterwards the primary must serve again.
func TestFaults(t *testing.T) {
	type reply = scripted.Reply
	for _, c := range []struct {
		name, models string
		fault        reply
		// times is how often the fault shows. 0 is for ever.
		times int
		check func(*rig, *answer)
	}{
		{"01 429 with Retry-After", "", reply{Fault: scripted.RateLimit, RetryAfter: 2 * time.Second}, 1, func(r *rig, a *answer) {
			r.whole(a, scripted.DefaultText)
			if sent := r.primary.Requests(); len(sent) != 2 || sent[1].Time.Sub(sent[0].Time) < 2*time.Second {
				r.Errorf("%d requests, over %s", len(sent), a.took)
			}
		}},
		{"02 429 for ever", "", reply{Fault: scripted.RateLimit}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			r.counts(4, 1)
		}},
		{"03 one 500", "", reply{Fault: scripted.ServerError}, 1, func(r *rig, a *answer) {
			r.whole(a, scripted.DefaultText)
			r.counts(2, 0)
			if a.Header.Get("Setback-Attempts") != "2" || a.Header.Get("Setback-Degraded") != "" {
				r.Error(a)
			}
		}},
		{"04 503 for ever", "", reply{Fault: scripted.Unavailable}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			r.counts(4, 1)
		}},
		{"05 one reset", "", reply{Fault: scripted.Reset}, 1, func(r *rig, a *answer) {
			r.whole(a, scripted.DefaultText)
			r.counts(2, 0)
		}},
		{"06 no answer", "", reply{Fault: scripted.Hang}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			r.counts(1, 1)
		}},
		{"07 slow first token", firstToken, reply{Delay: 20 * time.Second}, 0, func(r *rig, a *answer) {
			if r.whole(a, backupText); a.took >= 15*time.Second {
				r.Error(a)
			}
		}},
		{"07 slow first token, no limit", "", reply{Delay: 20 * time.Second}, 0, func(r *rig, a *answer) {
			r.whole(a, scripted.DefaultText)
			r.counts(1, 0)
		}},
		{"08 cut", "", reply{Fault: scripted.Cut}, 0, func(r *rig, a *answer) {
			r.errorEvent(a, "broke off its stream")
			r.counts(1, 0)
		}},
		{"08 cut in good order", "", reply{Fault: scripted.Short}, 0, func(r *rig, a *answer) { r.errorEvent(a, "before the reply was complete") }},
		{"08 cut, buffered", buffered, reply{Fault: scripted.Cut}, 1, func(r *rig, a *answer) { r.whole(a, scripted.DefaultText) }},
		{"09 stall", stall, reply{Fault: scripted.Stall}, 0, func(r *rig, a *answer) {
			if r.errorEvent(a, "nothing for 20s"); a.took > 21*time.Second {
				r.Error(a)
			}
		}},
		{"09 stall, buffered", stall + buffered, reply{Fault: scripted.Stall}, 0, func(r *rig, a *answer) { r.whole(a, backupText) }},
		{"10 garbage", "", reply{Fault: scripted.Garbage}, 0, func(r *rig, a *answer) {
			if r.errorEvent(a, "cannot be read"); strings.Contains(a.raw, "garbage") {
				r.Error(a)
			}
		}},
		{"10 garbage, buffered", buffered, reply{Fault: scripted.Garbage}, 1, func(r *rig, a *answer) { r.whole(a, scripted.DefaultText) }},
		{"11 no closing event", "", reply{Fault: scripted.NoDone}, 0, func(r *rig, a *answer) {
			r.whole(a, scripted.DefaultText)
			r.counts(1, 0)
		}},
		{"11 no closing event, connection open", "", reply{Fault: scripted.NoDoneOpen}, 0, func(r *rig, a *answer) {
			if r.whole(a, scripted.DefaultText); a.took > 4*time.Second {
				r.Error(a)
			}
			r.counts(1, 0)
		}},
		{"12 context too long", "", reply{Fault: scripted.Overflow}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			r.counts(1, 1)
		}},
		{"13 content filter", "", reply{Fault: scripted.Filtered}, 0, func(r *rig, a *answer) {
			if r.counts(1, 0); a.reply == nil || a.reply.Stop != dialect.StopRefusal {
				r.Error(a)
			}
		}},
		{"13 content filter, midway", "", reply{Fault: scripted.Filtered, Text: "Well then I"}, 0, func(r *rig, a *answer) {
			if r.counts(1, 0); a.reply == nil || a.reply.Stop != dialect.StopRefusal {
				r.Error(a)
			}
		}},
		{"13 content filter, as a status", "", reply{Fault: scripted.PromptBlocked}, 0, func(r *rig, a *answer) {
			r.gaveUp(a, http.StatusBadRequest, "content filtering policy")
			r.counts(1, 0)
		}},
		{"14 cut, and no prefill at the fallback", buffered, reply{Fault: scripted.Cut}, 0, func(r *rig, a *answer) {
			if r.whole(a, backupText); strings.Contains(a.raw, "quick") || len(r.backup.Requests()[0].Messages) != 1 {
				r.Error(a)
			}
		}},
		{"16 the reply names its model", "", reply{Fault: scripted.Unavailable}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			if a.reply.Model != "spare" || a.Header.Get("Setback-Model") != "backup" || a.Header.Get("Setback-Degraded") != `fallback; detail="backup"` {
				r.Error(a)
			}
		}},
		{"spent quota", "", reply{Fault: scripted.QuotaSpent}, 0, func(r *rig, a *answer) {
			r.whole(a, backupText)
			r.counts(1, 1)
		}},
		{"403", "", reply{Fault: scripted.Forbidden}, 0, func(r *rig, a *answer) {
			r.gaveUp(a, http.StatusForbidden, "does not have permission")
			r.counts(1, 0)
		}},
		{"an error event after the preamble", "", reply{Fault: scripted.EarlyError, Delay: time.Second}, 0, func(r *rig, a *answer) {
			start := map[dialect.Dialect]string{dialect.Chat: `"role"`, dialect.Responses: "event: response.created", dialect.Messages: "event: message_start", dialect.Gemini: `"The "`}
			if r.whole(a, backupText); strings.Count(a.raw, start[r.dialect]) != 1 {
				r.Error(a)
			}
		}},
		{"an error event after content", "", reply{Fault: scripted.LateError}, 0, func(r *rig, a *answer) {
			r.errorEvent(a, "Overloaded")
			r.counts(1, 0)
		}},
		{"a Retry-After past the budget", "", reply{Fault: scripted.RateLimit, RetryAfter: time.Hour}, 0, func(r *rig, a *answer) {
			if r.whole(a, backupText); a.took > time.Second {
				r.Error(a)
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var mended atomic.Bool
			inEveryDialect(t, func() setup {
				mended.Store(false)
				return setup{contract: withBackup + c.models, primary: func(r *scripted.Request) reply {
					if mended.Load() || c.times > 0 && r.Turn >= c.times {
						return reply{Interval: pace}
					}
					faulty := c.fault
					faulty.Interval = pace
					return faulty
				}}
			}, func(r *rig) {
				c.check(r, r.stream())
				mended.Store(true)
				r.whole(r.stream(), scripted.DefaultText)
			})
		})
	}
}

func TestFault15TheBreakerOpensAndCloses(t *testing.T) {
	inEveryDialect(t, func() setup {
		return setup{contract: withBackup, adjust: func(r *rig) {
			recovers := time.Now().Add(time.Minute)
			r.primary.Script = func(*scripted.Request) scripted.Reply {
				if time.Now().Before(recovers) {
					return scripted.Reply{Fault: scripted.Unavailable}
				}
				return scripted.Reply{}
			}
		}}
	}, func(r *rig) {
		started, instant := time.Now(), 0
		for ; time.Since(started) < 50*time.Second; time.Sleep(time.Second) {
			a := r.stream()
			if r.whole(a, backupText); a.took == 0 {
				instant++
			}
		}
		if r.primary.Count() > 10 || instant < 30 {
			r.Errorf("the dead primary got %d requests, and only %d callers were spared a wait", r.primary.Count(), instant)
		}
		for ; r.stream().reply.Text == backupText; time.Sleep(time.Second) {
			if time.Since(started) > 90*time.Second {
				r.Fatal("the primary is not back 30 s after it recovered")
			}
		}
		r.whole(r.stream(), scripted.DefaultText)
	})
}

func TestWholeRepliesAreRecoveredToo(t *testing.T) {
	for _, fault := range []scripted.Fault{
		scripted.ServerError, scripted.Overloaded, scripted.Reset, scripted.Hang, scripted.Cut, scripted.Short, scripted.Stall, scripted.Garbage, scripted.EarlyError,
	} {
		t.Run(string(fault), func(t *testing.T) {
			inEveryDialect(t, func() setup { return setup{primary: once(scripted.Reply{Fault: fault})} }, func(r *rig) {
				r.whole(r.ask(), scripted.DefaultText)
				r.counts(2, 0)
			})
		})
	}
}

func TestGivingUpReturnsThePrimarysOwnError(t *testing.T) {
	for _, fault := range []scripted.Fault{scripted.Unavailable, scripted.RateLimit, scripted.Overflow, scripted.QuotaSpent, scripted.EarlyError} {
		t.Run(string(fault), func(t *testing.T) {
			inEveryDialect(t, func() setup {
				return setup{contract: withBackup, primary: always(fault), adjust: func(r *rig) { r.backup.Script = always(scripted.ServerError) }}
			}, func(r *rig) {
				got := r.ask()
				direct := r.request(r.body(false))
				direct.URL.Host = "primary"
				want := r.send(direct)
				// A failed response has an id of its own.
				_, tail, _ := strings.Cut(want.raw, `"error"`)
				tail, _, _ = strings.Cut(tail, `"id"`)
				if r.leftToCaller(got, want.StatusCode, tail); got.Header.Get("Setback-Error-Class") == "" || r.backup.Count() == 0 {
					r.Error(got)
				}
			})
		})
	}
}

func TestWithoutAProvidersErrorOursNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		fault  scripted.Fault
		status int
		says   string
	}{
		{scripted.Reset, http.StatusBadGateway, "main could not be reached"},
		{scripted.Hang, http.StatusGatewayTimeout, "models.reply_timeout"},
		{scripted.Garbage, http.StatusBadGateway, "not a JSON object"},
	} {
		in(t, dialect.Chat, setup{primary: always(c.fault)}, func(r *rig) { r.leftToCaller(r.ask(), c.status, c.says) })
	}
}

func TestABreakerIsOneCredentials(t *testing.T) {
	limited := func(r *scripted.Request) scripted.Reply {
		if r.Header.Get("Authorization") == "Bearer "+callerKey {
			return scripted.Reply{Fault: scripted.Unavailable}
		}
		return scripted.Reply{}
	}
	in(t, dialect.Chat, setup{contract: withBackup, primary: limited, adjust: func(r *rig) { r.primary.Key = "" }}, func(r *rig) {
		r.ask()
		r.ask()
		sent := r.primary.Count()
		if r.whole(r.ask(), backupText); r.primary.Count() != sent {
			r.Error("the breaker let a request through")
		}
		r.whole(r.send(r.request(r.body(false), "Authorization", "Bearer another-callers")), scripted.DefaultText)
		r.send(r.request(strings.Replace(r.body(false), "main", "other", 1)))
		if len(r.primary.Requests()) < sent+3 || r.primary.Requests()[sent+1].Model != "other" {
			r.Error("one model's breaker shut out another")
		}
	})
}

func TestARequestBoundToTheProviderNeverMoves(t *testing.T) {
	script := scripted.Sequence(scripted.Reply{}, scripted.Reply{Fault: scripted.Unavailable})
	in(t, dialect.Responses, setup{contract: withBackup + "  escalation_path: [main, large]\n", primary: script}, func(r *rig) {
		r.whole(r.ask(), scripted.DefaultText)
		r.leftToCaller(r.ask(`"previous_response_id": "resp_1"`), http.StatusServiceUnavailable, "Service unavailable")
		r.counts(5, 0)
	})
}

func TestHostedToolsAreAWrite(t *testing.T) {
	const hosted = `"tools": [{"type": "code_interpreter"}]`
	for _, c := range []struct {
		name, contract string
		fault          scripted.Fault
		primary        int
		effect         string
	}{
		{"a 500 may have run them", withBackup, scripted.ServerError, 1, "unknown"},
		{"so may a reset", withBackup, scripted.Reset, 1, "unknown"},
		{"so may an error under 200", withBackup, scripted.EarlyError, 1, "unknown"},
		{"a wildcard for tools does not excuse it", "tools: [{match: 'm*', effect: read}]", scripted.ServerError, 1, "unknown"},
		{"a 429 has not", withBackup, scripted.RateLimit, 2, ""},
		{"the contract may call one a read", withBackup + "tools: [{match: code_*, effect: read}]", scripted.ServerError, 2, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			in(t, dialect.Responses, setup{contract: c.contract, primary: once(scripted.Reply{Fault: c.fault})}, func(r *rig) {
				a := r.stream(hosted)
				if r.counts(c.primary, 0); a.Header.Get("Setback-Effect") != c.effect || (a.reply != nil) != (c.effect == "") {
					r.Error(a)
				}
			})
		})
	}
	t.Run("nor has a refused connection", func(t *testing.T) {
		in(t, dialect.Responses, setup{contract: withBackup, adjust: func(r *rig) { r.options.Upstream.Host = "absent" }}, func(r *rig) {
			r.whole(r.stream(hosted), backupText)
		})
	})
	t.Run("a shutdown does not invite a retry of it", func(t *testing.T) {
		in(t, dialect.Responses, setup{primary: always(scripted.Hang)}, func(r *rig) {
			answered := make(chan *answer, 1)
			go func() { answered <- r.ask(hosted) }()
			synctest.Wait()
			r.stop()
			r.gaveUp(<-answered, http.StatusServiceUnavailable, "shutting down")
		})
	})
	t.Run("a message that names no model may be one too", func(t *testing.T) {
		var sent atomic.Int32
		failing := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			sent.Add(1)
			http.Error(w, "broken", http.StatusInternalServerError)
		})
		in(t, dialect.Messages, setup{adjust: func(r *rig) { r.network.Serve("primary", failing) }}, func(r *rig) {
			if r.gaveUp(r.send(r.request(`{"to": "a customer"}`)), http.StatusInternalServerError, "broken"); sent.Load() != 1 {
				r.Errorf("it was sent %d times", sent.Load())
			}
		})
	})
	t.Run("its run may not repeat it while that is unknown", func(t *testing.T) {
		in(t, dialect.Responses, setup{primary: once(scripted.Reply{Fault: scripted.Reset})}, func(r *rig) {
			r.gaveUp(r.send(r.request(r.body(false, hosted), "Setback-Run", "job")), http.StatusBadGateway, "could not be reached")
			r.gaveUp(r.send(r.request(r.body(false, hosted), "Setback-Run", "job")), http.StatusConflict, "setback:")
			r.counts(1, 0)
		})
	})
}

func TestALiveStreamWithoutContentIsNotHeldForEver(t *testing.T) {
	thinking := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for ; r.Context().Err() == nil; time.Sleep(15 * time.Second) {
			_, _ = w.Write([]byte("event: ping\ndata: {\"type\": \"ping\"}\n\n"))
			w.(http.Flusher).Flush()
		}
	})
	in(t, dialect.Messages, setup{adjust: func(r *rig) { r.network.Serve("primary", thinking) }}, func(r *rig) {
		started := time.Now()
		response, err := r.network.RoundTrip(r.request(r.body(true)))
		r.must(err)
		if r.must(response.Body.Close()); time.Since(started) != time.Minute {
			r.Errorf("the pings were held for %s", time.Since(started))
		}
		time.Sleep(time.Minute)
	})
}
