package discover

import (
	"cmp"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/format/openhands"
	"github.com/setback-dev/setback/internal/format/source"
)

// layout tells an agent's sessions from what it keeps beside them.
type layout struct {
	// enters reports whether a folder may hold sessions.
	enters func(entry) bool
	// family returns the key of a file's family, or "" if the file is no session.
	family func(entry) string
	// input, if set, returns the path under which a session's file is read.
	input func(entry) string
}

// entry is a file or a folder in a place.
type entry struct {
	path, name string
	// folders leads from the place to the entry.
	folders []string
}

func (e entry) isJSONLines() bool { return path.Ext(unpacked(e.name)) == ".jsonl" }

func (e entry) isJSON() bool { return e.isJSONLines() || path.Ext(unpacked(e.name)) == ".json" }

func (e entry) stem() string { return (&source.File{Path: e.name}).Stem() }

// key is the UUID that ends the name. Other names need not be unique, and so keep their folders.
func (e entry) key() string {
	return cmp.Or(uuidAtEnd(e.stem()), path.Join(path.Join(e.folders...), e.stem()))
}

func unpacked(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".zst"), ".gz")
}

func uuidAtEnd(name string) string {
	const length = 36
	id := name[max(len(name)-length, 0):]
	if matches, _ := path.Match("????????-????-????-????-????????????", id); matches {
		return id
	}
	return ""
}

func anyFolder(entry) bool { return true }

// claudeLayout is PROJECT/SESSION.jsonl, with subagents under PROJECT/SESSION/subagents, or earlier in PROJECT/agent-ID.jsonl.
var claudeLayout = layout{
	enters: func(e entry) bool {
		return len(e.folders) == 0 || !slices.Contains([]string{"memory", "session-memory", "tool-results"}, e.name)
	},
	family: func(e entry) string {
		if !e.isJSON() || e.name == "sessions-index.json" || strings.HasSuffix(e.name, ".meta.json") {
			return ""
		}
		if at := slices.Index(e.folders, "subagents"); at > 0 {
			return entry{name: e.folders[at-1], folders: e.folders[:at-1]}.key()
		}
		if strings.HasPrefix(e.name, "agent-") {
			return cmp.Or(sessionNamedIn(e.path), e.key())
		}
		return e.key()
	},
}

// sessionNamedIn returns the session's id from the head of a subagent's file, or "". Whoever reads the file reports its errors.
func sessionNamedIn(path string) string {
	file, err := os.Open(path) //nolint:gosec // Reading the user's sessions is the point.
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	var head [1024]byte
	n, _ := io.ReadFull(file, head[:])
	_, rest, _ := strings.Cut(string(head[:n]), `"sessionId":`)
	id, _, _ := strings.Cut(strings.TrimLeft(rest, ` "`), `"`)
	return uuidAtEnd(id)
}

// codexLayout is YEAR/MONTH/DAY/rollout-TIME-ID.jsonl. Archiving a session takes it out of its folders.
var codexLayout = layout{
	enters: anyFolder,
	family: func(e entry) string {
		if !e.isJSON() {
			return ""
		}
		return entry{name: e.name}.key()
	},
}

// copilotLayout is SESSION/events.jsonl, or earlier SESSION.jsonl.
var copilotLayout = layout{
	enters: func(e entry) bool { return len(e.folders) == 0 },
	family: func(e entry) string {
		switch {
		case !e.isJSONLines():
			return ""
		case len(e.folders) > 0:
			return e.folders[0]
		}
		return e.stem()
	},
}

// geminiLayout is PROJECT/chats/session-TIME-SHORT.jsonl, with subagents under PROJECT/chats/SESSION. SHORT is the start of SESSION.
var geminiLayout = layout{
	enters: func(e entry) bool { return len(e.folders) != 1 || e.name == "chats" },
	family: func(e entry) string {
		const short, usualName = 8, "session-2006-01-02T15-04-0123abcd"
		switch stem := e.stem(); {
		case !e.isJSON() || len(e.folders) < 2:
			return ""
		case len(e.folders) > 2 && uuidAtEnd(e.folders[2]) != "":
			return e.folders[2][:short]
		case strings.HasPrefix(stem, "session-") && len(stem) == len(usualName):
			return stem[len(stem)-short:]
		}
		return e.key()
	},
}

// openHandsLayout is ID/events/event-N.json and ID/base_state.json, and the same under ID/subagents.
var openHandsLayout = layout{
	enters: func(e entry) bool {
		return len(e.folders)%2 == 0 || e.name == openhands.EventsFolder || e.name == "subagents"
	},
	family: func(e entry) string {
		isEvent := openhands.IsEventFile(e.name) && filepath.Base(filepath.Dir(e.path)) == openhands.EventsFolder
		if len(e.folders) == 0 || (e.name != openhands.StateFile && !isEvent) {
			return ""
		}
		return e.folders[0]
	},
	input: func(e entry) string {
		if e.name == openhands.StateFile {
			return e.path
		}
		return filepath.Dir(e.path)
	},
}

// piLayout is PROJECT/TIME_ID.jsonl.
var piLayout = layout{
	enters: anyFolder,
	family: func(e entry) string {
		if !e.isJSONLines() {
			return ""
		}
		return e.key()
	},
}

// openClawLayout is AGENT/sessions/ID.jsonl.
var openClawLayout = layout{
	enters: func(e entry) bool { return len(e.folders) != 1 || e.name == "sessions" },
	family: func(e entry) string {
		if len(e.folders) < 2 || strings.HasSuffix(e.stem(), ".trajectory") {
			return ""
		}
		return piLayout.family(e)
	},
}
