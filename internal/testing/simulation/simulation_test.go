package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"testing"

	"github.com/setback-dev/setback/internal/testing/transcript"
)

var (
	full      = flag.Bool("full", false, "play 100,000 schedules on the engine and 1,000 on each surface, and not a quick share")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule; each of the others has the next")
)

// share is how many schedules a test plays.
type share struct{ quick, full uint64 }

var engineShare, surfaceShare, pythonShare = share{2000, 100_000}, share{150, 1000}, share{40, 1000}

// A driver starts Setback for one life, runs the process's task through it, and stops it.
type driver func(*process)

// traits are what the generator and the oracle must know of a surface.
type traits struct {
	// agent means that its caller has no step ids, and remembers what it was told instead of being run again.
	agent bool
	// byFunction means that a function reports each error, and remote that it runs outside Setback's process.
	byFunction, remote bool
	// opaque means that Setback sees no arguments, so there are no identities, keys or checks.
	opaque bool
}

type surface struct {
	traits
	drive driver
}

func TestEngine(t *testing.T) {
	simulate(t, engineShare,
		surface{traits{}, driveEngine}, surface{traits{agent: true}, driveEngine},
		surface{traits{byFunction: true}, driveEngine}, surface{traits{byFunction: true, remote: true}, driveEngine})
}

func TestSurfaces(t *testing.T) {
	t.Parallel()
	for name, on := range map[string]surface{
		"library":  {traits{byFunction: true}, driveLibrary},
		"HTTP":     {traits{}, driveHTTP},
		"proxy":    {traits{agent: true}, driveProxy},
		"step API": {traits{byFunction: true, remote: true}, driveStepAPI},
		"Temporal": {traits{byFunction: true}, driveTemporal},
		"gateway":  {traits{agent: true, opaque: true}, driveGateway},
	} {
		t.Run(name, func(t *testing.T) { simulate(t, surfaceShare, on) })
	}
}

func TestPython(t *testing.T) {
	simulate(t, pythonShare, surface{traits{byFunction: true, remote: true}, startPython(t).drive})
}

// Without this control, the others might pass because the world cannot see a duplicate.
func TestACallerWithoutSetbackIsCaught(t *testing.T) {
	unguarded := surface{traits{agent: true}, driveWithoutSetback}
	for seed := range uint64(20) {
		if play(t, unguarded, drawSchedule(seed, unguarded.traits)).broken == doubled {
			return
		}
	}
	t.Error("no effect was doubled")
}

// simulate gives the surfaces their schedules in turn. It reports the first that breaks each promise, and counts the rest.
func simulate(t *testing.T, size share, surfaces ...surface) {
	t.Parallel()
	count := size.quick
	if *full {
		count = size.full
	}
	seen, broken := map[string]int{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		on := surfaces[seed%uint64(len(surfaces))]
		s := drawSchedule(seed, on.traits)
		verdict := play(t, on, s)
		if transcript.Wanted() {
			transcript.Save(t, fmt.Sprint(seed), verdict.transcript)
		}
		for what, n := range verdict.seen {
			seen[what] += n
		}
		if verdict.broken == "" {
			continue
		}
		broken[verdict.broken]++
		if broken[verdict.broken] == 1 {
			simplify(reflect.ValueOf(&s).Elem(), func() bool { return play(t, on, s).broken == verdict.broken })
			t.Errorf("seed %d, %+v: %s\n%s\n%s", seed, on.traits, verdict.broken, must(json.Marshal(s)), play(t, on, s))
		}
	}
	t.Logf("%d schedules; broken: %v; seen: %v", count, broken, seen)
	wanted := []string{"effect", fallback, "death", "person says done", "person says not_done"}
	if !surfaces[0].opaque {
		wanted = append(wanted, "check of a running write", "resend under a key")
	}
	for _, what := range wanted {
		if seen[what] == 0 {
			t.Errorf("no schedule had this: %s", what)
		}
	}
}

// simplify zeroes or drops each part of a value that is not needed for a failure. A fate is kept whole, or it would make no sense.
func simplify(v reflect.Value, stillFails func() bool) {
	replace := func(with reflect.Value) bool {
		before := reflect.ValueOf(v.Interface())
		v.Set(with)
		if stillFails() {
			return true
		}
		v.Set(before)
		return false
	}
	switch {
	case v.IsZero(), replace(reflect.Zero(v.Type())), v.Type() == reflect.TypeFor[fate]():
	case v.Kind() == reflect.Struct:
		for i := v.NumField() - 1; i >= 0; i-- {
			simplify(v.Field(i), stillFails)
		}
	case v.Kind() == reflect.Slice:
		for i := v.Len() - 1; i >= 0; i-- {
			if !replace(reflect.AppendSlice(v.Slice3(0, i, i), v.Slice(i+1, v.Len()))) {
				simplify(v.Index(i), stillFails)
			}
		}
	}
}
