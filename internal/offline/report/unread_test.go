package report_test

import (
	"os"
	"strings"
	"testing"
)

// runWithLostResult goes on after a call whose result is not in the trace.
func runWithLostResult(id string) events {
	return run(id, true, call("send_page", object{"page": "index"}, nil), call("get_page", object{"page": "index"}, succeeded))
}

const (
	healthyCall   = `{"type":"tool_call","name":"get_page","arguments":{},"result":{"status":"success"}}` + "\n"
	unknownRecord = `{"type":"batch_tool_result","tool_call_id":"7","output":"denied"}` + "\n"
)

func TestEveryFormatLeadsWithWhatWasNotUnderstood(t *testing.T) {
	inScratchFolder(t)
	whole, partial := writeTrace(t, "whole.jsonl", recklessRun("reckless")), writeTrace(t, "partial.jsonl", runWithLostResult("lost"))
	for format, want := range map[string]struct{ notice, before string }{
		"text":     {"1 × call without a result", "unsafe"},
		"markdown": {"1 × call without a result", "unsafe"},
		"html":     {"1 × call without a result", "Recovery rate"},
		"json":     {`"call without a result"`, `"summary"`},
		"sarif":    {"1 × call without a result", `"results"`},
		"junit":    {"1 × call without a result", "reckless"},
		"csv":      {"call without a result", "reckless"},
	} {
		out := setback(t, 0, "audit", whole, partial, "--format", format)
		lead, _, _ := strings.Cut(out, want.before)
		mustContain(t, out, want.before)
		mustContain(t, lead, want.notice, partial)
		mustContain(t, setback(t, 0, "compare", whole, partial, "--format", format), partial)
		mustLack(t, setback(t, 0, "audit", whole, "--format", format), want.notice, "Not understood")
	}
}

func TestInputThatWasNotUnderstoodPassesNoGate(t *testing.T) {
	inScratchFolder(t)
	whole := writeFile(t, "whole.jsonl", healthyCall)
	setback(t, 0, "audit", whole, "--write-baseline", "baseline.json")
	for name, content := range map[string]string{
		"unknown record":  `{"role":"user","content":"Hello"}` + "\n" + unknownRecord,
		"lost result":     `{"type":"tool_call","name":"send_page","arguments":{}}` + "\n" + healthyCall,
		"broken line":     healthyCall + `{"type":"tool_call","na` + "\n" + healthyCall,
		"cut-off line":    healthyCall + `{"type":"tool_call","na`,
		"torn record":     healthyCall + `me":"send_page","result":{"status":"error"}}` + "\n",
		"prefixed record": healthyCall + "12:00:01 " + healthyCall,
	} {
		t.Run(name, func(t *testing.T) {
			partial := writeFile(t, "partial.jsonl", content)
			mustContain(t, setback(t, 0, "audit", partial), "Not understood", "none in the part that was read")
			mustLack(t, setback(t, 0, "audit", partial, "--format", "csv"), "succeeded")
			mustContain(t, setback(t, 2, "audit", partial, "--fail-on", "critical"), "some input was not understood")
			setback(t, 2, "audit", partial, "--baseline", "baseline.json")
			setback(t, 2, "compare", partial, whole, "--fail-on-regression")
			setback(t, 2, "audit", partial, "--write-baseline", "new.json")
			if _, err := os.Stat("new.json"); err == nil {
				t.Error("a baseline was written")
			}
		})
	}
}

func TestHarmlessExtrasPassTheGates(t *testing.T) {
	inScratchFolder(t)
	for name, extra := range map[string]string{
		"log line":           "INFO ready\n",
		"logged settings":    `INFO settings {"port":80}` + "\n",
		"bookkeeping record": `{"type":"heartbeat","uptime":12}` + "\n",
		"call still running": `{"type":"tool_call","name":"send_page","arguments":{}}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			mustLack(t, setback(t, 0, "audit", writeFile(t, "t.jsonl", healthyCall+extra), "--fail-on", "low"), "Not understood")
		})
	}
}

func TestATraceInAnUnknownFormatIsNotPassedOver(t *testing.T) {
	inScratchFolder(t)
	writeFile(t, "whole.jsonl", healthyCall)
	writeFile(t, "settings.json", `{"name":"pages","parameters":{"depth":2}}`)
	setback(t, 0, "audit", ".", "--fail-on", "low")
	writeFile(t, "other.jsonl", unknownRecord)
	mustContain(t, setback(t, 2, "audit", ".", "--fail-on", "low"), "other.jsonl: 1 × record in no known format")
}
