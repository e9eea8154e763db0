// Package model is a linear model of short texts: whether one is an error, and of which class.
// It is fitted to the files in texts by the program in train. What it says is a guess, never evidence.
package model

import (
	_ "embed"
	"math"
	"sync"

	"github.com/setback-dev/setback/failure"
)

//go:generate go run ./train

// The weights are read where they lie in the binary, so nothing is loaded at start-up. Their layout is:
//
//	a checksum of the texts
//	for each bucket, and one more, the number of entries before it
//	entries: the low half of a feature's hash, an output, and a signed weight
//
// A feature's bucket is the high half of its hash. Numbers are little-endian.
//
//go:embed weights.bin
var weights string

// The sizes of the layout's parts, in bytes.
const (
	ChecksumSize = 32
	Buckets      = 1 << 16
	offsetSize   = 3
	entrySize    = 4
	entriesStart = ChecksumSize + (Buckets+1)*offsetSize
)

// WeightStep is what one unit of a stored weight is worth.
const WeightStep = 1.0 / 8

// Classes are the model's outputs, in order. One more output follows them, for being an error at all.
var Classes = [...]failure.Class{
	failure.Unknown, failure.Timeout, failure.RateLimited, failure.TransientInfrastructure, failure.ToolUnavailable,
	failure.MissingDependency, failure.QuotaExhausted, failure.ContextOverflow, failure.SchemaError, failure.UnknownTool,
	failure.MalformedOutput, failure.EmptyRetrieval, failure.NotFound, failure.Conflict, failure.CheckFailed,
	failure.ExecutionError, failure.AuthenticationFailed, failure.PermissionDenied, failure.BusinessRule, failure.UnsafeActionBlocked,
	failure.UserRejected, failure.Cancelled, failure.ApprovalRequired, failure.MissingInformation,
}

// ErrorOutput is the index of the output that says whether a text is an error.
const ErrorOutput = len(Classes)

// Scores has a number for each output.
type Scores [ErrorOutput + 1]float64

// Chances turns scores into probabilities: those of the classes add up to 1.
func (s *Scores) Chances() (chances Scores) {
	total := 0.0
	for i := range Classes {
		chances[i] = math.Exp(s[i])
		total += chances[i]
	}
	for i := range Classes {
		chances[i] /= total
	}
	chances[ErrorOutput] = s.ErrorChance()
	return chances
}

// ErrorChance is the probability that the text is an error or says that nothing was found.
func (s *Scores) ErrorChance() float64 { return 1 / (1 + math.Exp(-s[ErrorOutput])) }

// Class returns the likeliest class, supposing that the text is an error, and its probability.
func (s *Scores) Class() (failure.Class, float64) {
	best := 0
	for i := range Classes {
		if s[i] > s[best] {
			best = i
		}
	}
	return Classes[best], s.Chances()[best]
}

var spareFeatures = sync.Pool{New: func() any { return new([]Feature) }}

// Read scores the opening of a text.
func Read(text string) (s Scores) {
	features := spareFeatures.Get().(*[]Feature)
	defer spareFeatures.Put(features)
	*features = AppendFeatures((*features)[:0], text)
	for _, feature := range *features {
		bucket, low := int(feature.Hash>>16), uint16(feature.Hash)
		for at, end := entryAt(bucket), entryAt(bucket+1); at < end; at += entrySize {
			entry := weights[at : at+entrySize]
			if uint16(entry[0])|uint16(entry[1])<<8 == low {
				// The conversion forbids a fused multiply-add, which would round differently on some processors.
				s[entry[2]] += float64(float64(int8(entry[3])) * WeightStep * float64(feature.Value))
			}
		}
	}
	return s
}

func entryAt(bucket int) int {
	offset := weights[ChecksumSize+bucket*offsetSize:][:offsetSize]
	return entriesStart + (int(offset[0])|int(offset[1])<<8|int(offset[2])<<16)*entrySize
}
