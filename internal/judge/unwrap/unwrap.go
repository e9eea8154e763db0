// Package unwrap takes a tool's result out of what protocols, sandboxes and harnesses put around it.
// All that it finds is read from the tool's text, so it may inform a report but is never evidence.
package unwrap

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Content is a result without its wrappings, with what they said of it.
type Content struct {
	// Text is the innermost text. Data is its value if it is JSON or a Python literal, and is missing otherwise.
	Text string
	Data jsontree.Value
	// Failed means that a wrapping marks a failure, and Error is that wrapping's own words, or "".
	Failed bool
	Error  string
	// Status is the HTTP status that an envelope gives, or 0.
	Status int
	// Program means that Text is what a program printed. ExitCode is nil if no wrapping gives one.
	Program  bool
	ExitCode *int
}

// A router around a server around an API around a printed dict makes about six.
const mostWrappings = 10

// Open takes off one wrapping after another until plain text or plain data is left.
func Open(text string) Content {
	c := Content{Text: text}
	for range mostWrappings {
		if !c.openOne() {
			break
		}
	}
	return c
}

// openOne reports whether what it leaves may be another wrapping. A program's output never is: it may print anything.
func (c *Content) openOne() bool {
	if !c.Data.Exists() {
		c.Text = strings.TrimSpace(c.Text)
		if c.dropHarnessWords() {
			return true
		}
		c.Data = parse(c.Text)
	}
	if !c.Data.Exists() {
		c.openLabelledLines()
		return false
	}
	return c.openData() && !c.Program
}

// enter makes an inner value the content.
func (c *Content) enter(inner jsontree.Value) {
	if inner.Kind() >= jsontree.Array {
		c.Text, c.Data = string(inner.Raw()), inner
		return
	}
	c.setText(inner.Text())
}

func (c *Content) setText(text string) { c.Text, c.Data = text, jsontree.Value{} }
