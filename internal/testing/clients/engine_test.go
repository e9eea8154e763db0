//go:build linux

package clients

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func inEachLanguage(t *testing.T, test func(*site)) {
	t.Parallel()
	for _, l := range languages {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, l, conformanceContract))
		})
	}
}

func (s *site) operator(path string, into any) {
	s.Helper()
	request := must(http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+s.address+"/v1/operator/"+path, nil))
	request.Header.Set("Authorization", "Bearer "+operatorToken)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if err := json.Unmarshal(body, into); err != nil || response.StatusCode != http.StatusOK {
		s.Fatalf("%s: %s %s", path, response.Status, body)
	}
}

const refundOfFive = `> call {"tool": "refund", "args": {"order": 1, "amount": 5}}` + "\n"

func TestAnEnginesDeathIsNoProofThatItsProgramSendsNoMore(t *testing.T) {
	inEachLanguage(t, func(s *site) {
		sender := s.converse()
		sender.play(refundOfFive + "< attempt {}\n! kill-setback")
		if states := s.setback("ledger", "effects", "--format", "json"); !strings.Contains(states, `"pending"`) {
			s.Errorf("the write should still be out: %s", states)
		}
		sender.kill()
		if states := s.setback("ledger", "effects", "--format", "json"); !strings.Contains(states, `"unknown"`) {
			s.Errorf("the write should be in doubt now: %s", states)
		}
	})
}

func TestAnEngineOutlastsTheSignalThatStopsItsProgram(t *testing.T) {
	inEachLanguage(t, func(s *site) {
		d := s.converse()
		d.play(refundOfFive + "< attempt {}")
		engine := d.engines()[0]
		if must(syscall.Getpgid(engine)) == must(syscall.Getpgid(d.agent.Process.Pid)) {
			s.Error("a Ctrl-C would reach the engine")
		}
		_ = syscall.Kill(engine, syscall.SIGTERM)
		d.play("> return 1\n< result 1\n> finish\n< report {}")
		if now := d.engines(); len(now) != 1 || now[0] != engine {
			s.Errorf("the engine was %d, and is %v", engine, now)
		}
	})
}

func TestTheServerSeesAPrivateEnginesRuns(t *testing.T) {
	inEachLanguage(t, func(s *site) {
		s.converse().play("> call {\"tool\": \"get_order\"}\n< attempt {}\n> return 1\n< result 1\n> finish\n< report {}")
		s.serve()
		var got struct{ Run struct{ Status string } }
		if s.operator("runs/task", &got); got.Run.Status != "succeeded" {
			s.Errorf("the run is %+v", got)
		}
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	inEachLanguage(t, func(s *site) {
		s.write("broken.yaml", "tools:\n  - {match: pay, efect: write}\n")
		for setting, want := range map[string]string{
			"SETBACK_CONTRACT=broken.yaml":  `broken.yaml:2`,
			"SETBACK_CONTRACT=missing.yaml": "missing.yaml",
			"SETBACK_LEDGER=recovery.yaml":  "recovery.yaml",
			"SETBACK_BINARY=/no/such/file":  "/no/such/file",
			"SETBACK_BINARY=true":           "did not start as Setback's engine",
			"SETBACK_TOKEN=" + agentToken:   "SETBACK_URL is not set",
			"SETBACK_URL=127.0.0.1:7433":    "must begin with http://",
		} {
			agent := s.agentCommand("first_call")
			agent.Env = append(agent.Env, setting)
			if said, err := run(agent); err == nil || !strings.Contains(said, "RequestError") || !strings.Contains(said, want) || strings.HasSuffix(said, "42\n") {
				s.Errorf("%s: want %q, got %s", setting, want, said)
			}
		}
	})
}

func TestTheContractIsFoundOrMissed(t *testing.T) {
	inEachLanguage(t, func(s *site) {
		if err := os.Remove(filepath.Join(s.folder, "recovery.yaml")); err != nil {
			s.Fatal(err)
		}
		if said, err := run(s.agentCommand("first_call")); err != nil || !strings.Contains(said, "no recovery.yaml") || !strings.HasSuffix(said, "42\n") {
			s.Errorf("with no contract: %v %s", err, said)
		}
		s.write("recovery.yml", "tools: [{match: pay, effect: write, approval_when: 'true'}]")
		if said, _ := run(s.agentCommand("first_call")); !strings.Contains(said, "approval_required") {
			s.Errorf("with recovery.yml: %s", said)
		}
	})
}
