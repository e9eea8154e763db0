package model

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Feature is a word, a pair of words or a run of letters, and how much it counts in its text.
type Feature struct {
	Hash  uint32
	Value float32
	// InWord marks a run of letters. It hints at a class, but is too loose to show that a text is an error.
	InWord bool
}

const (
	// An error states its cause early. What follows is advice.
	mostWords = 64
	// laterShare is how much each sentence counts beside the one before it.
	laterShare = 0.7
	// Runs of this many letters let the forms of a word, and its cognates in other languages, meet.
	runLength = 4
	// A word's runs count together as this many words, however long it is.
	runsWorth = 4
	// A longer word is an identifier.
	longestWord = 32
)

// The kinds of feature, each the seed of its hashes.
const (
	constant uint32 = 2166136261 + iota
	word
	pair
	gappedPair
	run
	first
)

func mix(hash, next uint32) uint32 {
	hash = (hash ^ next) * 0x9e3779b1
	return hash ^ hash>>15
}

// extractor gathers the features of one text.
type extractor struct {
	features []Feature
	words    int
	// share is how much the current sentence counts, and mass the sum of the squares of its words' shares.
	share, mass float32
	// before has the hashes of the sentence's last two words, the nearer first, or 0.
	before  [2]uint32
	letters [longestWord + 2]rune
	length  int
}

// AppendFeatures appends the features of text, scaled so that a long text is no surer than a short one.
func AppendFeatures(features []Feature, text string) []Feature {
	e := extractor{features: features, share: 1}
	for field := range strings.FieldsSeq(text) {
		if e.words >= mostWords {
			break
		}
		if !isName(field) {
			e.readField(field)
		}
		if strings.HasSuffix(field, ".") {
			e.endSentence()
		}
	}
	scale := float32(1 / math.Sqrt(float64(max(e.mass, 1))))
	for i := len(features); i < len(e.features); i++ {
		e.features[i].Value *= scale
	}
	return append(e.features, Feature{Hash: constant, Value: 1})
}

// isName recognises a path, an address, a file's name or a quoted word, whose own words say nothing of the outcome.
func isName(field string) bool {
	field = strings.TrimRight(field, ".,:;)")
	for i := range len(field) {
		if field[i] >= utf8.RuneSelf {
			return false
		}
	}
	if len(field) > 2 && strings.IndexByte("'\"`", field[0]) >= 0 && field[len(field)-1] == field[0] {
		return true
	}
	const longestExtension = 4
	dot := strings.LastIndexByte(field, '.')
	return strings.ContainsAny(field, `/\@#`) || (dot > 0 && len(field)-dot-1 <= longestExtension)
}

func (e *extractor) readField(field string) {
	afterLower := false
	for _, r := range field {
		switch {
		case e.words >= mostWords:
			return
		case r >= 'a' && r <= 'z', r >= '0' && r <= '9':
			e.addLetter(r)
		case r == '。':
			e.endWord()
			e.endSentence()
		case isKatakana(r):
			if e.length > 0 && !isKatakana(e.letters[e.length]) {
				e.endWord()
			}
			e.addLetter(r)
		case isUnspaced(r):
			e.endWord()
			e.addLetter(r)
			e.endWord()
		case unicode.IsUpper(r):
			if afterLower {
				e.endWord()
			}
			e.addLetter(unicode.ToLower(r))
		case r >= utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsMark(r)):
			e.addLetter(r)
		case r != '\'' && r != '’':
			e.endWord()
		}
		afterLower = r >= 'a' && r <= 'z'
	}
	e.endWord()
}

// isUnspaced is true of Thai, Chinese, Japanese and Korean, which are read a character at a time.
func isUnspaced(r rune) bool {
	const firstThai, lastThai, firstKana, lastHangul = 0x0e00, 0x0e7f, 0x3040, 0xd7af
	isThai := r >= firstThai && r <= lastThai
	isEastAsian := r >= firstKana && r <= lastHangul
	return isThai || (isEastAsian && !isKatakana(r))
}

// isKatakana is true of the script of Japanese loanwords. A run of it is a word.
func isKatakana(r rune) bool { return r >= 'ァ' && r <= 'ー' }

func (e *extractor) addLetter(r rune) {
	if e.length < longestWord {
		e.length++
		e.letters[e.length] = r
	}
}

func (e *extractor) endSentence() {
	if e.before[0] != 0 {
		e.share *= laterShare
		e.before = [2]uint32{}
	}
}

func (e *extractor) endWord() {
	letters := e.letters[1 : e.length+1]
	e.length = 0
	if len(letters) == 0 || isValue(letters) {
		return
	}
	hash := word
	for _, r := range letters {
		hash = mix(hash, uint32(r))
	}
	share := e.share
	if isUnspaced(letters[0]) {
		// A word of these scripts takes about two characters.
		share *= math.Sqrt2 / 2
	}
	e.add(hash, share)
	if e.words == 0 {
		e.add(mix(first, hash), share/2)
	}
	if e.before[0] != 0 {
		e.add(mix(mix(pair, e.before[0]), hash), share)
	}
	if e.before[1] != 0 {
		e.add(mix(mix(gappedPair, e.before[1]), hash), share/2)
	}
	e.addRuns(len(letters), share)
	e.before = [2]uint32{hash, e.before[0]}
	e.words++
	e.mass += float32(share * share)
}

// isValue recognises a number or an id. A failing HTTP status is a word.
func isValue(letters []rune) bool {
	digits := 0
	for _, r := range letters {
		if r >= '0' && r <= '9' {
			digits++
		}
	}
	isStatus := len(letters) == 3 && digits == 3 && (letters[0] == '4' || letters[0] == '5')
	return digits > 0 && !isStatus
}

// addRuns adds the runs of letters in the word just ended, with a blank at each end of it.
func (e *extractor) addRuns(length int, share float32) {
	if length < runLength {
		return
	}
	e.letters[length+1] = 0
	runs := length + 3 - runLength
	value := share * float32(math.Sqrt(runsWorth/float64(runs)))
	for start := range runs {
		hash := run
		for _, r := range e.letters[start : start+runLength] {
			hash = mix(hash, uint32(r))
		}
		e.features = append(e.features, Feature{Hash: hash, Value: value, InWord: true})
	}
}

func (e *extractor) add(hash uint32, value float32) {
	e.features = append(e.features, Feature{Hash: hash, Value: value})
}
