package spool

import (
	"strings"
	"testing"
)

func TestTextsReadBackOnBothSidesOfTheBudget(t *testing.T) {
	var texts Texts
	defer texts.Close()
	for _, want := range []string{"first", strings.Repeat("x", textsBudget-7), "third", "fourth", "ab"} {
		text, err := texts.Add(want)
		if err != nil {
			t.Fatal(err)
		}
		for kept, want := range map[Text]string{text: want, text.Part(1, 1): want[1:2], text.Part(2, 0): ""} {
			if got, err := texts.Read(kept); err != nil || got != want {
				t.Errorf("got %.9q and %v, want %.9q", got, err, want)
			}
		}
	}
}
