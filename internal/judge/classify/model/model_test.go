package model

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
)

func TestReadsTextsThatItWasNotTaught(t *testing.T) {
	for text, want := range map[string]failure.Class{
		"Le serveur a mis beaucoup trop de temps à répondre": failure.Timeout,
		"Você não tem permissão para apagar este barco":      failure.PermissionDenied,
		"Ein Boot mit diesem Namen existiert bereits":        failure.Conflict,
		"Неверный формат даты отплытия":                      failure.SchemaError,
		"登录已过期，请重新登录后再预订泊位":                                  failure.AuthenticationFailed,
		"船の一覧の取得がタイムアウトしました":                                 failure.Timeout,
		"해당 선박을 찾을 수 없습니다":                                   failure.NotFound,
	} {
		scores := Read(text)
		if got, _ := scores.Class(); got != want || scores.ErrorChance() < 0.5 {
			t.Errorf("%s: got %s, an error at %.2f", text, got, scores.ErrorChance())
		}
	}
}

func TestNamesAndNumbersSayNothing(t *testing.T) {
	plain := AppendFeatures(nil, "wrote to")
	for _, text := range []string{"wrote to errors/timeout", "wrote to not_found.go", "wrote to 'denied'", "wrote 4096 to", "Wrote To"} {
		if !slices.Equal(AppendFeatures(nil, text), plain) {
			t.Errorf("%q has features of its own", text)
		}
	}
	if slices.Equal(AppendFeatures(nil, "wrote 503 to"), plain) {
		t.Error("a failing status was dropped")
	}
}

func TestOnlyTheOpeningIsRead(t *testing.T) {
	opening := strings.Repeat("boat ", mostWords)
	if Read(opening+"permission denied") != Read(opening) {
		t.Error("words past the limit changed the scores")
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Zugriff verweigert: '/tmp/x' 找不到。タイムアウト\xff")
	f.Add(strings.Repeat("a", 100))
	f.Fuzz(func(t *testing.T, text string) {
		scores := Read(text)
		if class, chance := scores.Class(); class.Family() == "" || math.IsNaN(chance) || math.IsNaN(scores.ErrorChance()) {
			t.Fatalf("got %q at %v", class, chance)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for b.Loop() {
		Read("The berth could not be booked because the account has no payment method")
	}
}
