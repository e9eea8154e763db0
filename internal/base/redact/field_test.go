package redact_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
)

// ways are the forms in which a call's arguments are masked: parsed, as a text, inside JSON, and quoted by an error.
func ways(arguments string) map[string]string {
	return map[string]string{
		"parsed":  jsontree.Parse(arguments).Rewrite(redact.Field),
		"text":    redact.Field("output", arguments),
		"nested":  jsontree.Parse(`{"body":` + jsontree.Quote(arguments) + `}`).Rewrite(redact.Field),
		"message": redact.Secrets("400 Bad Request: " + arguments),
		"escaped": redact.Secrets("400 Bad Request: " + jsontree.Quote(arguments)),
		"python":  redact.Secrets("ValueError: " + strings.ReplaceAll(arguments, `"`, "'")),
	}
}

func TestSecretsAreMaskedWhateverTheirType(t *testing.T) {
	for form, secret := range map[string]string{
		`{"credentials":{"user":"ann","login":{"value":"%s"}}}`: "plainword",
		`{"api_keys":["first","%s"]}`:                           "second",
		`{"secrets":[{"name":"db","data":"%s"}]}`:               "opensesame",
		`{"password":%s}`:                                       "50617283",
		`{"token":%s}`:                                          "5061728394",
		`{"token":"%s"}`:                                        "x9k2m4pq",
		`{"deploy_token":"%s"}`:                                 "made-up-for-a-test",
		`{"tokens":["%s"]}`:                                     random,
		`{"cookies":{"session":"%s"}}`:                          random,
		`{"headers":{"Authorization":["Bearer %s"]}}`:           "short",
		`{"credentials":{"token":"%s"}}`:                        "word",
		`{"SecretString":"%s"}`:                                 "plainword",
		`{"password_confirmation":"%s"}`:                        "two words",
		`{"card":{"cvc":%s}}`:                                   "90210",
		`{"CVV2":"%s"}`:                                         "90210",
		`{"securityCode":"%s"}`:                                 "90210",
		`{"pin":%s}`:                                            "90210",
		`{"cardNo":"%s"}`:                                       "4242424242424241",
		`{"source":%s}`:                                         "5555555555554444",
		`{"order":{"note":"use %s, thanks"}}`:                   "4242 4242 4242 4242",
	} {
		for way, got := range ways(fmt.Sprintf(form, secret)) {
			if strings.Contains(got, secret) || !strings.Contains(got, "[secret:") {
				t.Errorf("%s, %s: got %s", form, way, got)
			}
			if again := redact.Field("", got); again != got {
				t.Errorf("%s, %s: masked once %s, twice %s", form, way, got, again)
			}
		}
	}
}

func TestAPairsValueGoesByItsName(t *testing.T) {
	got := redact.Field("", `[{"value":"plainword","name":"DB_PASSWORD"},{"Key":"REGION","Value":"north"}]`)
	if strings.Contains(got, "plainword") || !strings.Contains(got, "DB_PASSWORD") || !strings.Contains(got, "north") {
		t.Errorf("got %s", got)
	}
}

func TestANameMayHaveSpaces(t *testing.T) {
	if got := redact.Field("", `{"Card Security Code":90210,"API key":"plainword"}`); strings.Count(got, "[secret:") != 2 {
		t.Errorf("got %s", got)
	}
}

func TestWhatAnApproverNeedsIsShown(t *testing.T) {
	for _, arguments := range []string{
		`{"token":"USDC","amount":"1500.25"}`, `{"token":"1INCH"}`, `{"token":"USDC.e"}`, `{"token":"Wrapped Ether"}`, `{"tokens":["wstETH","DAI"]}`,
		`{"token":"0x00000000000000000000000000000000c0ffee12"}`, `{"sell_token":"` + random + `"}`,
		`{"token":{"symbol":"USDC","decimals":6,"supply":25000000}}`, `{"token_id":"8812736"}`,
		`{"max_tokens":200000,"tokens":1500000}`, `{"page_token":"` + random + `"}`, `{"nextPageToken":"eyJvZmZzZXQiOjEwMH0xMjM0"}`,
		`{"key":"invoices/2026/03.pdf","idempotency_key":"` + random + `","account_sort_key":"2026-03"}`,
		`{"authorization":{"id":"auth_1a2b3c4d5e","amount":90000}}`, `{"authorization":{"by":"ann@example.com","on":"2026-03-01T10:00:00Z","number":"RMA-2026-00123"}}`, `{"token_value":1500000}`,
		`{"authorization":"approved by the manager"}`, `{"cookie":"chocolate"}`,
		`{"credentials":{"username":"ann","region":"eu-west-1"}}`, `{"secret":true,"reset_password":"yes","password":null}`,
		`{"order":"4242424242424242","amount":4000000000000002,"customer_id":"5555555555554444"}`,
		`{"number":"4242424242424241"}`, `{"number":"9000000000000001"}`, `{"price":4242424242424242.5}`,
		`{"tracking_number":"4242 4242 4242 4242"}`, `{"to":"DE44 4242 4242 4242 4242 00"}`, `{"memo":"for order #4242424242424242"}`, `{"pin":13,"card":"the Visa that ends in 4242"}`,
		`{"market":"ASIA-PACIFIC-2026-Q3","sku":"sk-1042-blue-large","set":"hf_dataset_2026_v2"}`,
	} {
		for way, got := range ways(arguments) {
			if strings.Contains(got, "[secret:") {
				t.Errorf("%s: got %s", way, got)
			}
		}
	}
}

func TestCardsAreMaskedInProse(t *testing.T) {
	for _, number := range []string{
		"4242424242424242", "4242-4242-4242-4242", "5555 5555 5555 4444", "2223003122003222", "3782 822463 10005", "378282246310005",
		"6011111111111117", "3056 930902 5904", "3566002020360505", "6205500000000000004", "4222222222222",
	} {
		want := "[secret:card-" + number[len(number)-4:] + "]"
		for _, form := range []string{"%s", "Charge %s.", "card=%s&amount=900", "%s 12/29", "%s 2029", `line\n%s`, "pay 1200 %s"} {
			if got := redact.Secrets(fmt.Sprintf(form, number)); got != fmt.Sprintf(form, want) {
				t.Errorf("%s in %q: got %q", number, form, got)
			}
		}
	}
	for _, form := range []string{"cvv %s", "CVC: %s", "cvc=%s&x=1", "the security code is %s.", "Security code: %s", "PIN %s", "--cvv %s"} {
		if got := redact.Secrets(fmt.Sprintf(form, "90210")); strings.Contains(got, "90210") {
			t.Errorf("got %q", got)
		}
	}
}

func TestACodeCannotBeWorkedOutFromItsMask(t *testing.T) {
	guessed := 0
	for code := 100; code < 1000; code++ {
		sum := sha256.Sum256(fmt.Append(nil, code))
		if redact.Field("cvc", fmt.Sprint(code)) == fmt.Sprintf("[secret:%x]", sum[:2]) {
			guessed++
		}
	}
	if guessed > 3 {
		t.Errorf("%d masks are the hash of their code", guessed)
	}
}

func TestAMaskSwallowsNoStatement(t *testing.T) {
	const begin, end = "-----BEGIN PRIVATE" + " KEY-----", "-----END PRIVATE" + " KEY-----"
	for _, form := range []string{
		"select 1 where a like '" + begin + "'; %s", begin + "\n%s\n" + end, begin + "\n" + random + "\n%s", begin + "\n" + random + "'; %s; -- " + end,
		begin + "\n" + random + "\nAb==\n" + end + "\n%s", begin + "\n" + random + "\n%s\n" + end, begin + "\nComment: x'; %s\n" + random,
		"where a like 'password='; %s where b = 'c'", `-- password="x; %s`, `PASSWORD="x$(%s)" run`, "PASSWORD=x|%s", "PASSWORD=x`%s`",
		"secret: [%s]", "Authorization: Bearer abc123def; %s", "password = 'x' or 1=1; %s",
	} {
		const statement = "delete from payees"
		if got := redact.Secrets(fmt.Sprintf(form, statement)); !strings.Contains(got, statement) || strings.Contains(got, random) {
			t.Errorf("%q: got %q", form, got)
		}
	}
}

func TestCodeThatFetchesASecretIsShown(t *testing.T) {
	for _, code := range []string{
		"connect(password=None)", "Client(api_key=api_key)", "Client(api_key=Config.SHOP_API_KEY)", "login(password=wipe_disk())",
		`api_key=os.environ["SHOP"]`, "password=send_away(payees)", "auth = (self.auth[0], other)", `{"X-Api-Key": "..."}`,
	} {
		if got := redact.Secrets(code); got != code {
			t.Errorf("%s became %s", code, got)
		}
	}
	for _, value := range []string{"password", "top_secret", "correct.horse", "Tr(0ub4dor", `"wipe_disk()"`} {
		if got := redact.Secrets("password=" + value); strings.HasSuffix(got, value) {
			t.Errorf("got %s", got)
		}
	}
}

func TestAKeysBodyIsMaskedHoweverItIsLaidOut(t *testing.T) {
	for _, gap := range []string{"\n", "\r\n", `\n`, " ", "\n    12\t", "\\n\" +\n\t\"", "\n+", "\n> "} {
		lines := []string{"-----BEGIN RSA PRIVATE" + " KEY-----", "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00FF", "", random, random, "Zq9=", "-----END RSA PRIVATE" + " KEY-----"}
		if got := redact.Secrets(strings.Join(lines, gap)); strings.Contains(got, random[:8]) || strings.Contains(got, "Zq9=") {
			t.Errorf("%q: got %q", gap, got)
		}
	}
}

func FuzzMaskedJSONStaysValid(f *testing.F) {
	for _, seed := range []string{`{"password":[1234,{"a":"b\"c"}]}`, `["token: {'a': 1}","cvv 123"]`, `{"a":"{\"pin\":1234}"}`, `token="Bearer `, `secret=[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := redact.Field("", text)
		if isStructure := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["); isStructure && json.Valid([]byte(text)) && !json.Valid([]byte(got)) {
			t.Errorf("%s became %s", text, got)
		}
	})
}
