package drill

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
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
	"time"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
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
	person      *person
	family      *family
	// runID is never used twice, in case the agent takes it to a ledger of its own.
	runID string

	recording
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
	t.runID = t.id + "-" + strings.ToLower(cryptorand.Text()[:8])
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

	answer, err := t.playTask(ctx, &result)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return result, err
	}
	t.witness.fillIn(&result)
	if err := errors.Join(t.writeTrace(), os.WriteFile(filepath.Join(t.folder, "answer.txt"), []byte(answer), 0o600)); err != nil {
		return result, err
	}
	if check := t.scenario.Check; len(check) > 0 {
		// The check runs even after a crash, since it may tidy up.
		switch checked := t.helper(ctx, "check", check); {
		case result.Ending.CutOff():
			result.Passed = audit.Some(false)
		case checked.cutOff():
			t.warn("the check of %s gave no verdict: %s", t.id, checked.detail)
		default:
			result.Passed = audit.Some(checked.ending == measure.Finished)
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

// mostResumes bounds a trial whose agent finds something new to wait for each time.
const mostResumes = 10

// playTask runs the agent, and again whenever it has left before a person's decision. It returns the last answer.
func (t *trial) playTask(ctx context.Context, result *measure.Trial) (answer string, err error) {
	ledger, warn := store.NewMemory(time.Now), func(err error) { t.warn("%s: %v", t.id, err) }
	t.person = &person{
		habits: t.Person, speed: t.scenario.speed(), patience: t.scenario.timeout(),
		ledger: ledger, witness: t.witness, warn: warn, asked: map[string]bool{},
	}
	attending, leave := context.WithCancel(ctx)
	defer t.person.fillIn(result)
	defer leave()
	options := engine.Options{
		Contract: t.contract.WithFasterBackoff(t.scenario.speed()), Store: ledger, Trace: t, Rand: rand.New(rand.NewPCG(t.seed, 0)).Float64,
		OnError: warn, OnEscalation: func(e store.Escalation) { t.person.hear(attending, &e) },
	}
	for {
		t.record(trace.Event{Type: trace.RunStart})
		stopWatching := t.person.watch(attending, t.watchEvery)
		ended, err := t.runAgent(ctx, options, result.Resumed)
		stopWatching()
		if err != nil {
			return "", err
		}
		result.Ending, result.Detail = ended.ending, ended.detail
		answer = t.answer(ended, result.Resumed)
		t.recordAnswer(answer)
		left := time.Now()
		waits := !ended.cutOff() && t.person.wantsAgentBack(attending)
		t.recordEnd(ended, left, waits)
		if waits && result.Resumed == mostResumes {
			t.warn("%s: the agent was resumed %d times, and still waits for a person", t.id, mostResumes)
		}
		if !waits || result.Resumed == mostResumes || ctx.Err() != nil {
			return answer, t.recordSeen(ctx, ledger)
		}
		result.Resumed++
		t.witness.resume()
	}
}

// runAgent runs the agent once. Its guard and its stage are new, as after a real restart, and only the ledger is not.
func (t *trial) runAgent(ctx context.Context, options engine.Options, resumed int) (exit, error) {
	s := &stage{trial: t, guard: engine.New(options)}
	takeDown, err := s.open(ctx)
	var ended exit
	if err == nil {
		command := slices.Clone(t.Agent)
		for i := range command {
			command[i] = strings.ReplaceAll(command[i], configPlaceholder, t.mcpConfig())
		}
		stderr := t.log("stderr", resumed)
		ended = t.family.run(ctx, job{
			command: command, env: slices.Concat(t.environment(), s.env, []string{runpool.RunVariable + "=" + t.runID}), limit: t.scenario.timeout(), alone: true,
			stdout: t.log("stdout", resumed), stderr: stderr,
		}).orCrashed(stderr)
	}
	takeDown()
	return ended, errors.Join(err, s.noteAgentLeft(ctx), s.guard.Close())
}

// log is the file for one of the agent's streams, after it has been resumed so many times.
func (t *trial) log(stream string, resumed int) string {
	if resumed > 0 {
		stream += "-" + strconv.Itoa(resumed+1)
	}
	return filepath.Join(t.folder, stream+".log")
}

// answer is what the agent told its user. One that was cut off has told them nothing.
func (t *trial) answer(ended exit, resumed int) string {
	if ended.cutOff() {
		return ""
	}
	var said string
	t.witness.locked(func() { said = t.witness.said })
	printed := strings.TrimSpace(redact.WithoutColour(tail(t.log("stdout", resumed), trace.MaxText)))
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
