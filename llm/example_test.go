package llm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/llm"
)

// The model here is scripted: it breaks the schema once.
func ExampleClient_Ask() {
	server := httptest.NewServer(&scripted.Provider{Script: says(`{"total":"twelve"}`, `{"total":12}`)})
	defer server.Close()

	guard, err := setback.New(setback.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer guard.Close()
	client, err := llm.New(guard, llm.Options{BaseURL: server.URL + "/v1", Model: "small"})
	if err != nil {
		log.Panic(err)
	}
	reply, err := client.Ask(context.Background(), nil, "", llm.Request{
		Messages: []llm.Message{llm.User("Add 5 and 7.")},
		Schema:   json.RawMessage(`{"type":"object","properties":{"total":{"type":"integer"}},"required":["total"]}`),
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(reply.Text, reply.Degraded)
	// Output: {"total":12} [{mutate_prompt stated the broken constraint}]
}
