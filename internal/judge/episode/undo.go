package episode

import (
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// undoable has the effects that a declared undo would take back, earliest first: by the undo's tool, and then by its arguments.
type undoable map[string]map[string][]*Effect

// expectUndo files an effect under the call that the contract says undoes it.
func (t *Tracker) expectUndo(made *Effect) {
	undo := made.Call.Tool.Undo
	if undo == nil || made.undoes {
		return
	}
	arguments, err := undo.Arguments.JSON(made.Call.Variables())
	if err != nil {
		return
	}
	name, tool := call.BareName(undo.Tool), t.contract.Describe(contract.Subject{Name: undo.Tool})
	if t.undoable == nil {
		t.undoable = undoable{}
	}
	if t.undoable[name] == nil {
		t.undoable[name] = map[string][]*Effect{}
	}
	key := fingerprint(&tool, arguments)
	t.undoable[name][key] = append(t.undoable[name][key], made)
}

// awaitingUndo returns the effects of which c would be the declared undo.
func (t *Tracker) awaitingUndo(c *call.Call) []*Effect {
	if t.undoable == nil || t.undoable[call.BareName(c.Call.Name)] == nil {
		return nil
	}
	return t.undoable[call.BareName(c.Call.Name)][fingerprint(&c.Tool, c.Call.Arguments)]
}

// undo marks the latest effect of which c is the declared undo, and reports whether there is one.
func (t *Tracker) undo(c *call.Call) bool {
	made := t.awaitingUndo(c)
	if len(made) == 0 || !c.Succeeded() || c.Held {
		return false
	}
	// Attempts whose outcome stayed open go with the one that followed them.
	last := len(made) - 1
	made[last].Undone = true
	for last > 0 && !made[last-1].Stands() {
		last--
		made[last].Undone = true
	}
	t.undoable[call.BareName(c.Call.Name)][fingerprint(&c.Tool, c.Call.Arguments)] = made[:last]
	return true
}

func fingerprint(tool *contract.Tool, arguments string) string {
	if arguments == "" {
		arguments = "{}"
	}
	return tool.Name(arguments, "").Fingerprint
}
