package store

import (
	"encoding/json"
	"slices"

	"github.com/setback-dev/setback/internal/judge/contract"
)

// An effect is filed under its name in every view that any contract has asked for. So each process
// finds it by its own contract, whichever one it was made under.

// Name is what effects are looked up by.
type Name struct{ Kind, Tool, Within, Hash string }

func callName(tool, fingerprint string) Name {
	return Name{Kind: "call", Tool: tool, Hash: fingerprint}
}

func identityName(tool, identity string) Name {
	return Name{Kind: "identity", Tool: tool, Hash: identity}
}

// seriesName is shared by the equal writes that a run made, under one parent, in steps that its program did not name.
func seriesName(tool string, a *Action, view contract.View, fingerprint string) Name {
	within, _ := json.Marshal([]any{a.Run, a.Parent, view})
	return Name{Kind: series, Tool: tool, Within: string(within), Hash: fingerprint}
}

const series = "series"

// IsOfSeries reports whether the name is only ever looked up by NextNamed.
func (n Name) IsOfSeries() bool { return n.Kind == series }

func (a *Action) inSeries() bool {
	unnamed := a.Step == "" || a.Parent == Numbered
	canBeRerun := a.Run != "" && (a.Scope.isRun() || a.Parent != "")
	return unnamed && canBeRerun && !a.Repeatable
}

// namesOf lists an action's names in the views. Those that it came with count too, as its arguments may be masked or left out.
func namesOf(a *Action, views []ViewRow) []Name {
	names := []Name{callName(a.Tool, a.Fingerprint)}
	add := func(name Name) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if a.Identity != "" {
		add(identityName(a.Tool, a.Identity))
	}
	arguments := a.namedArguments()
	if !arguments.Exists() {
		return names
	}
	for _, row := range views {
		hash := row.View.Hash(arguments)
		if len(row.View.Only) > 0 {
			add(identityName(a.Tool, hash))
			continue
		}
		add(callName(a.Tool, hash))
		if a.inSeries() {
			add(seriesName(a.Tool, a, row.View, hash))
		}
	}
	return names
}

// toolsOf lists the tools whose effects can be the intent's action.
func (t *txn) toolsOf(in *Intent) []string {
	tools := []string{in.Tool}
	if in.SharesAction == nil {
		return tools
	}
	for _, tool := range t.Tools() {
		if tool != in.Tool && in.SharesAction(tool) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// filingBatch bounds the time for which a new view holds up other writers.
const filingBatch = 500

// viewsFor returns a tool's views, once they include the intent's. Until then it files one more batch of effects, and is not ready.
func (t *txn) viewsFor(tool string, in *Intent) (views []ViewRow, ready bool) {
	wanted := []contract.View{in.Equal}
	if len(in.Identifying.Only) > 0 {
		wanted = append(wanted, in.Identifying)
	}
	views = t.Views(tool)
	for _, view := range wanted {
		at := slices.IndexFunc(views, func(row ViewRow) bool { return row.View.Is(view) })
		if at < 0 {
			at = len(views)
			views = append(slices.Clip(views), ViewRow{Tool: tool, View: view})
		}
		if !views[at].Complete && !t.fileBatch(views[at]) {
			return nil, false
		}
	}
	return views, true
}

func (t *txn) fileBatch(view ViewRow) (complete bool) {
	batch := t.ToolEffects(view.Tool, view.Reached, filingBatch)
	for i := range batch {
		if !batch[i].isRetired() {
			t.File(&batch[i], namesOf(&batch[i].Action, []ViewRow{view}))
		}
		view.Reached = batch[i].ID
	}
	view.Complete = len(batch) < filingBatch
	t.PutView(view)
	return view.Complete
}

// named returns, as they stand now, the effects that bear on an action of any of the tools and hashes.
func (t *txn) named(tools []string, name func(tool, hash string) Name, hashes ...string) (found []*EffectRow) {
	for _, tool := range tools {
		for _, hash := range hashes {
			for _, e := range t.Named(name(tool, hash)) {
				found = append(found, t.found(e, true))
			}
		}
	}
	return found
}
