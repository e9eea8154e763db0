package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// Signer signs as Standard Webhooks does, with every key that it has, so that a key can be rotated.
type Signer [][]byte

// NewSigner reads secrets of the form whsec_BASE64, separated by spaces.
func NewSigner(secrets string) (keys Signer, err error) {
	const shortest, longest = 24, 64
	for secret := range strings.FieldsSeq(secrets) {
		encoded, prefixed := strings.CutPrefix(secret, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		if !prefixed || err != nil {
			return nil, errors.New("a secret is whsec_ followed by base64")
		}
		if len(key) < shortest || len(key) > longest {
			return nil, fmt.Errorf("a secret holds %d to %d bytes, and this one holds %d", shortest, longest, len(key))
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, errors.New("webhooks are signed, and there is no secret")
	}
	return keys, nil
}

func (s Signer) sign(header http.Header, id string, now time.Time, body []byte) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signatures := make([]string, len(s))
	for i, key := range s {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	header.Set("webhook-id", id)
	header.Set("webhook-timestamp", timestamp)
	header.Set("webhook-signature", strings.Join(signatures, " "))
}

func webhookBody(m *store.Message) []byte {
	stamp, _ := json.Marshal(m.Created.UTC())
	return fmt.Appendf(nil, `{"type":"escalation.%s","timestamp":%s,"data":{"escalations":[%s]}}`, m.News, stamp, strings.Join(m.Letters, ","))
}
