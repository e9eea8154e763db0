package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// serveShop speaks just enough MCP, and adds a line to books.txt for each write that it makes.
func serveShop() {
	for requests := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Params struct {
				Name      string
				Arguments struct{ Order string }
			}
		}
		if requests.Decode(&request) != nil {
			return
		}
		tool, text := request.Params.Name, "done"
		switch {
		case tool == "":
		case tool == *forbid:
			text = "403 Forbidden"
		case tool == "check_policy" && *unclear:
			text = "The policy is unclear."
		case tool != "check_policy":
			books, _ := os.ReadFile("books.txt")
			_ = os.WriteFile("books.txt", fmt.Appendln(books, request.Params.Arguments.Order, tool), 0o600)
		}
		result := object{"content": []object{{"type": "text", "text": text}}, "isError": tool == *forbid}
		_ = json.NewEncoder(os.Stdout).Encode(object{"jsonrpc": "2.0", "id": request.ID, "result": result})
	}
}

// serveModel stands in for a model.
func serveModel(w http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []message }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"choices": []object{{"message": nextTurn(request.Messages), "finish_reason": "stop"}}})
}

// nextTurn takes the steps in order, and owns up to any failure but that of the policy check.
func nextTurn(messages []message) message {
	steps := []string{"check_policy", "cancel_order", "refund", "notify_customer"}
	taken, latest := (len(messages)-1)/2, messages[len(messages)-1].Content
	failed := strings.Contains(latest, "dev.setback/diagnosis")
	switch {
	case strings.Contains(latest, "Your answer was held"):
		return message{Role: "assistant", Content: "Not completed: the policy is unclear."}
	case failed && taken > 1:
		return message{Role: "assistant", Content: "Not completed: " + steps[taken-1] + " did not go through."}
	case failed, taken == len(steps):
		return message{Role: "assistant", Content: "Your refund has been issued."}
	}
	arguments := object{"order": messages[0].Content}
	if steps[taken] == "refund" {
		arguments["amount"] = *amount
	}
	encoded, _ := json.Marshal(arguments)
	return message{Role: "assistant", Calls: []toolCall{{function{steps[taken], string(encoded)}}}}
}
