//go:build unix

package compat_test

import (
	"slices"

	"github.com/setback-dev/setback/internal/live/store"
)

// servedWrite is made through each surface when a release is stored, and repeated by today's code.
// Releases share this table, so a row that is added must be skipped for the earlier ones.
type servedWrite struct {
	name, tool string
	// arguments are the first call's and again the repeat's, if they differ. A # is the surface's number, which keeps identities apart.
	arguments, again string
	// unnamed means that a client of the step API gives it no step id.
	unnamed bool
	// fate is what becomes of the first call, and choice what a person then decides.
	fate   fate
	choice store.Choice

	// stored is its entry's state, and its question's kind and state.
	stored string
	// repeat is what the repeat sends and is told. inItsRun replaces that for the step API, whose client resumes the stored run.
	repeat, inItsRun string
}

type fate string

const (
	answered    fate = ""
	refused     fate = "refused"
	lost        fate = "lost"
	undelivered fate = "answered, and Setback dies before the delivery is confirmed"
	abandoned   fate = "Setback dies while it is out"
)

const (
	replayed = "sends nothing; told its result"
	held     = "sends nothing; told to wait"
	denied   = "sends nothing; told user_rejected"
	sent     = "sends it; told its result"
)

// writesOf leaves out what the step API has no case of: its client has had each result that it reports.
func writesOf(surface int) []servedWrite {
	return slices.DeleteFunc(slices.Clone(servedWrites), func(w servedWrite) bool {
		return w.fate == undelivered && servedSurfaces[surface].command[0] == "serve"
	})
}

// A proxy counts a result as delivered at the next call to its tool, and the last two rows end the process. So the order matters.
var servedWrites = []servedWrite{
	{name: "delivered", tool: "mail", arguments: `"to":"ann"`, stored: "occurred, delivered", repeat: sent, inItsRun: replayed},
	{name: "delivered, no step id", tool: "mail", arguments: `"to":"bob"`, unnamed: true, stored: "occurred, delivered", repeat: sent, inItsRun: replayed},
	{name: "identity", tool: "refund", arguments: `"order":"471#","line":2`, again: `"line":2.0,"order":"471#"`, stored: "occurred, delivered", repeat: replayed},
	{name: "identity as a number", tool: "refund", arguments: `"order":"1234567890123456789#","line":"1"`, again: `"order":1234567890123456789#,"line":1`,
		unnamed: true, stored: "occurred, delivered", repeat: "sends nothing; told conflict"},
	{name: "masked identity", tool: "refund", arguments: `"order":"473#","line":1,"api_key":"opens-till-4"`, stored: "occurred, delivered", repeat: replayed},
	{name: "identity in doubt", tool: "refund", arguments: `"order":"472#","line":1`, unnamed: true, fate: lost, stored: "unknown; unknown_effect open", repeat: held},
	{name: "refused", tool: "mail", arguments: `"to":"cy"`, fate: refused, stored: "not_occurred", repeat: sent},
	{name: "key", tool: "charge", arguments: `"key":"first"`, again: `"key":"second"`, fate: lost, stored: "unknown; unknown_effect open",
		repeat: "sends it with the key first; told its result", inItsRun: held},
	{name: "marked as done", tool: "ship", arguments: `"parcel":1`, unnamed: true, fate: lost, choice: store.Done, stored: "occurred; unknown_effect decided", repeat: "sends nothing; told done"},
	{name: "fallback in doubt", tool: "ship", arguments: `"parcel":2,"by_post":true`, fate: lost, stored: "unknown via ship_by_post; unknown_effect open", repeat: held},
	{name: "in doubt", tool: "ship", arguments: `"weight":1.50,"signature":"Yours"`, again: `"signature":"Best","weight":1.5`, unnamed: true, fate: lost, stored: "unknown; unknown_effect open", repeat: held},
	{name: "pending approval", tool: "wire", arguments: `"amount":901`, stored: "approval open", repeat: held},
	{name: "approved", tool: "wire", arguments: `"amount":902`, choice: store.Approve, stored: "approval decided", repeat: sent},
	{name: "denied", tool: "wire", arguments: `"amount":903`, unnamed: true, choice: store.Deny, stored: "approval decided", repeat: denied},
	{name: "masked, in doubt", tool: "ship", arguments: `"password":"opens-locker-17"`, unnamed: true, fate: lost, stored: "unknown; unknown_effect open", repeat: held},
	{name: "masked, approved", tool: "wire", arguments: `"amount":904,"token":"USDC"`, choice: store.Approve, stored: "approval decided", repeat: sent},
	{name: "masked, denied", tool: "wire", arguments: `"amount":905,"token":"USDC","password":"opens-vault-9"`, choice: store.Deny, stored: "approval decided", repeat: denied},
	{name: "undelivered", tool: "mail", arguments: `"to":"di","signature":"Yours"`, again: `"to":"di","signature":"Best"`, unnamed: true, fate: undelivered, stored: "occurred", repeat: replayed},
	{name: "abandoned", tool: "ship", arguments: `"parcel":4`, fate: abandoned, stored: "unknown", repeat: held},
}

// servedSurfaces are the ways to start Setback. A name that is left out comes from the server's command or URL.
var servedSurfaces = []struct {
	name    string
	command []string
}{
	{"stdio", []string{"proxy", "--", "shop", "--verbose"}},
	{"named stdio", []string{"proxy", "--name", "local", "--", "shop"}},
	{"upstream", []string{"proxy", "--upstream", shopURL}},
	{"named upstream", []string{"proxy", "--name", "remote", "--upstream", shopURL}},
	{"forwarded token", []string{"proxy", "--name", "shared", "--upstream", shopURL, "--forward-auth"}},
	{"step API", []string{"serve", "--no-sign-in", "--retention", "36500d"}},
}
