package source

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

func TestBookkeepingIsToldFromActions(t *testing.T) {
	for record, want := range map[string]bool{
		`{"type":"browser_call"}`:                                       true,
		`{"type":"toolResult"}`:                                         true,
		`{"type":"mcp.tool_call.begin"}`:                                true,
		`{"type":"agent_message"}`:                                      true,
		`{"type":"step","data":{"name":"pay","arguments":{}}}`:          true,
		`{"type":"step","items":[{"call_id":"1","output":"no"}]}`:       true,
		`{"type":"ran","command":"make","exit_code":2}`:                 true,
		`{"type":"said","message":{"role":"assistant","content":"Hi"}}`: true,

		`{"type":"tool_call_summary","text":"Read two files"}`:                                  false,
		`{"type":"rate_limit_event","remaining":3}`:                                             false,
		`{"type":"status_message","content":"Connected"}`:                                       false,
		`{"type":"tool_progress","tool_use_id":"1","seconds":3}`:                                false,
		`{"type":"usage","input":12,"output":3}`:                                                false,
		`{"type":"tools_listed","tools":[{"name":"pay","description":"Pays","parameters":{}}]}`: false,
		`{"type":"prompt","role":"system","content":"Be brief"}`:                                false,
		`{}`: false,
	} {
		v := jsontree.Parse(record)
		if got := CouldHoldAction(v.Get("type").Str(), v); got != want {
			t.Errorf("%s: got %v", record, got)
		}
	}
}

func TestUnreadThingsAreCountedByKindFromTheirFirstLine(t *testing.T) {
	b := NewBuilder("test", "")
	for line, kind := range []string{"title", "a_call", "b_call", "a_call"} {
		b.Line = line + 1
		b.Unknown("record", kind, jsontree.Value{})
	}
	want := []trace.Unread{{What: `record of type "a_call"`, Count: 2, Line: 2}, {What: `record of type "b_call"`, Count: 1, Line: 3}}
	if !reflect.DeepEqual(b.Run.Unread, want) {
		t.Errorf("got %+v", b.Run.Unread)
	}
}

func TestManyKindsOfUnreadThingsShareAnEntry(t *testing.T) {
	b, total := NewBuilder("test", ""), 0
	for i := range 100 {
		b.Unread(strconv.Itoa(i))
	}
	for _, u := range b.Run.Unread {
		total += u.Count
	}
	if len(b.Run.Unread) > 20 || total != 100 {
		t.Errorf("%d entries count %d things", len(b.Run.Unread), total)
	}
}
