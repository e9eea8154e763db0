package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"reflect"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// For the surfaces whose tools are Go functions.

// DescribeError makes an outcome a failure. Unless it has a class or a status already, the error's type counts before its text.
func DescribeError(err error, o *Outcome) {
	o.Failed = true
	o.Error, o.Cause = err.Error(), err
	if _, nested := errors.AsType[*failure.Error](err); nested || o.Class != "" || o.HTTPStatus != 0 {
		return
	}
	network, isNetwork := errors.AsType[net.Error](err)
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	_, isSocket := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		o.Class = failure.Cancelled
	case errors.Is(err, context.DeadlineExceeded), isNetwork && network.Timeout():
		o.Class = failure.Timeout
	case isSocket, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		o.Class = failure.TransientInfrastructure
	// A reply that cannot be decoded may be that of a write which went through.
	case isSyntax, isMistyped:
		o.Class = failure.MalformedOutput
		return
	default:
		return
	}
	if o.Effect == "" {
		o.Fate = contract.Unanswered
	}
}

// Limited returns a context that ends at the tighter of the contract's limit on an attempt and the caller's own. Either may be 0, for none.
func (n *Next) Limited(ctx context.Context, own time.Duration) (context.Context, context.CancelFunc) {
	if limit := n.Limit(own); limit > 0 {
		return context.WithTimeout(ctx, limit)
	}
	return ctx, func() {}
}

// Limit is that limit, or 0.
func (n *Next) Limit(own time.Duration) time.Duration {
	if own <= 0 || n.Timeout == 0 {
		return max(own, n.Timeout)
	}
	return min(own, n.Timeout)
}

// MappedArguments returns a fallback's arguments if the contract maps them, and otherwise nil.
func (n *Next) MappedArguments() json.RawMessage {
	if !n.Mapped {
		return nil
	}
	return json.RawMessage(n.Arguments)
}

// WithKeyIn puts the saved key in the argument that carries it, if there is one, and leaves the caller's value as it is.
func WithKeyIn[In any](in In, name, key string) In {
	v := reflect.ValueOf(&in).Elem()
	held := v
	if v.Kind() == reflect.Interface {
		held = v.Elem()
	}
	patch, _ := json.Marshal(map[string]string{name: key})
	switch kind := held.Kind(); {
	case kind == reflect.Invalid, kind == reflect.Pointer && held.IsNil():
	case held.Type() == reflect.TypeFor[json.RawMessage]():
		if keyed := WithKey(string(held.Bytes()), name, key); keyed != "" {
			v.Set(reflect.ValueOf(json.RawMessage(keyed)))
		}
	case kind == reflect.Map:
		clone := reflect.New(held.Type())
		clone.Elem().Set(reflect.MakeMap(held.Type()))
		for k, value := range held.Seq2() {
			clone.Elem().SetMapIndex(k, value)
		}
		if json.Unmarshal(patch, clone.Interface()) == nil {
			v.Set(clone.Elem())
		}
	case reflect.Indirect(held).Kind() == reflect.Struct:
		clone := reflect.New(reflect.Indirect(held).Type())
		clone.Elem().Set(reflect.Indirect(held))
		// A type that decodes itself might drop the other arguments.
		if _, custom := clone.Interface().(json.Unmarshaler); custom || json.Unmarshal(patch, clone.Interface()) != nil {
			break
		}
		if kind != reflect.Pointer {
			clone = clone.Elem()
		}
		v.Set(clone)
	}
	return in
}
