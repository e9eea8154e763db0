package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestAgentsFromTheEnvironmentShareOnlyANameThatTheyAreGiven(t *testing.T) {
	t.Setenv("SETBACK_OPERATOR_TOKENS", "")
	t.Setenv("SETBACK_AGENT_TOKEN", "first-0123456789ab== second-0123456789ab billing=old-0123456789abc billing=new-0123456789abc=")
	tokens, err := tokensFromEnvironment()
	var names []string
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	if err != nil || len(names) != 4 || !strings.HasPrefix(names[1], "agent-") || !slices.Equal(slices.Delete(names, 1, 2), []string{"agent", "billing", "billing"}) {
		t.Errorf("got %q, %v", names, err)
	}
}
