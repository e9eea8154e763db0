package call

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Outward is something that a call does outside the machine's files, and would do twice if it were made twice.
type Outward struct {
	// Action is equal for two calls that do the same, however patient or talkative each is.
	Action string
	// Key stands for the idempotency key that it carries, or is "".
	Key string
	// Local means that it goes to a server on this machine.
	Local bool
	// Check tells an agent where to look for the effect. It quotes nothing of the call.
	Check string
}

// Outwards lists them, for a call made in a folder. Where the contract is silent, they are guesses from names.
func (c *Call) Outwards(folder string) (list []Outward) {
	saidHarmless := c.Declared() != "" && !c.Declared().Accumulates()
	if c.Command == nil {
		if c.Kind != General || !c.Tool.Effect.Accumulates() {
			return nil
		}
		return []Outward{{
			Action: contract.Digest([]byte(c.Name() + "\x00" + c.Identity())), Key: standInFor(c.IdempotencyKey()),
			Check: "First use a tool that only reads to look for its result.",
		}}
	}
	for _, g := range c.Command.Commands() {
		isDescribed := c.Tool.Described && strings.Join(g.Words, " ") == c.Subject.Command
		if isDescribed && saidHarmless {
			continue
		}
		if (isDescribed && c.Declared().Accumulates()) || reachesOut(&g) {
			list = append(list, outwardOf(&g, folder))
		}
	}
	return list
}

// outwardWords name a script, a task or a subcommand that acts on the world. To create or to add is as often local.
var outwardWords = words.List{Text: "publish pay payment payout charge refund purchase send email notify"}

func reachesOut(g *shell.Segment) bool {
	if g.Role != shell.Other && g.Role != shell.Run {
		return g.Role == shell.Send
	}
	onlyLooks := slices.Contains(g.Words, "--dry-run") || IsTest(g) || ParseName(g.Name).Sense == Looks
	if len(g.Operands) > 0 {
		onlyLooks = onlyLooks || tools().verbs[g.Operands[0]] == Looks
	}
	posts := slices.ContainsFunc([]string{"requests.post(", "httpx.post(", "axios.post(", `"POST"`, "'POST'"}, func(code string) bool { return strings.Contains(g.Inline, code) })
	return !onlyLooks && (posts || words.Of(g.Name).Shared(outwardWords.Set()) > 0)
}

func standInFor(key string) string {
	if key == "" {
		return ""
	}
	return contract.Digest([]byte(key))
}

// keyIn is "" for a key that the shell may make anew each time.
func keyIn(g *shell.Segment) string {
	for _, word := range g.Words {
		if name, key, _ := strings.Cut(word, ":"); strings.EqualFold(name, "Idempotency-Key") && !strings.ContainsAny(key, "$`") {
			return strings.TrimSpace(key)
		}
	}
	return ""
}

func outwardOf(g *shell.Segment, folder string) Outward {
	given := substance(g.Words)
	out := Outward{Key: standInFor(keyIn(g)), Check: "First look for its result with a command that only reads."}
	if !path.IsAbs(g.Dir) {
		folder = path.Join(folder, g.Dir)
	} else {
		folder = g.Dir
	}
	if strings.Contains(g.Name, "publish") {
		out.Check = "First ask the registry whether this version is there."
	}
	for _, word := range given {
		if host := hostIn(word); host != "" {
			address, err := netip.ParseAddr(host)
			out.Local = host == "localhost" || (err == nil && address.IsLoopback())
			out.Check, folder = "First send a GET, to see whether the server has what the request would have made.", ""
		}
	}
	slices.Sort(given)
	out.Action = contract.Digest([]byte(strings.Join(append(given, g.Inline, folder), "\x00")))
	return out
}

func hostIn(word string) string {
	if strings.HasPrefix(word, "localhost:") || strings.HasPrefix(word, "127.0.0.1:") {
		word = "http://" + word
	}
	if address, err := url.Parse(word); err == nil && strings.HasPrefix(address.Scheme, "http") {
		return address.Hostname()
	}
	return ""
}

// substance keeps a command's words and its flags' values, but for those that only say how long to wait or what to print.
func substance(command []string) (kept []string) {
	for i := 0; i < len(command); i++ {
		flag, value, isJoined := splitFlag(command[i])
		switch {
		case isManner(flag) && !isJoined && i+1 < len(command) && !strings.HasPrefix(command[i+1], "-"):
			i++
		case !isManner(flag) && value != "":
			kept = append(kept, strings.Join(strings.Fields(value), ""))
		}
	}
	return kept
}

// splitFlag reads "--flag=value", "-fvalue" and "-abf". A word that is no flag is all value.
func splitFlag(word string) (flag, value string, isJoined bool) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	switch {
	case strings.HasPrefix(word, "--"):
		return strings.Cut(word, "=")
	case len(word) < 2 || word[0] != '-':
		return "", word, false
	case word[1] == 'X', strings.Trim(word[1:], letters) != "":
		return word[:2], word[2:], len(word) > 2
	}
	return "-" + word[len(word)-1:], "", false
}

func isManner(flag string) bool {
	switch flag {
	case "-m", "-X", "-H", "-o", "-w", "--request", "--header", "--output", "--write-out", "--max-time", "--retry", "--retry-delay", "--loglevel":
		return true
	}
	return strings.Contains(flag, "timeout")
}

// Loss says how the call's reply was lost, or is "" if it was not.
func (c *Call) Loss() contract.Loss {
	if c.Class == "" {
		return ""
	}
	return contract.LossOf(c.Class, classify.SoundsUnsent(c.Message), classify.SoundsDropped(c.Message))
}
