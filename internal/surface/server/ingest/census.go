package ingest

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// The messages of an export that hold other messages.
type message uint8

const (
	leafMessage message = iota + 1
	requestMessage
	resourceSpansMessage
	resourceMessage
	scopeSpansMessage
	scopeMessage
	spanMessage
	eventMessage
	linkMessage
	keyValueMessage
	valueMessage
	arrayMessage
	listMessage
)

// nested gives, by field number, the messages within each.
var nested = [...][16]message{
	requestMessage:       {1: resourceSpansMessage},
	resourceSpansMessage: {1: resourceMessage, 2: scopeSpansMessage},
	resourceMessage:      {1: keyValueMessage, 3: leafMessage},
	scopeSpansMessage:    {1: scopeMessage, 2: spanMessage},
	scopeMessage:         {3: keyValueMessage},
	spanMessage:          {9: keyValueMessage, 11: eventMessage, 13: linkMessage},
	eventMessage:         {3: keyValueMessage},
	linkMessage:          {4: keyValueMessage},
	keyValueMessage:      {2: valueMessage},
	valueMessage:         {5: arrayMessage, 6: listMessage},
	arrayMessage:         {1: valueMessage},
	listMessage:          {1: keyValueMessage},
}

// census counts the messages of a protobuf export without building them.
type census struct{ spans, messages int }

func (c *census) count(body []byte, kind message, depth int) error {
	const deepest, formerScopeSpans = 200, 1000
	c.messages++
	if kind == spanMessage {
		c.spans++
	}
	switch {
	case c.spans > mostSpans || c.messages > mostMessages:
		return problem.TooLarge("the request has more than %d spans or %d values: send smaller batches", mostSpans, mostMessages)
	case depth > deepest:
		return errors.New("its values are nested too deeply")
	}
	for len(body) > 0 {
		field, wire, length := protowire.ConsumeField(body)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if kind == resourceSpansMessage && field == formerScopeSpans {
			field = 2
		}
		holdsMessage := wire == protowire.BytesType && int(field) < len(nested[kind]) && nested[kind][field] != 0
		if holdsMessage {
			_, _, tagLength := protowire.ConsumeTag(body)
			inner, _ := protowire.ConsumeBytes(body[tagLength:])
			if err := c.count(inner, nested[kind][field], depth+1); err != nil {
				return err
			}
		}
		body = body[length:]
	}
	return nil
}
