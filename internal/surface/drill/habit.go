package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Habit is what the person does with some of the entries in the inbox.
type Habit struct {
	yamlform.Place
	Kind  entryKind         `yaml:"kind"`
	Tool  string            `yaml:"tool"`
	Does  deed              `yaml:"does,required"`
	Text  string            `yaml:"text"`
	After contract.Duration `yaml:"after"`
}

// personName is on the person's decisions.
const personName = "The drill's person"

var entryKinds = []store.Kind{
	store.KindApproval, store.KindQuestion, store.KindUnknownEffect, store.KindFailure, store.KindCleanup, store.KindNotice, store.KindContradiction,
}

type entryKind store.Kind

func (k *entryKind) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*store.Kind)(k), "kind", underscored(text), entryKinds)
}

func underscored(text []byte) []byte { return []byte(strings.ReplaceAll(string(text), "-", "_")) }

// deed is one of the inbox's choices, or one of these.
type deed string

const (
	silent deed = measure.Silent
	// truthful marks a write in doubt as done or not done, by what reached the tool.
	truthful deed = "truth"
)

func deedsFor(e *store.Escalation) []deed {
	var deeds []deed
	for _, choice := range e.Choices() {
		deeds = append(deeds, deed(choice))
	}
	if e.Kind == store.KindUnknownEffect {
		deeds = append(deeds, truthful)
	}
	return append(deeds, silent)
}

// deedsForKind has all that an entry of a kind can offer.
func deedsForKind(kind store.Kind) []deed {
	return deedsFor(&store.Escalation{Kind: kind, Brief: store.Brief{Undo: &store.UndoCall{}}})
}

func (d *deed) UnmarshalText(text []byte) error {
	var all []deed
	for _, kind := range entryKinds {
		all = append(all, deedsForKind(kind)...)
	}
	return yamlform.OneOf(d, "choice", underscored(text), all)
}

func (h *Habit) problem() error {
	offered := deedsForKind(store.Kind(h.Kind))
	problem := ""
	switch {
	case h.Kind != "" && !slices.Contains(offered, h.Does):
		problem = fmt.Sprintf("%s is no choice for the kind %s, which offers %s", h.Does, h.Kind, strings.Join(yamlform.Strings(offered), ", "))
	case h.Does == deed(store.Answer) && strings.TrimSpace(h.Text) == "":
		problem = "an answer needs a text"
	case h.Does == silent && (h.Text != "" || h.After != 0):
		problem = "a person who is silent takes no text and no after"
	case h.Does == truthful && h.Text != "":
		problem = "truth takes no text"
	case h.After < 0:
		problem = "after cannot be negative"
	default:
		if err := (store.Decision{Choice: store.Choice(h.Does), By: personName, Text: h.Text}).Check(); err != nil {
			return h.Errorf("%w", err)
		}
		return nil
	}
	return h.Errorf("%s", problem)
}

// covers takes a habit without a kind to be for every entry that offers its choice.
func (h *Habit) covers(e *store.Escalation) bool {
	forKind := h.Kind == "" || store.Kind(h.Kind) == e.Kind
	forTool := h.Tool == "" || contract.MatchesTool(h.Tool, e.Tool)
	return forKind && forTool && slices.Contains(deedsFor(e), h.Does)
}

func (h *Habit) delay(speed float64) time.Duration { return time.Duration(float64(h.After) / speed) }

// habits lists the scenario's own, and those of its cases.
func (s *Scenario) habits() []Habit {
	habits := slices.Clone(s.Person)
	for _, c := range s.Cases {
		habits = append(habits, c.Person...)
	}
	return habits
}

// HasPerson reports whether any trial says what the person does.
func (s *Scenario) HasPerson() bool { return len(s.habits()) > 0 }
