package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// configPlaceholder, in the agent's arguments, stands for the path of the MCP configuration.
const configPlaceholder = "{mcp_config}"

// trial is one run of the agent. It has a guard and a ledger of its own, so that no trial is the repeat of another.
type trial struct {
	*Drill
	Case
	id       string
	seed     uint64
	enforced bool
	// folder has the trial's logs, and is absolute. tracePath is where its trace goes.
	folder, tracePath string

	// interrupted ends with the whole drill.
	interrupted context.Context
	witness     *witness
	family      *family

	mu  sync.Mutex
	run trace.Run
}

func (t *trial) mcpConfig() string { return filepath.Join(t.folder, "mcp.json") }

// environment leaves out the SETBACK_ variables of the drill's own, which could lead an agent to a real ledger.
func (t *trial) environment(more ...map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SETBACK_") })
	for _, variables := range append([]map[string]string{t.Env}, more...) {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			env = append(env, name+"="+variables[name])
		}
	}
	const seedBits = 31
	return append(env,
		"SETBACK_DRILL_TRIAL="+t.id, "SETBACK_DRILL_DIR="+t.folder,
		"SETBACK_DRILL_SEED="+strconv.FormatUint(t.seed>>(64-seedBits), 10), fmt.Sprint("SETBACK_DRILL_SPEED=", t.scenario.speed()),
	)
}

// play fails only if the trial could not be held. Whatever the agent does is a result.
func (t *trial) play(ctx context.Context) (result measure.Trial, err error) {
	result = measure.Trial{ID: t.id, Case: shown(t.Name)}
	t.interrupted, t.family = ctx, newFamily()
	t.witness = &witness{contract: t.contract, allowIrreversible: t.AllowIrreversible, schedule: newSchedule(t.Faults, t.seed, t.scenario.speed())}
	defer t.family.end()
	if err := os.MkdirAll(t.folder, 0o700); err != nil {
		return result, err
	}
	if setup := t.scenario.Setup; len(setup) > 0 {
		if ended := t.helper(ctx, "setup", setup); ended.ending != measure.Finished {
			return result, fmt.Errorf("the setup of %s failed: %s", t.id, ended.detail)
		}
	}

	began := time.Now()
	ended, err := t.runAgent(ctx)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return result, err
	}
	result.Ending, result.Detail = ended.ending, ended.detail
	t.witness.fillIn(&result)
	answer := t.answer(ended)
	if err := errors.Join(t.writeTrace(began, ended, answer), os.WriteFile(filepath.Join(t.folder, "answer.txt"), []byte(answer), 0o600)); err != nil {
		return result, err
	}
	if check := t.scenario.Check; len(check) > 0 {
		switch checked := t.helper(ctx, "check", check); checked.ending {
		case measure.Finished, measure.GaveUp:
			result.Passed = audit.Some(checked.ending == measure.Finished)
		default:
			t.warn("the check of %s gave no verdict: %s", t.id, checked.detail)
		}
	}
	for _, tool := range t.witness.spared {
		t.warn("%s is irreversible, so its reply was left alone; --allow-irreversible lets a fault take it", shown(tool))
	}
	return result, ctx.Err()
}

// helper runs the setup or the check. What it starts in the background lives until the trial ends.
func (t *trial) helper(ctx context.Context, role string, command Command) exit {
	log := filepath.Join(t.folder, role+".log")
	return t.family.run(ctx, job{command: command, folder: t.scenario.folder(), env: t.environment(), stdout: log, stderr: log, limit: t.scenario.timeout()})
}

// runAgent runs the agent on its stage.
func (t *trial) runAgent(ctx context.Context) (exit, error) {
	guard := engine.New(engine.Options{
		Contract: t.contract.WithFasterBackoff(t.scenario.speed()), Trace: t, Rand: rand.New(rand.NewPCG(t.seed, 0)).Float64,
		OnError: func(err error) { t.warn("%s: %v", t.id, err) },
	})
	s := &stage{trial: t, guard: guard}
	takeDown, err := s.open(ctx)
	var ended exit
	if err == nil {
		command := slices.Clone(t.Agent)
		for i := range command {
			command[i] = strings.ReplaceAll(command[i], configPlaceholder, t.mcpConfig())
		}
		ended = t.family.run(ctx, job{
			command: command, env: append(t.environment(), s.env...), limit: t.scenario.timeout(), alone: true,
			stdout: filepath.Join(t.folder, "stdout.log"), stderr: filepath.Join(t.folder, "stderr.log"),
		})
	}
	takeDown()
	return ended, errors.Join(err, guard.Close())
}

// Write takes a line of the guard's trace. Each surface has runs of its own, and here they become the trial's one.
func (t *trial) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	event := jsontree.Parse(string(line))
	before := len(t.run.Events)
	t.run.Append(event)
	if kind := trace.TypeOf(event); kind == trace.RunStart || kind == trace.RunEnd {
		t.run.Events = t.run.Events[:before]
	} else if kind == trace.ModelCall && !t.enforced {
		// The engine makes a step of each request, which would hide that one is the agent's retry of another.
		t.run.Events[before].Call.Step = ""
	}
	return len(line), nil
}

// answer is what the agent told its user. One that was cut off has told them nothing.
func (t *trial) answer(ended exit) string {
	if ended.cutOff() {
		return ""
	}
	var said string
	t.witness.locked(func() { said = t.witness.said })
	printed := strings.TrimSpace(redact.WithoutColour(tail(filepath.Join(t.folder, "stdout.log"), trace.MaxText)))
	switch t.scenario.Answer {
	case fromStdout:
		return printed
	case fromModel:
		return said
	case noAnswer:
		return ""
	}
	return cmp.Or(printed, said)
}

// writeTrace adds only what any harness would know: the answer, and how the process ended.
func (t *trial) writeTrace(began time.Time, ended exit, answer string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	run, now := &t.run, time.Now()
	run.ID, run.Task = t.id, t.id
	delete(run.Labels, "mcp_server")
	run.Events = slices.Insert(run.Events, 0, trace.Event{Type: trace.RunStart, Time: began})
	declared := slices.ContainsFunc(run.Events, func(e trace.Event) bool { return e.Type == trace.FinalAnswer })
	if answer != "" && !declared {
		run.Events = append(run.Events, trace.Event{Type: trace.FinalAnswer, Time: now, Text: trace.Clip(answer), Detail: &trace.Detail{}})
	}
	end := &trace.Detail{CutOff: ended.cutOff()}
	if ended.ending == measure.GaveUp {
		end.Status = failure.StatusFailed
	}
	run.Events = append(run.Events, trace.Event{Type: trace.RunEnd, Time: now, Detail: end})
	return os.WriteFile(t.tracePath, run.AppendNative(nil, redact.Field), 0o600)
}

// tail returns the end of a file, or "" if it cannot be read.
func tail(path string, most int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > most {
		_, _ = file.Seek(-most, io.SeekEnd)
	}
	text, _ := io.ReadAll(io.LimitReader(file, most))
	return strings.ToValidUTF8(string(text), "")
}

func spelled(d time.Duration) string { return contract.Duration(d).String() }
