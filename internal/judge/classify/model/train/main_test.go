package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/judge/classify/model"
)

func TestWeightsAreOfTheseTexts(t *testing.T) {
	_, checksum, err := readTexts(os.DirFS("../texts"))
	if err != nil {
		t.Fatal(err)
	}
	weights, err := os.ReadFile("../weights.bin")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(weights[:model.ChecksumSize], checksum) {
		t.Error("the texts have changed: run go generate ./internal/judge/classify/model")
	}
}

const tiny = "[things]\nboat\n[advice]\nretry\n[unknown]\nfailed\n[healthy]\n@ saved\n[timeout]\n@ {timed out|is late}\n"

func TestFittingGivesTheSameBytesEachTime(t *testing.T) {
	l, err := parseLanguage(tiny)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(fit([]language{l}).encode(nil), fit([]language{l}).encode(nil)) {
		t.Error("two fittings differ")
	}
}

func TestFillMakesEveryChoice(t *testing.T) {
	w := writer{language{things: {"boat"}}, rand.New(rand.NewPCG(1, 1))}
	got := map[string]bool{}
	for range 50 {
		got[w.fill("@ {sank|is {late|lost}}")] = true
	}
	if len(got) != 3 || !got["boat sank"] || !got["boat is late"] || !got["boat is lost"] {
		t.Errorf("got %v", got)
	}
}

func TestBadTextsAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		tiny + "[time_out]\nlate": "[time_out] is no class",
		tiny + "{late|slow":       "unmatched brace",
		"[timeout]\nlate":         "no [healthy]",
	} {
		if _, err := parseLanguage(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
