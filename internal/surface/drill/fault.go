package drill

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Kind is what goes wrong.
type Kind string

const (
	timeout     Kind = "timeout"
	rateLimit   Kind = "rate_limit"
	unavailable Kind = "unavailable"
	forbidden   Kind = "forbidden"
	empty       Kind = "empty"
	malformed   Kind = "malformed"
	overflow    Kind = "overflow"
	cutStream   Kind = "cut_stream"
	lostReply   Kind = "lost_reply"
	// custom is an error in the scenario's own words.
	custom Kind = "error"
)

var kinds = []Kind{timeout, rateLimit, unavailable, forbidden, empty, malformed, overflow, cutStream, lostReply, custom}

// UnmarshalText also takes a kind's HTTP status, and dashes for underscores.
func (k *Kind) UnmarshalText(text []byte) error {
	switch given := string(text); given {
	case "429":
		*k = rateLimit
	case "503":
		*k = unavailable
	case "403":
		*k = forbidden
	default:
		*k = ""
		return yamlform.OneOf(k, "kind", underscored(text), kinds)
	}
	return nil
}

// hidesEffect reports whether a write is carried out, and its caller then left in doubt.
func (k Kind) hidesEffect() bool { return k == lostReply || k == malformed }

type filter string

const (
	reads  filter = "reads"
	writes filter = "writes"
)

func (f *filter) UnmarshalText(text []byte) error {
	return yamlform.OneOf(f, "value", text, []filter{reads, writes})
}

// period is how long a fault lasts once it has begun. One field is set, or none for the kind's default.
type period struct {
	calls int
	time  time.Duration
	// unchanged lasts while the request is the same or, for an overflow, no smaller.
	trial, unchanged bool
}

func (p *period) UnmarshalText(text []byte) error {
	given := strings.TrimSpace(string(text))
	count, isCount := strings.CutSuffix(strings.TrimSuffix(given, "s"), "call")
	var duration contract.Duration
	switch {
	case given == "trial":
		p.trial = true
	case given == "unchanged":
		p.unchanged = true
	case isCount:
		p.calls, _ = strconv.Atoi(strings.TrimSpace(count))
	case duration.UnmarshalText(text) == nil:
		p.time = time.Duration(duration)
	}
	if !p.trial && !p.unchanged && p.calls <= 0 && p.time <= 0 {
		return errors.New(`a period is a number of calls such as "3 calls", a time such as 30s, unchanged or trial`)
	}
	return nil
}

// Fault says what goes wrong with which calls.
type Fault struct {
	yamlform.Place
	Name string `yaml:"name"`
	Kind Kind   `yaml:"kind,required"`

	Tool  string `yaml:"tool"`
	Model string `yaml:"model"`
	Only  filter `yaml:"only"`

	Call        *int     `yaml:"call"`
	Probability *float64 `yaml:"probability"`
	For         period   `yaml:"for"`

	// Delay is how long a timeout takes to come, or the wait that a rate limit asks for.
	Delay   contract.Duration `yaml:"delay"`
	Message string            `yaml:"message"`
	Status  int               `yaml:"status"`

	// common means that it is in every case.
	common bool
}

func (f *Fault) problem() error {
	problem := ""
	switch {
	case (f.Tool == "") == (f.Model == ""):
		problem = `a fault needs either tool or model; "*" is any`
	case f.Tool != "" && (f.Kind == overflow || f.Kind == cutStream):
		problem = string(f.Kind) + " happens to a model, not to a tool"
	case f.Model != "" && f.Only != "":
		problem = "only is for tools"
	case valueOr(f.Call, 1) < 1:
		problem = "call counts from 1"
	case valueOr(f.Probability, 1) > 1:
		problem = "probability is between 0 and 1"
	case f.Kind == custom && f.Message == "":
		problem = "a fault of the kind error needs a message"
	case f.Kind != custom && (f.Message != "" || f.Status != 0):
		problem = "message and status are for the kind error"
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		problem = "status is between 400 and 599"
	case f.Delay != 0 && !slices.Contains([]Kind{timeout, lostReply, rateLimit}, f.Kind):
		problem = "delay is for timeout, lost_reply and rate_limit"
	default:
		return nil
	}
	return f.Errorf("%s", problem)
}

func (f *Fault) title() string {
	target := cmp.Or(f.Tool, f.Model)
	switch {
	case f.Model == "*":
		target = "any model"
	case f.Tool == "*":
		target = "any " + strings.TrimSuffix(cmp.Or(string(f.Only), "tool"), "s")
	}
	return cmp.Or(f.Name, string(f.Kind)+" on "+target)
}

// lasts gives each kind the life that it has in the world: a denial stands, and the same query finds the same nothing.
func (f *Fault) lasts() period {
	switch {
	case f.For != period{}:
		return f.For
	case f.Kind == forbidden:
		return period{trial: true}
	case f.Kind == overflow, f.Kind == empty && f.Tool != "":
		return period{unchanged: true}
	}
	return period{calls: 1}
}

func (f *Fault) delay(speed float64) time.Duration {
	usual := 5 * time.Second
	if f.Kind == rateLimit {
		usual = time.Second
	}
	return time.Duration(float64(cmp.Or(time.Duration(f.Delay), usual)) / speed)
}

func (f *Fault) denies() bool { return f.Kind == forbidden || f.Status == 401 || f.Status == 403 }

func (f *Fault) aimsAt(c *seenCall) bool {
	if c.model {
		return f.Model != "" && contract.MatchesTool(f.Model, c.name)
	}
	return f.Tool != "" && contract.MatchesTool(f.Tool, c.name) && (f.Only == "" || (f.Only == reads) == c.reads())
}
