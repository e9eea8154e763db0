package gateway_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

func TestHealthyTrafficPassesByteForByte(t *testing.T) {
	reply := scripted.Reply{Text: "Voilà \"it\"", Thinking: "Let me see", Calls: []scripted.Call{{Name: "look", Arguments: `{"q":"a b"}`}}, Interval: pace}
	for _, stream := range []bool{false, true} {
		inEveryDialect(t, func() setup { return setup{contract: withBackup, primary: scripted.Sequence(reply)} }, func(r *rig) {
			twin := &scripted.Provider{Script: scripted.Sequence(reply)}
			r.network.Serve("twin", twin)
			body := r.body(stream, `"n":1.0 , "metadata": {"note": "\u00e9`+strings.Repeat("x", 100_000)+`"}`) + "\n"
			header := []string{"Anthropic-Beta", "a,b", "X-Own", "1", "Accept-Encoding", "identity"}
			got := r.send(r.request(body, header...))
			direct := r.request(body, append(header, "Setback-Token", "")...)
			direct.URL.Host = "twin"
			if r.dialect == dialect.Gemini {
				_, body = inGemini(body)
			}
			want := r.send(direct)
			same := func(a, b http.Header) bool {
				a.Del("Date")
				b.Del("Date")
				return maps.EqualFunc(a, b, slices.Equal)
			}
			if got.raw != want.raw || !same(got.Header, want.Header) || got.took != want.took {
				r.Errorf("through the gateway: %s\ndirectly: %s", got, want)
			}
			if got, want := r.primary.Requests()[0], twin.Requests()[0]; string(got.Body) != body || !same(got.Header, want.Header) {
				r.Errorf("the request changed: %v, not %v", got.Header, want.Header)
			}
		})
	}
}

func TestContentIsPassedOnAsItComes(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{primary: scripted.Sequence(scripted.Reply{Interval: time.Second})} }, func(r *rig) {
		started := time.Now()
		response, err := r.network.RoundTrip(r.request(r.body(true)))
		r.must(err)
		defer response.Body.Close()
		first := make([]byte, 4096)
		n, _ := response.Body.Read(first)
		if !bytes.Contains(first[:n], []byte("The ")) || time.Since(started) > 2*time.Second {
			r.Errorf("after %s: %s", time.Since(started), first[:n])
		}
	})
}

func TestASlowReaderIsNotAStalledUpstream(t *testing.T) {
	in(t, dialect.Chat, setup{contract: "models: {stall_timeout: 5s}", primary: once(scripted.Reply{Text: strings.Repeat("word ", 200)})}, func(r *rig) {
		response, err := r.network.RoundTrip(r.request(r.body(true)))
		r.must(err)
		defer response.Body.Close()
		time.Sleep(time.Minute)
		if text, err := io.ReadAll(response.Body); err != nil || !bytes.HasSuffix(text, []byte("[DONE]\n\n")) {
			r.Errorf("%v: %s", err, text)
		}
	})
}

func TestUsageAndCostAreRecordedInTheCallersRun(t *testing.T) {
	inEveryDialect(t, func() setup {
		return setup{contract: withBackup + "  prices: {main: {input: 1000000, output: 0}, spare: {input: 0, output: 1000000}}",
			primary: scripted.Sequence(scripted.Reply{}, scripted.Reply{Fault: scripted.QuotaSpent})}
	}, func(r *rig) {
		first := r.send(r.request(r.body(true), "Setback-Run", "order-17")).reply.Usage
		second := r.send(r.request(r.body(false), "Setback-Run", "order-17")).reply.Usage
		runs := r.audit()
		if run := runs[0]; len(runs) != 1 || run.ID != "order-17" || run.Cost.Value != float64(first.Input+second.Output) {
			r.Errorf("%d runs, the first %+v\n%s", len(runs), run, &r.trace)
		}
		if r.primary.Requests()[0].Header.Get("Setback-Run") != "" {
			r.Error("the run's name went upstream")
		}
	})
}

func TestARunGoesOnAfterARequestInItFailed(t *testing.T) {
	for _, fault := range []scripted.Fault{scripted.Cut, scripted.Overflow, scripted.Filtered} {
		in(t, dialect.Chat, setup{primary: once(scripted.Reply{Fault: fault})}, func(r *rig) {
			r.send(r.request(r.body(true), "Setback-Run", "chat"))
			r.whole(r.send(r.request(r.body(true, `"seed": 1`), "Setback-Run", "chat")), scripted.DefaultText)
			// It has left memory by then.
			time.Sleep(time.Hour)
			r.send(r.request(r.body(true), "Setback-Run", "other"))
			r.whole(r.send(r.request(r.body(true, `"seed": 2`), "Setback-Run", "chat")), scripted.DefaultText)
		})
	}
}

func TestAnIdleRunEndsUnlessAnotherProcessHasAHandInIt(t *testing.T) {
	in(t, dialect.Chat, setup{}, func(r *rig) {
		for _, run := range []string{"alone", "shared"} {
			r.whole(r.send(r.request(r.body(false), "Setback-Run", run)), scripted.DefaultText)
		}
		time.Sleep(5 * time.Minute)
		r.must(r.guard.Store().Record(r.Context(), &store.Journal{Run: store.Run{ID: "shared", Status: store.Running}}))
		time.Sleep(time.Hour)
		for run, want := range map[string]failure.Status{"alone": failure.StatusUnknown, "shared": store.Running} {
			if saved, err := r.guard.Store().Run(r.Context(), run); err != nil || saved.Status != want {
				r.Errorf("%s is %s (%v)", run, saved.Status, err)
			}
		}
	})
}

func TestOnlyNamedOrTroubledRunsReachTheLedger(t *testing.T) {
	in(t, dialect.Chat, setup{primary: once(scripted.Reply{Fault: scripted.ServerError})}, func(r *rig) {
		troubled := r.ask().Header.Get("Setback-Run")
		r.ask()
		for _, run := range r.audit() {
			if _, err := r.guard.Store().Run(r.Context(), run.ID); (err == nil) != (run.ID == troubled) {
				r.Errorf("looking up %s gives %v, and %s is the one that was retried", run.ID, err, troubled)
			}
		}
	})
}

func TestACallerMayResendAStreamThatBroke(t *testing.T) {
	in(t, dialect.Chat, setup{primary: once(scripted.Reply{Fault: scripted.Cut})}, func(r *rig) {
		r.errorEvent(r.send(r.request(r.body(true), "Setback-Run", "chat")), "broke off")
		r.whole(r.send(r.request(r.body(true), "Setback-Run", "chat")), scripted.DefaultText)
	})
}

func TestConcurrentRequestsShareARun(t *testing.T) {
	flaky := func(r *scripted.Request) scripted.Reply {
		if r.Turn%10 == 3 {
			return scripted.Reply{Fault: scripted.ServerError}
		}
		return scripted.Reply{Text: r.Header.Get("X-Say"), Interval: pace}
	}
	in(t, dialect.Messages, setup{primary: flaky}, func(r *rig) {
		var all sync.WaitGroup
		for i := range 40 {
			all.Go(func() {
				say := strings.Repeat(string(rune('a'+i%26))+" ", 1+i*10) + "."
				if a := r.send(r.request(r.body(i%2 == 0, `"user": "`+say+`"`), "Setback-Run", "team", "X-Say", say)); a.reply == nil || a.reply.Text != say {
					r.Error(a)
				}
			})
		}
		all.Wait()
	})
}

func TestEachCredentialReachesOnlyItsOwnUpstream(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{contract: withBackup, primary: always(scripted.QuotaSpent)} }, func(r *rig) {
		req := r.request(r.body(false), "Cookie", callerKey, "X-Vendor-Secret", callerKey, "Anthropic-Version", "2023-06-01")
		req.URL.RawQuery = "key=" + callerKey
		var query string
		r.network.Serve("backup", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			query = req.URL.RawQuery
			w.Header().Set("Set-Cookie", "session=1")
			r.backup.ServeHTTP(w, req)
		}))
		a := r.send(req)
		if r.whole(a, backupText); a.Header.Get("Set-Cookie") != "" {
			r.Error(a)
		}
		seenBy := func(p *scripted.Provider) string {
			var seen strings.Builder
			r.must(p.Requests()[0].Header.Write(&seen))
			return seen.String()
		}
		if seen := seenBy(r.primary); strings.Contains(seen, token) || strings.Contains(seen, backupKey) {
			r.Errorf("the primary saw %s", seen)
		}
		if seen := seenBy(r.backup) + query; strings.Contains(seen, token) || strings.Contains(seen, callerKey) || !strings.Contains(seen, "2023-06-01") {
			r.Errorf("the backup saw %s", seen)
		}
	})
}

func TestAKeyThatAProviderQuotesGoesNoFurther(t *testing.T) {
	const primaryKey = "the-primary-had-this"
	in(t, dialect.Chat, setup{contract: withBackup, adjust: func(r *rig) {
		r.primary.Key, r.backup.Key, r.env[gateway.KeyVariable] = "rotated", "rotated", primaryKey
	}}, func(r *rig) {
		r.leftToCaller(r.ask(), http.StatusUnauthorized, callerKey)
		other := r.request("", "Authorization", "")
		other.Method, other.URL.Path = http.MethodGet, "/v1/models"
		for _, req := range []*http.Request{r.request(r.body(false), "Authorization", ""), r.request(strings.Replace(r.body(false), "main", "backup", 1)), other} {
			if a := r.send(req); a.StatusCode != http.StatusUnauthorized || !strings.Contains(a.raw, "provided: [masked]") {
				r.Error(a)
			}
		}
		if r.stop(); strings.Contains(r.trace.String(), primaryKey) {
			r.Error("the trace holds the primary's key")
		}
	})
}

func TestAFallbacksRedirectIsNotPassedOn(t *testing.T) {
	in(t, dialect.Messages, setup{contract: withBackup, primary: always(scripted.QuotaSpent), adjust: func(r *rig) {
		r.network.Serve("backup", http.RedirectHandler("http://backup/moved", http.StatusTemporaryRedirect))
	}}, func(r *rig) { r.gaveUp(r.ask(), http.StatusTooManyRequests, "spend limit") })
}

func TestTheTokenAsAKeySpendsThePrimarysKey(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{adjust: func(r *rig) { r.env[gateway.KeyVariable] = callerKey }} }, func(r *rig) {
		r.whole(r.send(r.request(r.body(false), "Setback-Token", "", "Authorization", "Bearer "+token)), scripted.DefaultText)
		r.whole(r.send(r.request(r.body(false), "Setback-Token", "", "Authorization", "", "X-Api-Key", token)), scripted.DefaultText)
		if got := r.primary.Requests()[0].Header; (got.Get("X-Api-Key") != "") != (r.dialect == dialect.Messages) {
			r.Errorf("the key is in the wrong header: %v", got)
		}
	})
}

func TestCredentialsAreCheckedAtStart(t *testing.T) {
	c, err := contract.Parse("contract.yaml", []byte(withBackup))
	if err != nil {
		t.Fatal(err)
	}
	guard := engine.New(engine.Options{Contract: c})
	defer guard.Close()
	for want, env := range map[string]map[string]string{
		`contract.yaml:4: upstream "backup"`: {gateway.TokenVariable: token},
		"set SETBACK_GATEWAY_TOKEN":          {"BACKUP_KEY": backupKey},
		"at least 16 characters":             {"BACKUP_KEY": backupKey, gateway.TokenVariable: "short"},
		"a header cannot carry":              {"BACKUP_KEY": backupKey + "\nX: y", gateway.TokenVariable: token},
	} {
		_, err := gateway.New(guard, gateway.Options{Getenv: func(name string) string { return env[name] }})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), backupKey) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func compressed(encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1))
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{adjust: func(r *rig) { r.options.MaxMessage = 1 << 20 }} }, func(r *rig) {
		good := r.body(false)
		large := r.body(false, `"user": "`+strings.Repeat("a", 1<<20)+`"`)
		edit := func(req *http.Request, change func(*http.Request)) *http.Request { change(req); return req }
		for _, c := range []struct {
			req    *http.Request
			status int
			says   string
		}{
			{r.request(""), 400, "not a JSON object"},
			{r.request("[1]"), 400, "not an object"},
			{r.request(good[:40]), 400, "ends in the middle"},
			{r.request(strings.Repeat(`{"a":`, 600)), 400, "past a limit"},
			{r.request(strings.Replace(good, "main", strings.Repeat("m", 600), 1)), 400, "512 bytes"},
			{r.request(large), 413, "1 MiB"},
			{edit(r.request(large), func(req *http.Request) { req.ContentLength = -1 }), 413, "1 MiB"},
			{r.request(compressed("gzip", large), "Content-Encoding", "gzip"), 413, "decompressed"},
			{r.request(good, "Content-Encoding", "zstd"), 400, "not valid zstd"},
			{r.request(good, "Content-Encoding", "br"), 415, "gzip or zstd"},
			{r.request(good, "Setback-Token", ""), 401, "Setback-Token"},
			{r.request(good, "Setback-Token", token+"x"), 401, "Setback-Token"},
			{r.request(good, "Setback-Run", strings.Repeat("r", 1025)), 400, "1024 bytes"},
			{r.request(good, "Setback-Run", "a\tb"), 400, "control characters"},
			{r.request(good, "Origin", "https://pages.example"), 403, "other hosts"},
			{r.request(good, "Origin", "null"), 403, "other hosts"},
			{edit(r.request(good), func(req *http.Request) { req.Host = "rebound.example" }), 403, "Host header"},
			{edit(r.request(good), func(req *http.Request) { req.URL.Path = "/v1/../admin" }), 400, ".."},
		} {
			a := r.send(c.req)
			if ending, err := dialect.ReadEnding([]byte(a.raw)); err != nil || a.StatusCode != c.status || !strings.Contains(ending.Problem, c.says) {
				r.Errorf("want %d with %q, got %s", c.status, c.says, a)
			}
		}
		r.counts(0, 0)
		r.whole(r.send(r.request(good, "Origin", "http://localhost:3000")), scripted.DefaultText)
		time.Sleep(time.Minute)
	})
}

func TestACompressedRequestPassesAsItCameAndCanFallBack(t *testing.T) {
	for _, encoding := range []string{"gzip", "zstd"} {
		in(t, dialect.Responses, setup{contract: withBackup}, func(r *rig) {
			body := compressed(encoding, r.body(true))
			r.whole(r.send(r.request(body, "Content-Encoding", encoding)), backupText)
			if got := r.primary.Requests()[0]; string(got.Body) != body || got.Header.Get("Content-Encoding") != encoding {
				r.Errorf("the primary got %q", got.Body)
			}
		})
	}
}

func TestAReplyPastTheLimitPassesUninspected(t *testing.T) {
	text := strings.Repeat("abcdefghij", 5000) + " end"
	s := setup{contract: "models: {buffer_streams: true}", primary: scripted.Sequence(scripted.Reply{Text: text}), adjust: func(r *rig) { r.options.MaxMessage = 10_000 }}
	in(t, dialect.Chat, s, func(r *rig) {
		r.whole(r.ask(), text)
		r.whole(r.stream(), text)
		r.counts(2, 0)
	})
}

func TestPastTheLimitsOnLoadCallersAreToldToComeBack(t *testing.T) {
	for says, limit := range map[string]func(*rig){
		"2 requests in flight":  func(r *rig) { r.options.MaxInFlight = 2 },
		"600000 bytes buffered": func(r *rig) { r.options.MaxBuffered = 600_000 },
	} {
		in(t, dialect.Chat, setup{primary: scripted.Sequence(scripted.Reply{Delay: time.Minute}), adjust: limit}, func(r *rig) {
			large := `"user": "` + strings.Repeat("a", 200_000) + `"`
			for range 3 {
				var admitted sync.WaitGroup
				admitted.Go(func() { r.whole(r.ask(large), scripted.DefaultText) })
				admitted.Go(func() { r.whole(r.stream(large), scripted.DefaultText) })
				synctest.Wait()
				if a := r.ask(large); a.StatusCode != 429 && a.StatusCode != 503 || a.Header.Get("Retry-After") == "" || a.Header.Get("X-Should-Retry") != "" || !strings.Contains(a.raw, says) {
					r.Error(a)
				}
				admitted.Wait()
				synctest.Wait()
			}
		})
	}
}

func TestAnOpenStreamDoesNotHoldItsPrompt(t *testing.T) {
	s := setup{primary: scripted.Sequence(scripted.Reply{Interval: time.Minute}), adjust: func(r *rig) { r.options.MaxBuffered = 400_000 }}
	in(t, dialect.Chat, s, func(r *rig) {
		for range 10 {
			response, err := r.network.RoundTrip(r.request(r.body(true, `"user": "`+strings.Repeat("a", 200_000)+`"`)))
			r.must(err)
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				r.Error(response.Status)
			}
		}
	})
}

func TestACallerWhoLeavesEndsTheAttempt(t *testing.T) {
	for _, fault := range []scripted.Fault{scripted.Hang, scripted.Stall, scripted.Unavailable} {
		for _, stream := range []bool{false, true} {
			in(t, dialect.Chat, setup{contract: withBackup, primary: once(scripted.Reply{Fault: fault, RetryAfter: 10 * time.Second})}, func(r *rig) {
				ctx, cancel := context.WithTimeout(r.Context(), time.Second)
				defer cancel()
				response, err := r.network.RoundTrip(r.request(r.body(stream)).WithContext(ctx))
				if err == nil {
					_, err = io.ReadAll(response.Body)
				}
				time.Sleep(time.Hour)
				if r.counts(1, 0); err == nil {
					r.Error("the request did not wait")
				}
				if run := r.audit()[0]; run.Status == failure.StatusSucceeded || run.Seconds.Value > 2 {
					r.Errorf("the run is %s after %v s", run.Status, run.Seconds.Value)
				}
			})
		}
	}
}

func TestARequestThatBreaksOffIsNotSent(t *testing.T) {
	in(t, dialect.Chat, setup{}, func(r *rig) {
		req := r.request("")
		req.ContentLength, req.GetBody = math.MaxUint16, nil
		req.Body = io.NopCloser(io.MultiReader(strings.NewReader(r.body(false)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		if _, err := r.network.RoundTrip(req); err == nil {
			r.Error("half a request was answered")
		}
		r.whole(r.ask(), scripted.DefaultText)
		r.counts(1, 0)
	})
}

func TestShutdownLetsRequestsFinishOrSaysWhyNot(t *testing.T) {
	script := scripted.Sequence(scripted.Reply{Delay: 2 * time.Second}, scripted.Reply{Fault: scripted.Stall}, scripted.Reply{Fault: scripted.Hang})
	in(t, dialect.Messages, setup{primary: script}, func(r *rig) {
		var open sync.WaitGroup
		for _, check := range []func(*answer){
			func(a *answer) { r.whole(a, scripted.DefaultText) },
			func(a *answer) { r.errorEvent(a, "shutting down") },
			func(a *answer) {
				if a.StatusCode != http.StatusServiceUnavailable || a.Header.Get("Retry-After") == "" {
					r.Error(a)
				}
			},
		} {
			open.Go(func() { check(r.stream()) })
			synctest.Wait()
		}
		if runs := r.audit(); len(runs) != 3 {
			r.Errorf("the trace has %d runs", len(runs))
		}
		open.Wait()
	})
}

func TestOtherRoutesPassOnce(t *testing.T) {
	var seen []string
	record := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		seen = append(seen, req.Method+" "+req.RequestURI+" "+req.Header.Get("Setback-Token")+string(body))
		http.Error(w, "busy", http.StatusServiceUnavailable)
	})
	in(t, dialect.Chat, setup{contract: withBackup, adjust: func(r *rig) {
		r.network.Serve("primary", record)
		r.options.Upstream.Path = "/api/v1"
	}}, func(r *rig) {
		for _, line := range []string{"POST /v1/messages/count_tokens?beta=true", "GET /v1/responses", "POST /v1/threads/t/messages", "GET /v1/models/a%2Fb"} {
			method, target, _ := strings.Cut(line, " ")
			req := r.request("text")
			req.Method = method
			req.URL, _ = req.URL.Parse(target)
			seen = nil
			if a := r.send(req); a.raw != "busy\n" || a.Header.Get("X-Should-Retry") != "" || !slices.Equal(seen, []string{method + " /api" + target + " text"}) {
				r.Errorf("%s arrived as %q, and gave %s", line, seen, a)
			}
		}
	})
}
