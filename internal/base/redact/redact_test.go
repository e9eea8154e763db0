package redact_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/redact"
)

// The secrets are put together at run time, so that scanners find none in the source.
var random = strings.Repeat("q7Zk"+"2Lm9"+"Xw4B", 3)

func TestSecretsAreMasked(t *testing.T) {
	for _, form := range []string{
		"key sk-%s was refused", "sk-ant-api03-%s", "sk_live_%s", "ghp_%s", "github_pat_%s", "glpat-%s", "xoxb-12-%s",
		"AKIA%s", "AIza%s", "hf_%s", "npm_%s", "eyJhbGci.eyJzdWIi.%s", `line\nghp_%s`, "GOCSPX-%s", "dckr_pat_%s", "hvs.%s",
		"Authorization: Bearer %s", "authorization: Basic %s", `-H "X-Api-Key: %s"`, "Cookie: session=%s",
		"Cookie: theme=dark; session=%s", "Set-Cookie: sid=%s; Path=/",
		"export OPENAI_API_KEY=%s", "AWS_SECRET_ACCESS_KEY = %s", "PGPASSWORD=%s psql", "DB_PASS=%s", "MYSQL_PWD=%s", "password: %s",
		`{"client_secret": "%s"}`, `{\"accessToken\":\"%s\"}`, "{'password': 'two words %s'}", "login --password %s", "--token=%s",
		"postgres://app:%s@db.example/shop", "redis://:%s@cache.example", "curl -u app:%s", "https://api.example/v1?access_token=%s&x=1",
		"https://api.example/v1?key=%s", "https://store.example/b?sv=1&sig=%s", "https://store.example/b?X-Amz-Signature=%s",
		"AccountName=a;AccountKey=%s;", "https://hooks.slack" + ".com/services/T0/B0/%s", "https://%s@git.example/repo",
		"-----BEGIN RSA PRIVATE" + " KEY-----\n%s\n-----END RSA PRIVATE" + " KEY-----", "-----BEGIN PRIVATE" + " KEY-----\n%s",
	} {
		got := redact.Secrets(strings.Replace(form, "%s", random, 1))
		if strings.Contains(got, random[:8]) || !strings.Contains(got, "[secret:") {
			t.Errorf("%q: got %q", form, got)
		}
		if again := redact.Secrets(got); again != got {
			t.Errorf("%q: masked once %q, twice %q", form, got, again)
		}
	}
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	for _, text := range []string{
		"invalid token: expired", "Unexpected token: '}'", "max_tokens=4096", "next_page_token=abc123def", "the password is wrong",
		"commit 3f2a9c1d5e7b4a6f8c0d2e4f6a8b0c1d3e5f7a9b", "id 123e4567-e89b-12d3-a456-426614174000", "pip install sk-learn",
		"API_KEY=$API_KEY", "token: <your token>", "https://example.com:8443/a@b", "ssh://git@git.example/repo", "Bearer tokens expire",
		"git push -u origin main", "sort --key=2", "primary key: order_id", "if token == other:", "PWD=/home/app", "OLDPWD=/srv/app1",
		"tests: 3 pass, first_pass=true", "https://api.example/v1?key=colour", "cookie: not set; try again",
		"const apiKey = resolveOptionalString(target)", "proxy_auth=proxy.raw_auth", "date -u +%H:%M:%S.%3NZ", "swap --token USDC",
	} {
		if got := redact.Secrets(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestMasksTellSecretsApart(t *testing.T) {
	one, other := redact.Field("apiKey", "first"), redact.Field("apiKey", "second")
	if one == other || one != redact.Field("password", "first") || strings.Contains(one, "first") {
		t.Errorf("got %s and %s", one, other)
	}
	if got := redact.Field("city", "Lyon"); got != "Lyon" {
		t.Errorf("an ordinary field became %s", got)
	}
}

func TestExcerptShowsNoPartOfASecretAtTheCut(t *testing.T) {
	for n := range 60 {
		text := strings.Repeat("a", n) + " ghp_" + random + strings.Repeat(" more", 200)
		if got := redact.Excerpt(text, 40); strings.Contains(got, "ghp_") || utf8.RuneCountInString(got) != 41 {
			t.Errorf("got %q", got)
		}
	}
}

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[1;31mfailed\x1b[0m": "failed",
		"a\r\nb\tc":               "a  b c",
		"\x1b]0;title\a":          "\ufffd]0;title\ufffd",
		"gpj.\u202eexe\u009b\xff": "gpj.\ufffdexe\ufffd\ufffd",
		"café 日本 😀":               "café 日本 😀",
	} {
		if got := redact.Plain(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzNothingSteersTheTerminal(f *testing.F) {
	for _, seed := range []string{"\x1b\x1b[[2J", "\u2066a\u2069\u2028", "\x9b31m\x00\x7f", "token=\x1b[0m\"", "a://b:@", "-u :", "Cookie: a=b;"} {
		f.Add(seed)
	}
	steers := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	f.Fuzz(func(t *testing.T, text string) {
		for _, got := range []string{redact.Plain(text), redact.Excerpt(text, 20)} {
			if !utf8.ValidString(got) || strings.ContainsFunc(got, steers) {
				t.Fatalf("got %q", got)
			}
		}
	})
}
