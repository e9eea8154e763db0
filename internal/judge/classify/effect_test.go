package classify

import "testing"

func TestAnErrorThatTellsOfWorkDone(t *testing.T) {
	for text, want := range map[string]bool{
		"Parcel booked, but the label printer is not found": true,
		"The card was charged. Mailer: too many requests":   true,
		"Rate limit exceeded. Nothing was charged.":         false,
		"Order 7 was not found":                             false,
		"Invalid arguments: amount must be provided":        false,
		"If the order was cancelled, it cannot be refunded": false,
	} {
		if SoundsDone(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}
