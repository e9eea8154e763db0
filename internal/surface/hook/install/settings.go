package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// entry is one of our handlers in {"hooks": {EVENT: [{"hooks": [HANDLER]}]}}.
type entry struct {
	event   string
	command Command
	// group and index number it among the event's groups, and in its own.
	group, index int
	// path leads from the root to the handler.
	path []*hujson.Value
}

// The places in an entry's path of its event's array of groups, and of its group's array of handlers.
const groupsDepth, handlersDepth = 2, 4

func (e entry) handler() *hujson.Value { return e.path[len(e.path)-1] }

func (d document) entries(a Agent) (list []entry) {
	hooks := member(d.root, "hooks")
	for _, event := range items(hooks) {
		for g, group := range items(event.value) {
			handlers := member(group.value, "hooks")
			for h, handler := range items(handlers) {
				if c := commandIn(literal(member(handler.value, "command")), a); c != nil {
					list = append(list, entry{event.name, c, g, h, []*hujson.Value{d.root, hooks, event.value, group.value, handlers, handler.value}})
				}
			}
		}
	}
	return list
}

// withHook returns settings that have one entry for each of the agent's events. A file that is not there is nil.
func withHook(settings []byte, a Agent, c Command, system string) ([]byte, error) {
	if line := c.line(system); !slices.Equal(commandIn(line, a), c) {
		// The loop below would add it for ever.
		return nil, fmt.Errorf("the command %q could not be found again", line)
	}
	text := string(settings)
	if isBlank(text) {
		return newSettings(settings, a, c, system), nil
	}
	for {
		d, err := parse(text)
		if err != nil {
			return nil, err
		}
		if text, err = d.nextEdit(a, c, system); err != nil || text == d.text {
			return []byte(text), err
		}
	}
}

func newSettings(blank []byte, a Agent, c Command, system string) []byte {
	text := wrap("{", hooksMember(a, c, system), "}") + "\n"
	if blank != nil {
		text = "\n" + text
	}
	return slices.Concat(blank, []byte(document{text: string(blank)}.layOut(text, "")))
}

// nextEdit returns the text after one step towards withHook's result, or as it is if it is there.
func (d document) nextEdit(a Agent, c Command, system string) (string, error) {
	hooks := member(d.root, "hooks")
	if hooks == nil {
		return d.add(d.root, hooksMember(a, c, system)), nil
	}
	if err := d.expect(hooks, '{', `"hooks"`); err != nil {
		return "", err
	}
	entries := d.entries(a)
	for _, e := range a.events {
		groups := member(hooks, e.name)
		if groups == nil {
			return d.add(hooks, eventMember(a, e, c, system)), nil
		}
		if err := d.expect(groups, '[', quote(e.name)); err != nil {
			return "", err
		}
		i := slices.IndexFunc(entries, func(found entry) bool { return found.path[groupsDepth] == groups })
		if i < 0 {
			return d.add(groups, group(a, e, c, system)), nil
		}
		for _, f := range commandFields(a, c, system) {
			if literal(member(entries[i].handler(), f.name)) != f.value {
				return d.set(entries[i].handler(), f.name, f.value), nil
			}
		}
		entries = slices.Delete(entries, i, i+1)
	}
	if len(entries) > 0 {
		// It is a second one, or for an event that the hook does not need.
		text, _ := d.without(entries[0])
		return text, nil
	}
	return d.text, nil
}

type field struct{ name, value string }

// commandFields are kept up to date in a handler. The rest, such as its timeout, is the person's to change.
func commandFields(a Agent, c Command, system string) []field {
	fields := []field{{"type", "command"}, {"command", c.line(system)}}
	switch {
	case a.Name == geminiCLI:
		// It is shown while the hook runs, in place of the command.
		return append(fields, field{"name", geminiName})
	case a.Name == claudeCode && system == "windows":
		return append(fields, field{"shell", "powershell"})
	}
	return fields
}

const geminiName = "setback"

func group(a Agent, e event, c Command, system string) string {
	var fields strings.Builder
	for _, f := range commandFields(a, c, system) {
		fmt.Fprintf(&fields, "%s: %s, ", quote(f.name), quote(f.value))
	}
	return fmt.Sprintf(`{"hooks": [{%s"timeout": %d}]}`, &fields, e.timeout)
}

func eventMember(a Agent, e event, c Command, system string) string {
	return wrap(quote(e.name)+": [", group(a, e, c, system), "]")
}

func hooksMember(a Agent, c Command, system string) string {
	var members []string
	for _, e := range a.events {
		members = append(members, eventMember(a, e, c, system))
	}
	return wrap(`"hooks": {`, strings.Join(members, ",\n"), "}")
}

// withoutHook returns the settings without our entries, or nil if the file only came to hold them.
func withoutHook(settings []byte, a Agent) ([]byte, error) {
	text := string(settings)
	if isBlank(text) {
		return settings, nil
	}
	for {
		d, err := parse(text)
		if err != nil {
			return nil, err
		}
		entries := d.entries(a)
		if len(entries) == 0 {
			return []byte(text), nil
		}
		// Last first, which undoes withHook step by step.
		var emptied bool
		text, emptied = d.without(entries[len(entries)-1])
		if !emptied {
			continue
		}
		before, after := d.text[:d.root.StartOffset], d.text[d.root.EndOffset:]
		if !isBlank(before + after) {
			return []byte(text), nil
		}
		if original, wasBlank := cutLineEnd(before); wasBlank {
			return []byte(original), nil
		}
		return nil, nil
	}
}

// without removes an entry, and each container that only came to hold it. It reports whether the root is such a one.
func (d document) without(e entry) (text string, emptied bool) {
	for i := len(e.path) - 1; i > 0; i-- {
		if i == handlersDepth {
			// A group means nothing without handlers, even if it has a matcher.
			continue
		}
		text, emptied = d.remove(e.path[i-1], e.path[i])
		if !emptied {
			break
		}
	}
	return text, emptied
}
