package store

import (
	"context"
	"time"
)

// Tokens holds the credentials that a server accepts. It sees their digests only.
type Tokens interface {
	AddToken(context.Context, *Token) error
	// Token returns ErrNotFound for one that has expired.
	Token(ctx context.Context, digest string) (Token, error)
	// TakeToken removes a token and returns it. Of two callers at once, one gets ErrNotFound.
	TakeToken(ctx context.Context, digest string, form TokenForm) (Token, error)
	// Tokens lists those that have not expired, oldest first.
	Tokens(context.Context) ([]Token, error)
	// RevokeTokens removes all that a name holds, and counts them.
	RevokeTokens(ctx context.Context, name string) (int, error)
}

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleAgent    Role = "agent"
	RoleOperator Role = "operator"
	RoleMonitor  Role = "monitor"
)

// TokenForm is how a token is used.
type TokenForm string

// The forms. A link is exchanged, once, for a browser's session.
const (
	FormToken   TokenForm = "token"
	FormLink    TokenForm = "link"
	FormSession TokenForm = "session"
)

// Token is a credential without its secret.
type Token struct {
	Digest, Name string
	Role         Role
	Form         TokenForm
	// Lifetime sets Expires when it is added. With 0 it does not expire.
	Lifetime         time.Duration
	Created, Expires time.Time
}
