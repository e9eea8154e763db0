package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServeRefusesBadSettingsBeforeMakingALedger(t *testing.T) {
	const token = "hunter2-hunter2-hunter2"
	t.Setenv("SETBACK_WEBHOOK_SECRET", "") // With the developer's own, a case below would start a server and never end.
	for _, c := range []struct{ variables, flags, cause string }{
		{"", "--listen 127.0.0.1:99999", "--listen"},
		{"", "--listen 7433", "HOST:PORT or :PORT"},
		{"", "--listen=", "HOST:PORT or :PORT"},
		{"", "--contract none.yaml", "none.yaml"},
		{"", "--public-url https://on-call:hunter2@setback.test", "no password"},
		{"", "--retention soon", "such as"},
		{"", "--operator \x1b", "printable"},
		{"", "--slack slack.test/hunter2", "https://"},
		{"", "--webhook http://hook.test/hunter2", "openssl rand"},
		{"SETBACK_WEBHOOK_URL=http://hook.test SETBACK_WEBHOOK_SECRET=hunter2", "", "whsec_ followed by base64"},
		{"SETBACK_AGENT_TOKEN=hunter2", "", "at least 16"},
		{"SETBACK_OPERATOR_TOKENS=" + token, "", "NAME=TOKEN"},
		{"SETBACK_AGENT_TOKEN=" + token + " SETBACK_OPERATOR_TOKENS=on-call=" + token, "", "one token twice"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			for setting := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			ledger := filepath.Join(t.TempDir(), "ledger.db")
			out := says(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--ledger", ledger}, strings.Fields(c.flags)...), exitBadInput, c.cause)
			if _, err := os.Stat(ledger); err == nil || strings.Contains(out, "hunter2") {
				t.Errorf("a ledger was made, or a secret shown: %s", out)
			}
		})
	}
}

func TestTokensAreAddedListedAndRevoked(t *testing.T) {
	t.Setenv("SETBACK_LEDGER", filepath.Join(t.TempDir(), "ledger.db"))
	token := func(line string, code int, texts ...string) string {
		t.Helper()
		return strings.TrimSpace(says(t, strings.Fields("serve token "+line), code, texts...))
	}
	token("list", exitBadInput, "there is no ledger")
	token("add on-call", exitBadInput, "--role agent, operator or monitor")
	token("add on-call --role operater", exitBadInput, "operator")
	secret := token("add on-call --role operator --expires-after 90d", exitOK)
	token("add bot --role agent", exitOK)
	token("link on-call --public-url https://setback.test/", exitOK, "https://setback.test/#/sign-in/")
	if listed := token("list", exitOK, "never", "link") + token("list --format json", exitOK, "expires_at"); strings.Contains(listed, secret) {
		t.Errorf("a secret is listed: %s", listed)
	}
	token("revoke on-call", exitOK, "Revoked 2")
	token("revoke on-call", exitBadInput, `no token named "on-call"`)
	token("list", exitOK, "bot")
}
