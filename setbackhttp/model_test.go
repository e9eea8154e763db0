package setbackhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/llm"
	"github.com/setback-dev/setback/setbackhttp"
)

func ExampleNewModelTransport() {
	provider := httptest.NewServer(&scripted.Provider{Script: scripted.ByModel(map[string]scripted.Script{
		"main":  scripted.Sequence(scripted.Reply{Fault: scripted.QuotaSpent}),
		"spare": scripted.Sequence(scripted.Reply{Text: "Hello."}),
	})})
	defer provider.Close()

	contract, err := setback.ParseContract([]byte("fallback_rules: [{from: main, to: spare}]"))
	if err != nil {
		log.Panic(err)
	}
	guard, err := setback.New(setback.Options{Contract: contract})
	if err != nil {
		log.Panic(err)
	}
	defer guard.Close()
	transport, err := setbackhttp.NewModelTransport(guard, setbackhttp.ModelOptions{Base: provider.Client().Transport})
	if err != nil {
		log.Panic(err)
	}

	// An official SDK takes this client through option.WithHTTPClient.
	client := &http.Client{Transport: transport}
	response, err := client.Post(provider.URL+"/v1/responses", "application/json", strings.NewReader(`{"model": "main", "input": "Say hello."}`))
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	report := setbackhttp.ReportOf(response)
	fmt.Println(response.Status, "from", report.Model, "after", report.Attempts, "attempts")
	// Output: 200 OK from spare after 2 attempts
}

func TestWhatBecomesOfAnAnswerThatNeverValidates(t *testing.T) {
	errRude := errors.New("it is rude")
	own, err := llm.NewStrategies(llm.StrategyOptions{Only: []failure.Decision{failure.MutatePrompt}, Validate: func(context.Context, *llm.Reply) error { return errRude }})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, contract, text string
		strategies           *llm.Strategies
		status               int
		retried              bool
	}{
		{"unasked, the caller is no worse off", "", "No.", nil, http.StatusOK, true},
		{"the contract asks for validation", "models: {strategies: [mutate_prompt]}", "No.", nil, http.StatusUnprocessableEntity, true},
		{"the caller does", "", "{}", own, http.StatusUnprocessableEntity, true},
		{"the contract bounds the caller's strategies", "models: {strategies: []}", "{}", own, http.StatusUnprocessableEntity, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var network scripted.Network
			defer network.Close()
			provider := &scripted.Provider{Script: scripted.Sequence(scripted.Reply{Text: c.text})}
			url := network.Serve("provider", provider)
			contract, _ := setback.ParseContract([]byte(c.contract))
			guard, _ := setback.New(setback.Options{Contract: contract})
			defer guard.Close()
			transport, err := setbackhttp.NewModelTransport(guard, setbackhttp.ModelOptions{Base: &network, Strategies: c.strategies})
			if err != nil {
				t.Fatal(err)
			}
			request := `{"model": "m", "input": "Answer in JSON.", "text": {"format": {"type": "json_object"}}}`
			response, err := (&http.Client{Transport: transport}).Post(url+"/v1/responses", "application/json", strings.NewReader(request))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			stopped := setbackhttp.ReportOf(response).Failure
			if response.StatusCode != c.status || stopped == nil || provider.Count() > 1 != c.retried || errors.Is(stopped, errRude) != (c.strategies != nil) {
				t.Errorf("%s after %d requests, with the failure %v: %s", response.Status, provider.Count(), stopped, body)
			}
			if c.status == http.StatusOK && !strings.Contains(string(body), `"resp_1"`) {
				t.Errorf("this is not the reply to the caller's own request: %s", body)
			}
		})
	}
}
