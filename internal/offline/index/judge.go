package index

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// judge is what a verdict depends on, besides the session. Build and Rules are hashes, which Version and Contract name.
type judge struct {
	Build, Rules      int64
	Version, Contract string
}

// thisBuild tells programs apart by their start, which holds the build id that Go derives from all their content.
var thisBuild = sync.OnceValues(func() (int64, error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	program, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	start, err := io.ReadAll(io.LimitReader(program, 64<<10))
	return hash(string(start)), errors.Join(err, program.Close())
})

func newJudge(version string, c *contract.Contract) (judge, error) {
	build, err := thisBuild()
	if err != nil {
		return judge{}, err
	}
	rules, err := c.YAML()
	return judge{Build: build ^ hash(version), Rules: hash(string(rules)), Version: version, Contract: redact.Plain(redact.Secrets(c.Name))}, err
}

// stamp changes if either the judge or a family's stamp does.
func (j judge) stamp(family string) int64 { return hash(family) + 3*j.Build + 5*j.Rules }

// apartFrom names what the judge does not share with another.
func (j judge) apartFrom(other judge) string {
	var parts []string
	if j.Build != other.Build {
		parts = append(parts, fmt.Sprintf("Setback %s (%08x)", j.Version, uint32(j.Build)))
	}
	if j.Rules != other.Rules {
		parts = append(parts, fmt.Sprintf("contract %s (%08x)", j.Contract, uint32(j.Rules)))
	}
	return strings.Join(parts, ", ")
}
