// Train fits the model to its texts and writes weights.bin. Run it with "go generate" in the model's folder.
package main

import (
	"encoding/binary"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/judge/classify/model"
)

const (
	passes = 180
	// rate is the first step of each weight. AdaGrad shortens the later ones.
	rate = 0.25
	// Leaving out this share of a text's features makes the model rest on more than one of them.
	dropout = 0.3
	// Smaller weights are dropped, which shrinks the file by much and changes few answers.
	smallestWeight = 0.4
	// An entry is drawn once more in a pass for each so many choices that it offers. Its things count as choicesInAThing.
	choicesPerDraw, choicesInAThing = 3, 6
)

func main() {
	languages, checksum, err := readTexts(os.DirFS("texts"))
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("weights.bin", fit(languages).encode(checksum), 0o600); err != nil {
		log.Fatal(err)
	}
}

// example is an entry, to be filled in afresh at each pass.
type example struct {
	writer
	section, entry string
}

// examplesOf gives each language as many healthy examples as errors, so that its common words are no sign of either.
func examplesOf(languages []language, random *rand.Rand) (examples []example) {
	for _, l := range languages {
		w := writer{l, random}
		var errors []example
		for _, class := range model.Classes {
			errors = append(errors, w.examples(string(class))...)
		}
		fine := w.examples(healthy)
		examples = slices.Concat(examples, errors, slices.Repeat(fine, (len(errors)+len(fine)-1)/len(fine)))
	}
	return examples
}

// examples repeats an entry that offers many choices, so that each is met.
func (w writer) examples(section string) (examples []example) {
	for _, entry := range w.language[section] {
		choices := strings.Count(entry, "|")
		if strings.Contains(entry, "@") {
			choices += choicesInAThing
		}
		examples = append(examples, slices.Repeat([]example{{writer: w, section: section, entry: entry}}, 1+choices/choicesPerDraw)...)
	}
	return examples
}

// row is a feature's weights, and the sums of the squares of their gradients.
type row struct{ weights, squares model.Scores }

type fitting map[uint32]*row

// fit is logistic regression by stochastic gradient descent, from a fixed seed.
func fit(languages []language) fitting {
	random := rand.New(rand.NewPCG(1, 2))
	examples, f := examplesOf(languages, random), fitting{}
	var features []model.Feature
	for range passes {
		random.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
		for _, e := range examples {
			features = model.AppendFeatures(features[:0], e.dress(e.fill(e.entry), e.section))
			features = slices.DeleteFunc(features, func(model.Feature) bool { return random.Float64() < dropout })
			f.learn(features, e.section)
		}
	}
	return f
}

func (f fitting) learn(features []model.Feature, section string) {
	var scores model.Scores
	for _, feature := range features {
		if f[feature.Hash] == nil {
			f[feature.Hash] = &row{}
		}
		for i, weight := range &f[feature.Hash].weights {
			scores[i] += weight * float64(feature.Value)
		}
	}
	misses := scores.Chances()
	if section == healthy {
		misses = model.Scores{model.ErrorOutput: misses[model.ErrorOutput]}
	} else {
		misses[outputOf(section)]--
		misses[model.ErrorOutput]--
	}
	// damping keeps a first small gradient from making a whole step.
	const damping = 0.1
	for _, feature := range features {
		r := f[feature.Hash]
		for i, miss := range &misses {
			if feature.InWord && i == model.ErrorOutput {
				continue
			}
			gradient := miss * float64(feature.Value)
			r.squares[i] += gradient * gradient
			r.weights[i] -= rate * gradient / math.Sqrt(r.squares[i]+damping)
		}
	}
}

// encode writes the layout that package model describes.
func (f fitting) encode(checksum []byte) []byte {
	var entries []byte
	var sizes [model.Buckets + 1]int
	for _, hash := range slices.Sorted(maps.Keys(f)) {
		for output, weight := range f[hash].weights {
			if math.Abs(weight) < smallestWeight {
				continue
			}
			steps := int8(max(math.MinInt8, min(math.MaxInt8, math.Round(weight/model.WeightStep))))
			entries = append(binary.LittleEndian.AppendUint16(entries, uint16(hash)), byte(output), byte(steps))
			sizes[hash>>16]++
		}
	}
	out, before := slices.Clone(checksum), 0
	for _, size := range sizes {
		out = append(out, byte(before), byte(before>>8), byte(before>>16))
		before += size
	}
	return append(out, entries...)
}
