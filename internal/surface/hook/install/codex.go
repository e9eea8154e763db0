package install

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/setback-dev/setback/internal/base/words"
)

// codexConfig is the part of Codex's config.toml that decides whether a hook runs.
type codexConfig struct {
	Features struct{ Hooks *bool }
	Hooks    struct {
		State map[string]struct {
			Enabled     *bool
			TrustedHash string `toml:"trusted_hash"`
		}
	}
}

func isFalse(value *bool) bool { return value != nil && !*value }

func (m Machine) inspectCodex(s *Status, entries []entry) {
	var config codexConfig
	file := filepath.Join(m.Folder(codex), "config.toml")
	text, err := read(file)
	if err == nil {
		err = toml.Unmarshal(text, &config)
	}
	if err != nil {
		s.Problems = append(s.Problems, fmt.Sprintf("%s cannot be read: %v.", file, err))
	}
	if isFalse(config.Features.Hooks) {
		s.SwitchedOff = "features.hooks in " + file
	}
	// Codex resolves links in the folder's path.
	folder, _ := filepath.EvalSymlinks(filepath.Dir(s.File))
	spellings := []string{s.File, filepath.Join(folder, filepath.Base(s.File))}
	trusted := true
	for _, e := range entries {
		event := strings.Join(words.Split(e.event), "_")
		trusted = trusted && slices.ContainsFunc(spellings, func(path string) bool {
			state := config.Hooks.State[fmt.Sprintf("%s:%s:%d:%d", path, event, e.group, e.index)]
			if isFalse(state.Enabled) {
				s.SwitchedOff = cmp.Or(s.SwitchedOff, "hooks.state in "+file)
			}
			return state.TrustedHash == codexHash(event, e)
		})
	}
	s.Trusted = &trusted
	if !trusted {
		s.Problems = append(s.Problems, "Start codex, and accept the hooks when it asks. Until then it skips them, and codex exec does not say so.")
	}
}

// codexHash is what Codex stores when a person trusts a hook, so that a changed one must be trusted again.
func codexHash(event string, e entry) string {
	command, timeout := literal(member(e.handler(), "command")), literal(member(e.handler(), "timeout"))
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%s,"type":"command"}]}`, quote(event), quote(command), timeout)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}

// movesOthers reports whether another hook comes after one of ours for the same event.
func movesOthers(settings []byte, a Agent) bool {
	d, _ := parse(string(settings))
	return slices.ContainsFunc(d.entries(a), func(e entry) bool {
		return e.group < len(items(e.path[groupsDepth]))-1 || e.index < len(items(e.path[handlersDepth]))-1
	})
}
