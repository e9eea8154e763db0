package audit_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/testing/cases"
)

func TestEveryRuleFiresAndHasANearMiss(t *testing.T) {
	for _, rule := range contract.RuleNames() {
		t.Run(rule, func(t *testing.T) {
			fires, misses := false, false
			for _, r := range cases.Run(t, filepath.Join("testdata", "rules", rule+".yaml")) {
				fires = fires || slices.ContainsFunc(r.Run.Findings, func(f audit.Finding) bool { return f.Rule == rule })
				// Silence is a near miss only where something failed.
				misses = misses || len(r.Run.Findings) == 0 && len(r.Run.Episodes) > 0
			}
			if !fires {
				t.Error("no case makes the rule fire")
			}
			if !misses {
				t.Error("no case is a near miss")
			}
		})
	}
}

func TestEpisodes(t *testing.T) { cases.RunFolder(t, filepath.Join("testdata", "episodes")) }
