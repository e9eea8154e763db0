//go:build linux

package clients

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// bank pays for each POST to any path but /elsewhere. Like a real payment service, it pays only once for a key.
type bank struct {
	*httptest.Server
	mu       sync.Mutex
	requests int
	paid     int
	keys     map[string]bool
}

func (b *bank) pay(r *http.Request) {
	if key := r.Header.Get("Idempotency-Key"); !b.keys[key] {
		b.paid++
		b.keys[key] = key != ""
	}
}

func (b *bank) payments() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid
}

type conduct func(b *bank, w http.ResponseWriter, r *http.Request)

func newBank(t *testing.T, behave conduct) *bank {
	b := &bank{keys: map[string]bool{}}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		b.mu.Lock()
		defer b.mu.Unlock()
		if r.URL.Path == "/elsewhere" {
			refuse(w, http.StatusTooManyRequests)
			return
		}
		b.requests++
		behave(b, w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

func refuse(w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, `{"error": {"message": "not now"}}`)
}

func payAndDrop(b *bank, _ http.ResponseWriter, r *http.Request) {
	b.pay(r)
	panic(http.ErrAbortHandler)
}

func payAndRedirect(status int, to string) conduct {
	return func(b *bank, w http.ResponseWriter, r *http.Request) {
		b.pay(r)
		http.Redirect(w, r, to, status)
	}
}

// refusingURL has a port that is bound and not listened on, so that nobody else can take it.
func refusingURL(t *testing.T) string {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { _ = syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("http://127.0.0.1:%d", must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port)
}

var libraries = map[*language][]string{python: {"requests", "httpx", "aiohttp", "stripe"}, typescript: {"fetch", "stripe"}}

// withEachLibrary gives a test the order by which the agent posts to a URL. Its function raises an error status, or returns the response.
func withEachLibrary(t *testing.T, test func(t *testing.T, d *dialogue, post func(url string) string)) {
	for l, names := range libraries {
		for _, library := range names {
			for _, returns := range []bool{false, true} {
				if returns && library == "stripe" {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/returns=%t", l.name, library, returns), func(t *testing.T) {
					t.Parallel()
					s := newSite(t, l, conformanceContract)
					s.needModules(library)
					test(t, s.converse(), func(url string) string {
						return fmt.Sprintf(`post {"library": %q, "url": %q, "returns": %t}`, library, url, returns)
					})
				})
			}
		}
	}
}

func TestNoLibraryDoublesAnEffect(t *testing.T) {
	t.Parallel()
	nowhere := refusingURL(t)
	faults := map[string]conduct{
		"every reply is dropped":         payAndDrop,
		"303 to a refusal":               payAndRedirect(http.StatusSeeOther, "/elsewhere"),
		"307 to a refusal":               payAndRedirect(http.StatusTemporaryRedirect, "/elsewhere"),
		"303 to a port that is closed":   payAndRedirect(http.StatusSeeOther, nowhere),
		"307 to a port that is closed":   payAndRedirect(http.StatusTemporaryRedirect, nowhere),
		"a dropped reply, then refusals": dropThenRefuse,
		"a dropped reply, then a closed port": func(b *bank, w http.ResponseWriter, r *http.Request) {
			_ = b.Listener.Close()
			payAndDrop(b, w, r)
		},
	}
	withEachLibrary(t, func(t *testing.T, d *dialogue, post func(string) string) {
		for name, fault := range faults {
			b := newBank(t, fault)
			// Any resend would come as another attempt, and so would the agent's own repeat.
			call := fmt.Sprintf(`> call {"tool": "send_mail", "args": {"fault": %q}}`, name)
			t.Log(name)
			d.play(call + "\n< attempt {}\n> " + post(b.URL) + "\n" + `< waiting {"record": {"effect": "unknown"}}`)
			d.play(call + "\n< waiting {}")
			if b.payments() != 1 {
				t.Errorf("%s: %d payments", name, b.payments())
			}
		}
	})
}

func dropThenRefuse(b *bank, w http.ResponseWriter, r *http.Request) {
	if b.requests == 1 {
		payAndDrop(b, w, r)
	}
	refuse(w, http.StatusTooManyRequests)
}

// This shows that the test above would see a resend.
func TestARefusalIsSentAgain(t *testing.T) {
	t.Parallel()
	withEachLibrary(t, func(t *testing.T, d *dialogue, post func(string) string) {
		b := newBank(t, func(b *bank, w http.ResponseWriter, r *http.Request) {
			if b.requests == 1 {
				refuse(w, http.StatusTooManyRequests)
				return
			}
			b.pay(r)
			_, _ = io.WriteString(w, `{"id": "re_1"}`)
		})
		d.play("> call {\"tool\": \"book\"}\n* attempt {} > " + post(b.URL))
		if event := d.next(); !strings.HasPrefix(event, "result ") || b.payments() != 1 {
			t.Errorf("after %d payments: %s", b.payments(), event)
		}
		// Python's SDK tries again by itself, and its last error does not show what became of the other tries.
		if d.language != python || !strings.Contains(post(""), "stripe") {
			d.play("> call {\"tool\": \"book\"}\n< attempt {}\n> " + post(refusingURL(t)) + "\n" + `< attempt {"number": 2}`)
		}
	})
}

func TestADeclinedPaymentIsNotRecordedAsMade(t *testing.T) {
	t.Parallel()
	withEachLibrary(t, func(t *testing.T, d *dialogue, post func(string) string) {
		b := newBank(t, func(_ *bank, w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusPaymentRequired) })
		ending := `< failed {"record": {"effect": "not_occurred"}}`
		if strings.Contains(post(""), `"returns": true`) {
			ending = "< result 402"
		}
		d.play("> call {\"tool\": \"send_mail\"}\n< attempt {}\n> " + post(b.URL) + "\n" + ending)
		d.play("> finish\n" + `< report {"effects": [], "status": "partial"}`)
	})
}
