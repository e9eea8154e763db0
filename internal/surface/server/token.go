package server

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

const (
	linkLifetime    = time.Hour
	sessionLifetime = 14 * 24 * time.Hour
	// A token is looked up again after this long, so that a revocation reaches every replica.
	tokenMemory = 2 * time.Second
)

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// CheckName refuses a name that could not be shown as it is beside a decision.
func CheckName(name string) error {
	const longest = 100
	showsAsItIs := name == strings.TrimSpace(name) && name == redact.Plain(name)
	if name == "" || !showsAsItIs || utf8.RuneCountInString(name) > longest {
		return fmt.Errorf("a name is 1 to %d printable characters, with no space at either end", longest)
	}
	return nil
}

// Issue adds a token to the ledger and returns its secret, which cannot be had again.
func Issue(ctx context.Context, ledger store.Tokens, token store.Token) (string, error) {
	if err := CheckName(token.Name); err != nil {
		return "", err
	}
	secret := "setback_" + rand.Text()
	token.Digest = digest(secret)
	return secret, ledger.AddToken(ctx, &token)
}

// SignInLink returns a link that signs an operator in, once. Its secret is in the fragment, which no proxy logs.
func SignInLink(ctx context.Context, ledger store.Tokens, publicURL, name string) (string, error) {
	secret, err := Issue(ctx, ledger, store.Token{Name: name, Role: store.RoleOperator, Form: store.FormLink, Lifetime: linkLifetime})
	return publicURL + "/#/sign-in/" + secret, err
}

// ShortestToken is the least length of a secret that is given.
const ShortestToken = 16

// GivenToken describes a secret that comes from the environment, and not from the ledger.
func GivenToken(name string, role store.Role, secret string) (store.Token, error) {
	if len(secret) < ShortestToken || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return store.Token{}, fmt.Errorf("a token is at least %d ASCII characters, without spaces", ShortestToken)
	}
	return store.Token{Digest: digest(secret), Name: name, Role: role, Form: store.FormToken}, CheckName(name)
}

// keyring finds who holds a secret. Only digests are compared, so timing says nothing of a secret.
type keyring struct {
	ledger store.Tokens
	given  []store.Token
	recent sync.Map
}

type remembered struct {
	token store.Token
	at    time.Time
}

func unauthorized(message string) error {
	return problem.New(http.StatusUnauthorized, "unauthorized", "%s", message)
}

func bearer(r *http.Request) string { return strings.TrimSpace(httpkit.Bearer(r.Header)) }

func (k *keyring) identify(r *http.Request) (store.Token, error) {
	secret := bearer(r)
	if secret == "" {
		return store.Token{}, unauthorized("this route needs a token: send Authorization: Bearer TOKEN")
	}
	sum := digest(secret)
	for _, token := range k.given {
		if subtle.ConstantTimeCompare([]byte(token.Digest), []byte(sum)) == 1 {
			return token, nil
		}
	}
	if held, ok := k.recent.Load(sum); ok && time.Since(held.(remembered).at) < tokenMemory {
		return held.(remembered).token, nil
	}
	token, err := k.ledger.Token(r.Context(), sum)
	onlySignsIn := err == nil && token.Form == store.FormLink
	switch {
	case errors.Is(err, store.ErrNotFound), onlySignsIn:
		return store.Token{}, unauthorized("the token is unknown, expired or revoked: `setback serve token add` makes one")
	case err == nil:
		k.recent.Store(sum, remembered{token, time.Now()})
	}
	return token, err
}

type session struct {
	Name  string `json:"name"`
	Token string `json:"token,omitempty"`
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	link, err := s.Ledger.TakeToken(r.Context(), digest(bearer(r)), store.FormLink)
	if errors.Is(err, store.ErrNotFound) {
		return unauthorized("this sign-in link has been used or has expired")
	} else if err != nil {
		return err
	}
	secret, err := Issue(r.Context(), s.Ledger, store.Token{Name: link.Name, Role: store.RoleOperator, Form: store.FormSession, Lifetime: sessionLifetime})
	if err != nil {
		return err
	}
	s.Log.Info("signed in", "operator", link.Name)
	return writeJSON(w, session{link.Name, secret})
}

func (*Server) whoAmI(w http.ResponseWriter, _ *http.Request, who store.Token) error {
	return writeJSON(w, session{Name: who.Name})
}

// signOut ends a session. A lasting token that was pasted into the page stays valid.
func (s *Server) signOut(w http.ResponseWriter, r *http.Request, who store.Token) error {
	if _, err := s.Ledger.TakeToken(r.Context(), who.Digest, store.FormSession); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	s.keys.recent.Delete(who.Digest)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
