package call

import (
	"cmp"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// Variables gives conditions the result's own fields, and those of a JSON output, under one name.
func (c *Call) Variables() cond.Variables {
	in := c.lazy()
	if in.variables == nil {
		in.variables = &cond.Variables{Tool: c.Call.Name, Args: c.Arguments().Native(), Result: resultFields(c.Call.Result)}
	}
	in.variables.Class = string(c.Class)
	return *in.variables
}

func resultFields(r *trace.Result) map[string]any {
	fields := map[string]any{}
	if r == nil {
		return fields
	}
	fields["status"] = cmp.Or(r.Status, trace.Success)
	fields["error"], fields["output"] = r.Error, r.Output
	output := jsontree.Parse(r.Output)
	if output.Kind() >= jsontree.Array {
		fields["output"] = output.Native()
	}
	for _, object := range []jsontree.Value{output, jsontree.Parse(r.Fields)} {
		for name, field := range object.Fields() {
			fields[name] = field.Native()
		}
	}
	if r.FoundInLedger {
		fields["found_in_ledger"] = true
	}
	if r.NestedFailure {
		fields["nested_failure"] = true
	}
	if r.HTTPStatus != 0 {
		fields["http_status"] = int64(r.HTTPStatus)
	}
	if r.ExitCode != nil {
		fields["exit_code"] = int64(*r.ExitCode)
	}
	return fields
}
