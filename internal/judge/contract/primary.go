package contract

import "github.com/setback-dev/setback/internal/base/jsontree"

// AsPrimary returns a call's arguments as they would have been given to the write that its tool stands in for.
func (t *Tool) AsPrimary(arguments string) string {
	if t.mapping == nil {
		return arguments
	}
	return t.mapping.rule.back(jsontree.Parse(arguments)).JSON()
}
