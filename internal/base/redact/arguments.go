package redact

import "github.com/setback-dev/setback/internal/base/jsontree"

// Arguments returns a call's arguments as masked JSON, whole however long they are: a person approves what it shows.
func Arguments(text string) string {
	if text == "" {
		return ""
	}
	if v := jsontree.Parse(text); v.Exists() {
		return v.Rewrite(Field)
	}
	return jsontree.Quote(Secrets(text))
}
