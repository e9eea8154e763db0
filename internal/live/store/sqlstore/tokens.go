package sqlstore

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const selectTokens = "SELECT digest, name, role, form, created, expires FROM setback_tokens WHERE (expires = 0 OR expires > ?)"

func tokenFields(k *store.Token) []any {
	return []any{&k.Digest, &k.Name, &k.Role, &k.Form, &k.Created, &k.Expires}
}

// AddToken implements store.Tokens. It also removes those that have expired.
func (db *DB) AddToken(ctx context.Context, token *store.Token) error {
	return db.write(ctx, func(t *tx) error {
		token.Created, token.Expires = t.now, time.Time{}
		if token.Lifetime > 0 {
			token.Expires = t.now.Add(token.Lifetime)
		}
		t.exec("DELETE FROM setback_tokens WHERE expires > 0 AND expires <= ?", t.now)
		t.exec("INSERT INTO setback_tokens (digest, name, role, form, created, expires) VALUES (?, ?, ?, ?, ?, ?)", tokenFields(token)...)
		return nil
	})
}

// Token implements store.Tokens.
func (db *DB) Token(ctx context.Context, digest string) (token store.Token, err error) {
	err = db.read(ctx, func(t *tx) error {
		if !t.query(selectTokens+" AND digest = ?", t.now, digest).scan(tokenFields(&token)...) {
			return store.ErrNotFound
		}
		return nil
	})
	return token, err
}

// TakeToken implements store.Tokens.
func (db *DB) TakeToken(ctx context.Context, digest string, form store.TokenForm) (store.Token, error) {
	// Anyone may offer a secret, and a wrong one must not cost a write.
	token, err := db.Token(ctx, digest)
	if err != nil {
		return token, err
	}
	return token, db.write(ctx, func(t *tx) error {
		removed := t.exec("DELETE FROM setback_tokens WHERE digest = ? AND form = ?", digest, form)
		if removed == 0 {
			return store.ErrNotFound
		}
		return nil
	})
}

// Tokens implements store.Tokens.
func (db *DB) Tokens(ctx context.Context) (list []store.Token, err error) {
	err = db.read(ctx, func(t *tx) error {
		var token store.Token
		list = nil
		t.query(selectTokens+" ORDER BY created, digest", t.now).each(func() { list = append(list, token) }, tokenFields(&token)...)
		return nil
	})
	return list, err
}

// RevokeTokens implements store.Tokens.
func (db *DB) RevokeTokens(ctx context.Context, name string) (count int, err error) {
	err = db.write(ctx, func(t *tx) error {
		count = int(t.exec("DELETE FROM setback_tokens WHERE name = ?", name))
		return nil
	})
	return count, err
}
