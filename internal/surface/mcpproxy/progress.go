package mcpproxy

import (
	"math"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// progress keeps a client's progress rising over attempts that each count from the start.
type progress struct {
	// token is the client's, or "" if it wants none.
	token string
	// last is the latest value sent, if sent is set. offset is added to the current attempt's.
	last, offset float64
	sent         bool
	said         string
}

func (p *progress) restart() {
	if p.sent {
		p.offset = math.Floor(p.last) + 1
	}
}

// relay returns a server's notification as the client is to see it, or nil.
func (p *progress) relay(m *message) *message {
	value, isNumber := m.params.Get("progress").Float()
	if p.token == "" || !isNumber {
		return m
	}
	if sameID(raw(m.params.Get("progressToken"))) != sameID(p.token) {
		m = m.with(p.token, "params", "progressToken")
	}
	if p.offset > 0 {
		value += p.offset
		if value <= p.last || math.IsInf(value, 0) {
			return nil
		}
		if total, found := m.params.Get("total").Float(); found && !math.IsInf(total+p.offset, 0) {
			m = m.with(number(total+p.offset), "params", "total")
		}
		m = m.with(number(value), "params", "progress")
	}
	p.last, p.sent = max(p.last, value), true
	return m
}

// announce tells the client what the proxy is doing, such as "retrying 2 / 3".
func (c *call) announce(text string) {
	p := &c.progress
	if text == "" || text == p.said || p.token == "" || c.ex == nil {
		return
	}
	p.last, p.sent = math.Floor(p.last)+1, true
	p.said = text
	p.restart()
	c.ex.client.notify(notification(methodProgress, `{"progressToken":`+p.token+`,"progress":`+number(p.last)+`,"message":`+jsontree.Quote(text)+`}`))
}

func number(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
