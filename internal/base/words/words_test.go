package words

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"RateLimitError":        "rate limit error",
		"rate_limit error":      "rate limit error",
		"HTTPError 429: URLs":   "http error 429 urls",
		"can't and won’t":       "cant and wont",
		"déjà vu — done ✅ next": "déjà vu done next",
		"  ":                    "",
	} {
		if got := strings.Join(Split(text), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestOccursAgreesWithSplit(t *testing.T) {
	pieces := []string{"tide", "Tide", "TIDE", "tides", "ide", "rip", "Rip", "é", "7", " ", "_", "-", "/"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text strings.Builder
		for range 1 + random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if got, want := Occurs("tide", text.String()), slices.Contains(Split(text.String()), "tide"); got != want {
			t.Errorf("%q: got %v", text.String(), got)
		}
	}
}

func TestFormsOfAWordMeet(t *testing.T) {
	if got := Of("updated, applied and deployed the bookings").Likeness(Of("update_booking apply deploy")); got != 1 {
		t.Errorf("likeness is %v", got)
	}
	if got := Of("updated the bookings").Shared(Of("the cancelled order")); got != 0 {
		t.Errorf("%d words are shared", got)
	}
}

func TestTable(t *testing.T) {
	table := NewTable("# A comment, with a comma\n[quota]\nquota .. exceeded\n[rate]\ntoo many * requests, exceeded\n[network]\nconnection refus*")
	for text, want := range map[string]string{
		"Quota for this project exceeded":  "quota",
		"quota a b c d e f g h i exceeded": "rate",
		"TooManyWriteRequests":             "rate",
		"too many requests":                "",
		"connection refused":               "network",
		"with a comma":                     "",
	} {
		if got := table.First(Split(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"timeout", "rate_limited", "not_found"}
	for given, want := range map[string]string{"timeuot": "timeout", "RATE": "rate_limited", "notfound": "not_found"} {
		if got := Nearest(given, valid); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}
