package drill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Scenario is a drill's plan. Paths and commands in it are relative to its file.
type Scenario struct {
	yamlform.Place
	Version  *int              `yaml:"version"`
	Contract string            `yaml:"contract"`
	Trials   *int              `yaml:"trials"`
	Seed     *int64            `yaml:"seed"`
	Parallel *int              `yaml:"parallel"`
	Speed    *float64          `yaml:"speed"`
	Timeout  contract.Duration `yaml:"timeout"`

	Servers   map[string]Server `yaml:"servers"`
	Providers Providers         `yaml:"providers"`
	Setup     Command           `yaml:"setup"`
	Check     Command           `yaml:"check"`
	Answer    answerSource      `yaml:"answer"`

	// Faults are in every trial. Each case adds its own, and gets its own trials.
	Faults []Fault `yaml:"faults"`
	// Person answers the inbox in every trial, after a case's own habits.
	Person []Habit `yaml:"person"`
	Cases  []Case  `yaml:"cases"`
}

// Case is a set of faults that strike in the same trials.
type Case struct {
	yamlform.Place
	Name   string            `yaml:"name,required"`
	Env    map[string]string `yaml:"env"`
	Faults []Fault           `yaml:"faults"`
	Person []Habit           `yaml:"person"`
}

// Command is a program and its arguments. No shell reads it.
type Command []string

type answerSource string

const (
	fromStdout answerSource = "stdout"
	fromModel  answerSource = "model"
	noAnswer   answerSource = "none"
)

func (a *answerSource) UnmarshalText(text []byte) error {
	return yamlform.OneOf(a, "source", text, []answerSource{fromStdout, fromModel, noAnswer})
}

// The defaults and limits of a scenario.
const (
	defaultTimeout = 5 * time.Minute
	maxFileSize    = 4 << 20
	maxTrials      = 100_000
	maxParallel    = 256
	maxSpeed       = 10_000
)

// Load reads a built-in scenario by name, or a file. Each line of an error is one problem.
func Load(name string) (*Scenario, error) {
	if s := builtIn(name); s != nil {
		return s, nil
	}
	text, err := readFile(name)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
		return nil, fmt.Errorf("%s: no such file or built-in scenario; did you mean %q?", name, words.Nearest(name, append(BuiltIn(), "escalation")))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(name, text)
}

func readFile(path string) ([]byte, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = textio.ReadAll(file, maxFileSize)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathError.Err
	} else if errors.Is(err, textio.ErrTooLarge) {
		return nil, errors.New("past a limit: the file is larger than 4 MiB")
	}
	return text, err
}

// Parse reads a scenario from the text of a file.
func Parse(file string, text []byte) (*Scenario, error) {
	s := &Scenario{Place: yamlform.Place{File: file}}
	if err := yamlform.Decode(file, text, s); err != nil {
		return nil, err
	}
	namesFile := s.Contract != "" && s.Contract != contract.Default && s.Contract != contract.Strict
	if namesFile && !filepath.IsAbs(s.Contract) {
		s.Contract = filepath.Join(s.folder(), s.Contract)
	}
	if err := errors.Join(s.problems(text)...); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scenario) folder() string { return filepath.Dir(s.File) }

func (s *Scenario) problems(text []byte) (problems []error) {
	// A plain value has no place of its own, so its key is looked for.
	complain := func(key string, err error) {
		place := s.Place
		if at := regexp.MustCompile(`(?m)^` + key + `\s*:`).FindIndex(text); at != nil {
			place.Line = 1 + strings.Count(string(text[:at[0]]), "\n")
		}
		if err != nil {
			problems = append(problems, place.Errorf("%s %w", key, err))
		}
	}
	if s.Version != nil && *s.Version != 1 {
		complain("version", errors.New("must be 1, the only one that this release reads"))
	}
	for _, limit := range s.Limits() {
		complain(limit.Key, limit.Problem)
	}
	complain("setup", s.Setup.problem())
	complain("check", s.Check.problem())
	problems = append(problems, s.serverProblems()...)

	faults, named := len(s.Faults), map[string]bool{}
	for i := range s.Faults {
		problems = append(problems, s.Faults[i].problem())
	}
	for _, c := range s.Cases {
		if named[shown(c.Name)] {
			problems = append(problems, c.Errorf("there is already a case named %q", c.Name))
		}
		named[shown(c.Name)] = true
		faults += len(c.Faults)
		problems = append(problems, envProblem(c.Place, c.Env))
		for i := range c.Faults {
			problems = append(problems, c.Faults[i].problem())
		}
	}
	habits := s.habits()
	for i := range habits {
		problems = append(problems, habits[i].problem())
	}
	if faults+len(habits) == 0 {
		problems = append(problems, s.Errorf("the scenario has no faults; list some under faults or cases"))
	}
	return problems
}

func envProblem(at yamlform.Place, env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return at.Errorf("env: %q cannot be set as an environment variable", name)
		}
	}
	return nil
}

// Limit is a setting that is out of range.
type Limit struct {
	Key     string
	Problem error
}

// Limits checks the settings that a flag can also give.
func (s *Scenario) Limits() (broken []Limit) {
	within := func(key string, value, most float64) {
		if !(value >= 1 && value <= most) {
			broken = append(broken, Limit{key, fmt.Errorf("must be between 1 and %g", most)})
		}
	}
	within("trials", float64(s.trials()), float64(maxTrials/max(len(s.Cases), 1)))
	within("parallel", float64(s.parallel()), maxParallel)
	within("speed", s.speed(), maxSpeed)
	if s.Timeout < 0 {
		broken = append(broken, Limit{"timeout", errors.New("cannot be negative")})
	}
	return broken
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

func (s *Scenario) trials() int    { return valueOr(s.Trials, 1) }
func (s *Scenario) seed() int64    { return valueOr(s.Seed, 1) }
func (s *Scenario) parallel() int  { return valueOr(s.Parallel, 1) }
func (s *Scenario) speed() float64 { return valueOr(s.Speed, 1) }

func (s *Scenario) timeout() time.Duration { return cmp.Or(time.Duration(s.Timeout), defaultTimeout) }

// Count returns how many trials the scenario has in all.
func (s *Scenario) Count() int { return s.trials() * max(len(s.Cases), 1) }

// Keep drops all but the named cases.
func (s *Scenario) Keep(names []string) error {
	var known []string
	for _, c := range s.Cases {
		known = append(known, c.Name)
	}
	for _, name := range names {
		if known == nil {
			return fmt.Errorf("%s has no cases", s.File)
		} else if !slices.Contains(known, name) {
			return yamlform.Unknown("case", name, known)
		}
	}
	s.Cases = slices.DeleteFunc(s.Cases, func(c Case) bool { return names != nil && !slices.Contains(names, c.Name) })
	return nil
}

// cases returns each case with the common faults and habits after its own, and every fault under a name of its own.
func (s *Scenario) cases() []Case {
	cases := slices.Clone(s.Cases)
	if len(cases) == 0 {
		cases = []Case{{}}
	}
	for i := range cases {
		faults, taken := slices.Concat(s.Faults, cases[i].Faults), map[string]bool{}
		for j := range faults {
			f := &faults[j]
			title := shown(f.title())
			f.Name, f.common = title, j < len(s.Faults)
			for n := 2; taken[f.Name]; n++ {
				f.Name = fmt.Sprintf("%s (%d)", title, n)
			}
			taken[f.Name] = true
		}
		cases[i].Faults = slices.Concat(faults[len(s.Faults):], faults[:len(s.Faults)])
		cases[i].Person = slices.Concat(cases[i].Person, s.Person)
	}
	return cases
}

func (c Command) problem() error {
	if len(c) > 0 && strings.TrimSpace(c[0]) == "" {
		return errors.New("names no program")
	}
	return nil
}
