package contract

import (
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/internal/base/words"
)

var (
	readVerbs = strings.Fields(`get list search read fetch find lookup retrieve describe view inspect`)

	// changeWords rule a name out wherever they stand: they change something, join a second
	// action to the first, or take an item that the next call would not get again.
	changeWords = strings.Fields(`
		and or then also plus else n next new fresh sale
		accept ack acknowledge acquire activate add allocate append apply approve assign attach buy cancel claim clear
		close confirm consume create deactivate decrement del delete dequeue destroy disable dispatch drain drop edit
		enable enqueue ensure erase evict exec execute expire flush forward generate grant increment init insert install
		invalidate invoke kill mark mint modify move mutate notify overwrite pay persist pop provision prune publish purge
		push put rebuild redeem refresh regenerate register reindex reject remove rename renew replace reserve reset
		resend restart restore retry revoke rewrite rotate save sell send set start stop submit subscribe take terminate
		toggle truncate unlock unsubscribe update upsert void wipe withdraw write`)

	// actsWhenLast are things as well as acts: get_refund may obtain one, and get_refund_status cannot.
	actsWhenLast = strings.Fields(`
		approval archive book charge checkout deploy deposit import invite lease loan lock merge off on otp out paid
		payout post purchase refund reply run store sync token transfer trigger upload`)
)

// PlainlyReads reports whether a tool's name leaves no doubt that it only reads: after any namespace it
// starts with a verb of reading, and no word of it suggests a change. A wrong yes can repeat a side
// effect, and a wrong no only asks a person, so every doubt is a no.
func PlainlyReads(name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	if slices.ContainsFunc(words.Split(name), suggestsChange) {
		return false
	}
	phrase := words.Split(withoutNamespace(name))
	if len(phrase) > 0 && phrase[0] == "web" {
		phrase = phrase[1:]
	}
	if len(phrase) == 0 {
		return false
	}
	return slices.Contains(readVerbs, phrase[0]) && !slices.Contains(actsWhenLast, phrase[len(phrase)-1])
}

// suggestsChange sees through a number, as in get_v2delete or list_update2.
func suggestsChange(word string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(word, unicode.IsDigit), func(part string) bool {
		return slices.Contains(changeWords, part)
	})
}

// withoutNamespace does not cut at a single underscore, since compact_search_index is no search.
func withoutNamespace(name string) string {
	name = strings.ReplaceAll(name, "__", ".")
	return name[strings.LastIndexAny(name, "./:")+1:]
}
