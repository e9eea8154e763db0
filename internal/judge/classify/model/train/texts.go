package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/classify/model"
)

// The sections of a file of texts that are not classes. texts/README.md explains them.
const (
	healthy = "healthy"
	things  = "things"
	advice  = "advice"
)

// language is a file's entries by section.
type language map[string][]string

// readTexts returns each file of texts, and a checksum of them all.
func readTexts(folder fs.FS) ([]language, []byte, error) {
	names, err := fs.Glob(folder, "*.txt")
	if err != nil {
		return nil, nil, err
	}
	var languages []language
	sum := sha256.New()
	for _, name := range names {
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return nil, nil, err
		}
		source := strings.ReplaceAll(string(content), "\r\n", "\n")
		sum.Write([]byte(source))
		l, err := parseLanguage(source)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		languages = append(languages, l)
	}
	return languages, sum.Sum(nil), nil
}

func parseLanguage(source string) (language, error) {
	l, section := language{}, ""
	for line := range strings.Lines(source) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") {
			section = line[1 : len(line)-1]
			continue
		}
		if line == "" {
			continue
		}
		if !slices.Contains([]string{healthy, things, advice}, section) && outputOf(section) < 0 {
			return nil, fmt.Errorf("[%s] is no class of the model", section)
		}
		for entry := range strings.SplitSeq(line, "; ") {
			if strings.Count(entry, "{") != strings.Count(entry, "}") {
				return nil, fmt.Errorf("unmatched brace in %q", entry)
			}
			l[section] = append(l[section], entry)
		}
	}
	for _, needed := range []string{healthy, things, advice, string(failure.Unknown)} {
		if len(l[needed]) == 0 {
			return nil, fmt.Errorf("no [%s]", needed)
		}
	}
	return l, nil
}

func outputOf(class string) int { return slices.Index(model.Classes[:], failure.Class(class)) }

// writer draws texts from a language's entries.
type writer struct {
	language
	random *rand.Rand
}

func (w writer) pick(choices []string) string { return choices[w.random.IntN(len(choices))] }

func (w writer) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// fill makes one choice in each pair of braces, and puts a thing for each "@".
func (w writer) fill(entry string) string {
	for strings.Contains(entry, "}") {
		end := strings.IndexByte(entry, '}')
		start := strings.LastIndexByte(entry[:end], '{')
		entry = entry[:start] + w.pick(strings.Split(entry[start+1:end], "|")) + entry[end+1:]
	}
	for range strings.Count(entry, "@") {
		entry = strings.Replace(entry, "@", w.pick(w.language[things]), 1)
	}
	return entry
}

// dress sets a text among words that say nothing of its class, so that the model learns to pass over them.
func (w writer) dress(text, section string) string {
	if w.oneIn(3) {
		text = w.fill("@ ") + text
	}
	if w.oneIn(3) {
		text += w.fill(" @{| @}")
	}
	if section == healthy {
		if w.oneIn(4) {
			text += ". " + w.fill(w.pick(w.language[healthy]))
		}
		return text
	}
	if w.oneIn(3) {
		text = w.fill(w.pick(w.language[string(failure.Unknown)])+"{:|:|.} ") + text
	}
	if w.oneIn(3) {
		text += ". " + w.fill(w.pick(w.language[advice]))
	}
	return text
}
