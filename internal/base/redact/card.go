package redact

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

const shortestCard, longestCard = 13, 19

// issued matches the prefixes and lengths of Visa, Mastercard and Mir, American Express, Diners, JCB, Discover and UnionPay, and Maestro.
var issued = words.Pattern(`^(?:4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?|35\d{14}|` +
	`(?:6011|64[4-9]\d|6[25]\d\d|50(?:18|20|38)|5893|6304|6759|676[1-3])\d{12,15})$`)

// otherNumber matches the text before digits that only pass for a card's, as one long number in ten does: a label, or an IBAN's start.
var otherNumber = words.Pattern(`(?:(?i:\b(?:order|invoice|tracking|amount|total|sku|ean|barcode|imei|id)|_id)(?i:[ _]?(?:id|no|number))?[ #:=."'\\]*|` +
	`\b[A-Z]{2}\d\d )(?:[A-Z0-9]{4} )*$`)

// maskCard keeps the last four digits, by which people know a card. With those, a hash would give away the rest.
func maskCard(number string) string {
	digits := withoutSeparators(number)
	return maskOpening + "card-" + digits[len(digits)-4:] + "]"
}

func withoutSeparators(number string) string {
	return strings.ReplaceAll(strings.ReplaceAll(number, " ", ""), "-", "")
}

// isCardLength is enough under a card's name, where a mistyped number is nearly the real one.
func isCardLength(value string) bool {
	digits := withoutSeparators(value)
	return len(digits) >= shortestCard && len(digits) <= longestCard && isDigits(digits)
}

// cardAt finds a card's number that starts at text[at], whole or in groups.
func cardAt(text string, at int) found {
	const shortestGroup, longestLabel = 3, 48
	var card found
	for end, count := at, 0; end < len(text); end++ {
		group := leadingDigits(text[end:])
		end, count = end+group, count+group
		if group < shortestGroup || count > longestCard {
			break
		}
		if count >= shortestCard && endsNumber(text[end:]) && isCard(withoutSeparators(text[at:end])) {
			card = found{at, end, maskCard(text[at:end])}
			break
		}
		if !strings.HasPrefix(text[end:], " ") && !strings.HasPrefix(text[end:], "-") {
			break
		}
	}
	if card.mask == "" || otherNumber().MatchString(text[max(at-longestLabel, 0):at]) {
		return found{}
	}
	return card
}

// endsNumber reports whether what follows some digits is no part of their word. A full stop is not, but a decimal point is.
func endsNumber(rest string) bool {
	rest = strings.TrimLeft(rest, ".")
	return rest == "" || !inWord[rest[0]]
}

func isCard(digits string) bool {
	// This is Luhn's check.
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0 && issued().MatchString(digits)
}
