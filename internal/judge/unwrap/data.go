package unwrap

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// role is what a field of a wrapping is for.
type role uint8

const (
	ownData role = iota // No part of a wrapping.
	payload
	stdout
	stderr
	exitCode
	errorText
	errorFlag
	successFlag
	status
	remark // Says nothing of the outcome.
	roles
)

func roleOf(field string) role {
	switch field {
	case "content", "response", "result", "output", "body", "data", "text", "return_value", "observation":
		return payload
	case "stdout", "std_out", "aggregated_output":
		return stdout
	case "stderr", "std_err":
		return stderr
	case "exit_code", "exitCode", "exitcode", "returncode", "return_code", "returnCode", "exit_status", "exitStatus":
		return exitCode
	case "error":
		return errorText
	case "isError", "is_error":
		return errorFlag
	case "success", "ok", "successful":
		return successFlag
	case "status", "status_code", "statusCode", "http_status":
		return status
	case "meta", "_meta", "metadata", "annotations", "structuredContent", "structured_content", "resultType", "type",
		"headers", "tool", "tool_name", "tool_call_id", "duration", "duration_ms", "elapsed", "execution_time":
		return remark
	}
	return ownData
}

// wrapping is an object's fields by role.
type wrapping struct {
	fields   [roles]jsontree.Value
	payloads int
}

func wrappingOf(object jsontree.Value) (w wrapping) {
	for name, field := range object.Fields() {
		r := roleOf(name)
		if r == payload && !field.IsEmpty() {
			w.payloads++
		}
		if w.fields[r].IsEmpty() {
			w.fields[r] = field
		}
	}
	return w
}

func (w *wrapping) has(r role) bool { return w.fields[r].Exists() }

func (w *wrapping) marksFailure() bool {
	return w.fields[errorFlag].True() || w.fields[successFlag].False()
}

// errorWords is the text of the error field. Some harnesses print an absent one.
func (w *wrapping) errorWords() string {
	field := w.fields[errorText]
	if field.IsFold("none") || field.IsFold("null") || field.False() {
		return ""
	}
	return strings.TrimSpace(field.Str())
}

func (w *wrapping) isProgramRun() bool {
	hasStreams := w.has(stdout) || w.has(stderr)
	return hasStreams || (w.has(exitCode) && w.fields[payload].Kind() == jsontree.String)
}

// isEnvelope is false if the error or the status is of a kind that only the classifier can read.
func (w *wrapping) isEnvelope() bool {
	if !w.has(payload) || w.payloads > 1 || !w.fields[ownData].IsEmpty() {
		return false
	}
	hasPlainError := w.fields[errorText].Kind() < jsontree.Array && !w.fields[errorText].True()
	return isPlainStatus(w.fields[status]) && hasPlainError && !w.fields[remark].Is("error")
}

// isPlainStatus is true of a status that is missing, a number, or a word for success.
func isPlainStatus(v jsontree.Value) bool {
	if _, isNumber := v.Int(); isNumber || !v.IsSet() {
		return true
	}
	return v.IsFold("success") || v.IsFold("ok") || v.IsFold("completed")
}

// openData takes off one wrapping that is JSON, and reports whether there was one.
func (c *Content) openData() bool {
	if c.Data.Kind() == jsontree.String {
		c.enter(c.Data)
		return true
	}
	if text, found := textOfBlocks(c.Data); found {
		c.setText(text)
		return true
	}
	w := wrappingOf(c.Data)
	switch {
	case w.isProgramRun():
		c.openProgramRun(&w, w.fields[exitCode])
	case c.Data.Get("metadata").Has("exit_code") && c.Data.Has("output"):
		c.openProgramRun(&w, c.Data.Get("metadata", "exit_code"))
	case w.isEnvelope():
		c.openEnvelope(&w)
	default:
		return false
	}
	return true
}

func (c *Content) openEnvelope(w *wrapping) {
	if code, _ := w.fields[status].Int(); code >= firstFailingStatus && code <= lastStatus {
		c.Status, c.Failed = int(code), true
	}
	if said := w.errorWords(); said != "" && !isWarning(said) {
		c.Error, c.Failed = said, true
	}
	c.Failed = c.Failed || w.marksFailure()
	c.enter(w.fields[payload])
}

const firstFailingStatus, lastStatus = 400, 599

// isWarning recognises what a sandbox puts in its error field because a library wrote it to stderr.
func isWarning(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	return strings.Contains(strings.ToLower(line), "warning:") && !strings.Contains(text, "Error") && !strings.Contains(text, "Traceback")
}

func (c *Content) openProgramRun(w *wrapping, exit jsontree.Value) {
	c.Program = true
	said := w.errorWords()
	if code, found := exit.Int(); found {
		c.ExitCode = new(int(code))
	} else if said != "" && !isWarning(said) {
		c.Failed = true
	}
	c.Failed = c.Failed || w.marksFailure() || w.fields[status].IsFold("error")
	printed := cmp.Or(linesOf(w.fields[stdout]), w.fields[payload].Str())
	c.setText(joinLines(printed, linesOf(w.fields[stderr]), cmp.Or(said, w.fields[errorText].Get("message").Str())))
}

// linesOf reads a stream, which some sandboxes give as a list of lines.
func linesOf(stream jsontree.Value) string {
	lines := []string{stream.Str()}
	for line := range stream.Items() {
		lines = append(lines, line.Str())
	}
	return joinLines(lines...)
}

func joinLines(parts ...string) string {
	kept := parts[:0]
	for _, part := range parts {
		if trimmed := strings.TrimRight(part, "\r\n"); trimmed != "" {
			kept = append(kept, trimmed)
		}
	}
	return strings.Join(kept, "\n")
}

// textOfBlocks joins the texts of a list of content blocks.
func textOfBlocks(list jsontree.Value) (string, bool) {
	if !isTextBlock(list.First()) {
		return "", false
	}
	var texts []string
	for block := range list.Items() {
		texts = append(texts, block.Get("text").Str())
	}
	return joinLines(texts...), true
}

func isTextBlock(v jsontree.Value) bool {
	kind := v.Get("type")
	return v.Has("text") && (kind.Is("text") || kind.Is("input_text") || kind.Is("output_text"))
}
