package redact

import (
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
)

// secrecy is what a name says of the values under it. Each after identifier tells of a secret.
type secrecy uint8

const (
	// ordinary says nothing, so the name of an enclosing field still counts.
	ordinary secrecy = iota
	// public describes a secret or is its owner, such as the user of some credentials.
	public
	// identifier is public, and its digits are no card's even if they pass for one.
	identifier
	cardNumber
	// code is secret if it is a few digits.
	code
	// ambiguous is secret if it looks like a credential, and bareToken also if it is a long number.
	ambiguous
	bareToken
	secret
)

// covers reports whether the whole of a value is a secret.
func (s secrecy) covers(value string) bool {
	switch s {
	case code:
		return isCode(value)
	case ambiguous:
		return mayBeCredential(value)
	case bareToken:
		return mayBeCredential(value) || (len(value) >= 6 && isDigits(value))
	case secret:
		// These are settings about a secret, as in reset_password=1.
		return !slices.Contains([]string{"", "0", "1", "true", "false", "yes", "no"}, value)
	default:
		return false
	}
}

// byEnding gives the secrecy of a name by its last two words, or else by its last.
var byEnding = sync.OnceValue(func() map[[2]string]secrecy { return tableOf(endings) })

var endings = map[secrecy]string{
	secret: `password passwords passwd passphrase secret secrets apikey apikeys credential credentials creds mnemonic
		seed_phrase recovery_phrase recovery_code recovery_codes backup_code backup_codes security_answer
		api_key api_keys secret_key secret_keys access_key private_key private_keys auth_key signing_key master_key encryption_key
		secretkey privatekey accesskey clientsecret accesstoken authtoken apitoken db_pass smtp_pass user_pass
		access_token access_tokens refresh_token refresh_tokens auth_token api_token api_tokens bearer_token session_token id_token secret_token`,
	ambiguous: `token tokens authorization auth cookie cookies pwd jwt bearer license_key subscription_key account_key`,
	code: `cvv cvc cvn csc pin otp totp passcode security_code card_code cvv_code cvc_code pin_code pin_number
		verification_code verification_value otp_code mfa_code`,
	cardNumber: `card pan card_number card_no card_num cc_number cc_num cardnumber`,
	identifier: `id ids order orders invoice tracking amount total reference ref sku ean gtin barcode iban imei serial timestamp
		order_number order_no invoice_number invoice_no tracking_number reference_number serial_number`,
	public: `name user username email host port region type kind description symbol address currency scope scopes status expiry expires
		page_token next_token prev_token previous_token continuation_token pagination_token cursor_token sync_token resume_token
		idempotency_token request_token client_token unexpected_token pad_token eos_token bos_token stop_token stop_tokens
		from_token to_token sell_token buy_token base_token quote_token input_token output_token source_token destination_token`,
}

// fillers add nothing to a name that they end: secret_value is a secret.
var fillers = []string{"value", "string", "confirm", "confirmation", "hash", "pem", "base", "header"}

func tableOf(lists map[secrecy]string) map[[2]string]secrecy {
	table := map[[2]string]secrecy{}
	for s, list := range lists {
		for ending := range strings.FieldsSeq(list) {
			parts := strings.Split("_"+ending, "_")
			table[[2]string(parts[len(parts)-2:])] = s
		}
	}
	return table
}

// tellingTails has the tail of each name that may tell of a secret.
var tellingTails = sync.OnceValue(func() *[1 << 15]bool {
	set := new([1 << 15]bool)
	for ending, s := range byEnding() {
		if s > identifier {
			set[tail(ending[0]+ending[1])], set[tail("_"+ending[1])] = true, true
		}
	}
	for _, filler := range fillers {
		set[tail(filler)] = true
	}
	return set
})

// tail packs the last three letters of a name, in either case.
func tail(name string) int {
	if len(name) < 3 {
		return 0
	}
	last := name[len(name)-3:]
	return int(last[0]&31)<<10 | int(last[1]&31)<<5 | int(last[2]&31)
}

// mayTell is a quick test that spares most names the cost of being split into words.
func mayTell(name string) bool { return tellingTails()[tail(unnumbered(name))] }

// unnumbered drops the end of password_2 and cvv2.
func unnumbered(name string) string {
	for name != "" && (isDigit(name[len(name)-1]) || name[len(name)-1] == '_') {
		name = name[:len(name)-1]
	}
	return name
}

func anyMayTell(path string) bool {
	for at := range len(path) {
		if path[at] == jsontree.PathSeparator && mayTell(path[:at]) {
			return true
		}
	}
	return mayTell(path)
}

const longestName = 64

func secrecyOf(name string) secrecy {
	if len(name) > longestName {
		return ordinary
	}
	var space [8]string
	parts := words.AppendSplit(append(space[:0], "", ""), unnumbered(name))
	ending := [2]string(parts[len(parts)-2:])
	if ending == [2]string{"", "token"} {
		return bareToken
	}
	if slices.Contains(fillers, ending[1]) && byEnding()[ending] == ordinary {
		ending = [2]string(parts[len(parts)-3:])
	}
	if s := byEnding()[ending]; s != ordinary {
		return s
	}
	if strings.HasSuffix(ending[1], "password") {
		return secret
	}
	return byEnding()[[2]string{"", ending[1]}]
}

// secrecyOfPath lets the innermost telling name decide, except that a hint of a secret does not weaken a certainty.
func secrecyOfPath(s secrecy, path string) secrecy {
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, string(jsontree.PathSeparator))
		switch inner := secrecyOf(name); {
		case inner == ordinary && s == bareToken:
			// A number here is a coin's decimals or supply.
			s = ambiguous
		case inner == ordinary && s == identifier:
			s = ordinary
		case inner == ordinary:
		case s != secret || inner == public || inner == identifier:
			s = inner
		}
	}
	return s
}
