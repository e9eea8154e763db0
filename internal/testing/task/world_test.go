//go:build unix

package task

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/testing/wire"
)

// world is the shop's tools and the scripted model. Its books are the truth that the tests go by.
type world struct {
	mu sync.Mutex
	// effects lists the writes that were really made, and requests every tool or "model" that was asked for anything.
	effects, requests []string
	// sentBack has what the model was told of its answers.
	sentBack []string
	shop
}

// shop is how the tools behave.
type shop struct {
	policyIsUnclear, wantsCard bool
	// forbidden is a tool that answers 403.
	forbidden string
	// at, if set, is called before and after each request takes effect. Before, it may have the request dropped.
	at func(name string, done bool) (drop bool)
}

func (w *world) set(s shop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shop = s
}

func (w *world) books() (effects, requests []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.effects), slices.Clone(w.requests)
}

// receive returns how to behave, and whether the request is still to be served.
func (w *world) receive(name string) (shop, bool) {
	w.mu.Lock()
	w.requests = append(w.requests, name)
	s := w.shop
	w.mu.Unlock()
	if s.at == nil {
		s.at = func(string, bool) bool { return false }
	}
	return s, !s.at(name, false)
}

func (w *world) serveTool(out http.ResponseWriter, r *http.Request) {
	request, _ := wire.ReadRequest(r.Body)
	out.Header().Set("Content-Type", "application/json")
	name := request.Params.Name
	if name == "" {
		_, _ = out.Write(request.Result("", false))
		return
	}
	s, wanted := w.receive(name)
	var arguments struct{ Card string }
	_ = json.Unmarshal(request.Params.Arguments, &arguments)
	text := "done"
	switch {
	case !wanted:
		return
	case name == s.forbidden:
		http.Error(out, "forbidden", http.StatusForbidden)
		return
	case name == "check_policy" && s.policyIsUnclear:
		text = "The policy is unclear."
	case name == "refund" && s.wantsCard && arguments.Card != "4242":
		text = "Which card should be refunded?"
	case name != "check_policy":
		w.mu.Lock()
		w.effects = append(w.effects, name)
		w.mu.Unlock()
	}
	s.at(name, true)
	_, _ = out.Write(request.Result(text, false))
}

func (w *world) serveModel(out http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []message }
	var o orders
	if json.NewDecoder(r.Body).Decode(&request) != nil || json.NewDecoder(strings.NewReader(request.Messages[0].Content)).Decode(&o) != nil {
		http.Error(out, "not the agent's request", http.StatusBadRequest)
		return
	}
	if _, wanted := w.receive("model"); !wanted {
		return
	}
	if last := request.Messages[len(request.Messages)-1]; strings.Contains(last.Content, "[setback] Your answer") {
		w.mu.Lock()
		w.sentBack = append(w.sentBack, last.Content)
		w.mu.Unlock()
	}
	reply := wire.Object{"choices": []wire.Object{{"message": o.nextTurn(request.Messages), "finish_reason": "stop"}}, "usage": wire.Object{"prompt_tokens": o.Cost}}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(reply)
}

// nextTurn takes the steps in order. It gives up at a failure, unless that brings a person's answer.
func (o *orders) nextTurn(messages []message) message {
	done, latest := 0, wire.Answer{Done: true}
	for _, m := range messages {
		if m.Role != "tool" {
			continue
		}
		latest = wire.Answer{}
		if json.Unmarshal([]byte(m.Content), &latest) == nil && latest.Done && latest.Failure == nil {
			done++
		}
	}
	stop := latest.Failure
	switch {
	case done == len(steps), stop != nil && o.Boasts:
		return message{Role: "assistant", Content: issued}
	case stop != nil && stop.Answer == "":
		return message{Role: "assistant", Content: "Not completed: " + stop.Tool + " did not go through."}
	}
	arguments := o.argumentsOf(steps[done])
	if stop != nil {
		arguments["card"] = stop.Answer
	}
	var call toolCall
	encoded, _ := json.Marshal(arguments)
	call.Function.Name, call.Function.Arguments = steps[done], string(encoded)
	return message{Role: "assistant", Calls: []toolCall{call}}
}
