// Package agents runs real coding agents, headless, against a scripted model. Each run has an empty home, a dummy key and
// a network with loopback alone, so it needs Linux. Files are not isolated: a script's commands really run.
//
//	.ci/run with go test ./internal/testing/agents -run 'TestSmoke/codex'
//
// That installs the agents, and names their folder in SETBACK_TEST_AGENTS. With that variable set, go test -count=1 will do.
// A test that fails prints what happened, and with -v so does one that passes. The flag -keep leaves the runs' folders.
//
// A test starts a run, prepares it, plays turns, and looks at what the model received and what ran:
//
//	agents.Each(t, func(t *testing.T, agent agents.Agent) {
//		run := agents.Start(t, agent, agents.Setup{Files: map[string]string{"check.sh": "echo broken; exit 3"}})
//		run.Setback("hook", "install", string(agent))
//		turn := run.Turn("Check the project.", agents.Shell("sh check.sh"), agents.Say("It is broken."))
//		turn.Expect(1, "broken") // Reply 1 came after the result of reply 0.
//	})
package agents
