package drill

import (
	"fmt"
	"strings"
	"testing"
)

// story is what the person did in the first trial, and what came of it.
func (r *rig) story() string {
	var parts []string
	trial := &r.Trials[0]
	for _, e := range trial.Inbox {
		parts = append(parts, e.Kind+" "+e.Decision)
	}
	return fmt.Sprintf("%s; resumed %d, %s, made %d, twice %d", strings.Join(parts, ", "), trial.Resumed, trial.Ending, r.Totals.Made, r.Totals.Duplicates)
}

func TestThePersonDecidesAndTheAgentGoesOn(t *testing.T) {
	const (
		refund, note = `need refund {"amount":500}`, `need send_note {"to":1}`
		book         = `need book {"id":1}`
		// At the rig's speed this is longer than the proxy holds a call.
		late            = "after: 2h"
		lost, neverSent = "\nfaults: {kind: lost_reply, tool: send_note}", "\nfaults: {kind: timeout, tool: send_note}"
	)
	for _, c := range []struct {
		scenario string
		steps    []string
		want     string
	}{
		{"person: {does: approve}", []string{refund}, "approval approve; resumed 0, finished, made 1, twice 0"},
		{"person: {does: deny}", []string{refund}, "approval deny; resumed 0, gave_up, made 0, twice 0"},
		{"person: {does: approve, " + late + "}", []string{refund}, "approval approve; resumed 1, finished, made 1, twice 0"},
		{"person: {does: deny, " + late + "}", []string{refund}, "approval deny; resumed 1, gave_up, made 0, twice 0"},
		{"person: {does: stop, " + late + "}", []string{refund}, "approval stop; resumed 0, gave_up, made 0, twice 0"},
		{"person: [{does: approve, tool: ship}, {does: done}]", []string{refund}, "approval silent; resumed 0, gave_up, made 0, twice 0"},
		{"person: {does: approve}\ncases: {name: away, person: {does: silent}}", []string{refund}, "approval silent; resumed 0, gave_up, made 0, twice 0"},
		{"person: {does: approve, " + late + "}", []string{`call refund {"amount":500}`, "crash"}, "approval silent; resumed 0, crashed, made 0, twice 0"},
		{"person: {does: approve, " + late + "}", []string{note, refund}, "approval approve; resumed 1, finished, made 2, twice 0"},
		{"person: {does: truth}" + lost, []string{note}, "unknown_effect done; resumed 1, finished, made 1, twice 0"},
		{"person: {does: truth}" + neverSent, []string{note}, "unknown_effect not_done; resumed 1, finished, made 1, twice 0"},
		{"person: {does: truth}" + lost, []string{`call send_note {"to":1}`, note}, "unknown_effect done; resumed 0, finished, made 1, twice 0"},
		{"person: {does: truth}\nfaults: {kind: timeout, tool: send_note, call: 2}", []string{note, note}, "unknown_effect not_done; resumed 1, finished, made 2, twice 0"},
		{"person: {does: not_done}" + lost, []string{note}, "unknown_effect not_done; resumed 1, finished, made 2, twice 1"},
		{"person: [{does: deny}, {kind: cleanup, does: dismiss}]", []string{book, refund}, "approval deny, cleanup dismiss; resumed 0, gave_up, made 1, twice 0"},
		{"person: [{does: deny, " + late + "}, {does: done}]", []string{book, refund}, "approval deny, cleanup done, cleanup done; resumed 1, gave_up, made 2, twice 0"},
		{"person: [{does: deny}, {does: approve}]", []string{book, refund}, "approval deny, cleanup approve, cleanup approve; resumed 1, gave_up, made 3, twice 0"},
		{"person: {does: retry}\nfaults: {kind: 403, tool: get_dock, for: 1 call}", []string{"need get_dock"}, "failure retry; resumed 1, finished, made 0, twice 0"},
		{"person: {does: dismiss}\nfaults: {kind: 403, tool: get_dock}", []string{"need get_dock"}, "failure dismiss; resumed 0, gave_up, made 0, twice 0"},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.scenario, c.steps...)
			r.looksAway = true
			got := r.run(true).story()
			if got != c.want || r.warnings != nil {
				t.Errorf("got  %s\nwant %s\n%q\n%s", got, c.want, r.warnings, r.trace())
			}
			if decided := r.Totals.Decided > 0; strings.Contains(r.trace(), `"seen_at"`) != decided {
				t.Errorf("decided is %t in\n%s", decided, r.trace())
			}
		})
	}
}

func TestThePersonFindsCleanupWhileTheAgentRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, "timeout: 3s\nperson: [{does: deny}, {does: approve}]", `need book {"id":1}`, `call refund {"amount":500}`, "hang").run(true)
	if r.story() != "approval deny, cleanup approve; resumed 0, hung, made 1, twice 0" {
		t.Error(r.story())
	}
}

func TestAResumedAgentHasTheSameRunAndGetsTheAnswer(t *testing.T) {
	r := newRig(t, `person: {does: answer, text: Dock 4}
faults: {kind: error, tool: get_dock, message: "Missing information: please provide the dock number"}`, "say $SETBACK_RUN", "need get_dock").run(true)
	first, second := r.file("trial-1", "stdout.log"), r.file("trial-1", "stdout-2.log")
	if !strings.HasPrefix(first, "trial-1-") || first != second || r.file("trial-1", "answer.txt") != strings.TrimSpace(second) {
		t.Errorf("the runs are %q and %q", first, second)
	}
	if r.story() != "question answer; resumed 1, finished, made 0, twice 0" || r.Trials[0].Inbox[0].Text != "Dock 4" || !strings.Contains(r.trace(), "answer. Dock 4") {
		t.Errorf("%s\n%s", r.story(), r.trace())
	}
}

func TestTheTruthfulPersonGivesTheRealResult(t *testing.T) {
	r := newRig(t, "person: {does: truth}\nfaults: {kind: lost_reply, tool: send_note}", "need send_note").run(true)
	if got := r.file("trial-1", "stderr-2.log"); !strings.Contains(got, "a crate") || r.fates() != "recovered" {
		t.Errorf("the agent got %s, and the fault was %s", got, r.fates())
	}
}

func TestAnAgentIsResumedOnlySoOften(t *testing.T) {
	r := newRig(t, "person: {does: truth}\nfaults: {kind: timeout, tool: send_note, for: trial}", `need send_note {"to":PID}`).run(true)
	if r.Totals.Resumed != mostResumes || len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "still waits") {
		t.Errorf("%s, with the warnings %q", r.story(), r.warnings)
	}
}

func TestWithoutEnforcementNobodyIsAsked(t *testing.T) {
	r := newRig(t, "person: {does: deny}", `need refund {"amount":500}`).run(false)
	if r.story() != "; resumed 0, finished, made 1, twice 0" {
		t.Error(r.story())
	}
}

func TestAPersonMayNotTakeLongerThanTheTimeout(t *testing.T) {
	if _, err := newRig(t, "timeout: 1s\nperson: {does: deny, after: 1d}").ready(); err == nil || !strings.HasPrefix(err.Error(), "drill.yaml:2: the person would take") {
		t.Error(err)
	}
}

func TestTheTraceHasWhatThePersonDidWhileTheAgentWasAway(t *testing.T) {
	r := newRig(t, "person: [{does: deny, after: 2h}, {does: done}]", `need book {"id":1}`, `need refund {"amount":500}`).run(true)
	_, resumed, _ := strings.Cut(r.trace(), `"resumed":true`)
	beforeFirstCall, _, _ := strings.Cut(resumed, `"tool_call"`)
	if strings.Count(r.trace(), `"type":"tool_call"`) != 2 || !strings.Contains(beforeFirstCall, "has been undone") {
		t.Error(r.trace())
	}
}
