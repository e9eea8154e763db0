package contract

import (
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

func TestWhichCallsHaveOneIdentity(t *testing.T) {
	tool := parse(t, "tools: [{match: pay, identity: {arguments: [id, payee.bank]}}]").Enforced("pay")
	for _, tc := range []struct {
		stored, repeat string
		same           bool
	}{
		{`{"id":7}`, `{"id":"7","memo":"x"}`, true},
		{`{"id":7}`, `{"id":7.0}`, true},
		{`{"id":"007"}`, `{"id":7}`, false},
		{`{"id":"2026.1"}`, `{"id":"2026.10"}`, false},
		{`{"id":"12e3"}`, `{"id":"12000"}`, false},
		{`{"id":"-0"}`, `{"id":"0"}`, false},
		{`{"id":7,"payee":{"bank":"a"}}`, `{"id":7,"payee":{"bank":"b"}}`, false},
		{`{"id":7,"payee":{"bank":"a"}}`, `{"id":7}`, true},
		{`{"id":7,"payee":{"bank":"a"}}`, `{"id":7,"payee":{"bank":null}}`, true},
		{`{"id":7}`, `{"id":7,"payee":{"bank":"a"}}`, true},
		{`{"id":8}`, `{"id":7,"payee":{"bank":"a"}}`, false},
		{`{"payee":{"bank":7}}`, `{"id":7}`, false},
	} {
		name := tool.Name(tc.repeat, "")
		stored := name.Identifying.Hash(jsontree.Parse(tc.stored))
		if same := stored == name.Identity || slices.Contains(name.Vaguer, stored); same != tc.same || name.Flaw != nil {
			t.Errorf("%s and then %s: same is %t, %v", tc.stored, tc.repeat, same, name.Flaw)
		}
	}
	for _, flawed := range []string{`{"memo":"x"}`, `{"id":1,"id":2}`, `{"id":`, ""} {
		if tool.Name(flawed, "").Flaw == nil {
			t.Errorf("%s has a name", flawed)
		}
	}
}

func TestAStandInIsNamedAndGuardedAsItsPrimary(t *testing.T) {
	c := parse(t, `
tools:
  - {match: pay, effect: irreversible, identity: {arguments: [id]}, ignore_arguments: [memo], approval_when: args.amount > 500}
  - {match: "wire_*", effect: write, approval_when: "true"}
  - {match: "get_*", effect: read}
fallback_rules:
  - {from: pay, to: backup}
  - {from: backup, to: last_resort}
  - {from: pay, to: cheque}
  - {from: pay, to: get_excuse}
  - {from: "wire_*", to: courier}`)
	pay, last, courier := c.Enforced("pay"), c.Enforced("last_resort"), c.Enforced("courier")
	ours, theirs := pay.Name(`{"id":1,"memo":"a"}`, ""), last.Name(`{"memo":"b","id":1}`, "")
	if last.Primary != "pay" || last.Effect != trace.Write || ours.Identity != theirs.Identity || ours.Fingerprint != theirs.Fingerprint {
		t.Errorf("got %+v, with the names %+v and %+v", last, ours, theirs)
	}
	large, small := jsontree.Parse(`{"amount":900}`), jsontree.Parse(`{"amount":9}`)
	if !last.NeedsApproval("last_resort", large) || last.NeedsApproval("last_resort", small) || !courier.NeedsApproval("courier", small) {
		t.Error("a stand-in does not ask for approval as its primary does")
	}
	if read := c.Enforced("get_excuse"); read.Effect != trace.Read || read.MayNeedApproval() || last.Name(`{"other":1}`, "").Flaw != nil {
		t.Error("a read, or a call that has nothing of the primary's identity, is held to it")
	}
	for pair, want := range map[[2]string]bool{{"pay", "last_resort"}: true, {"cheque", "backup"}: true, {"wire_eu", "courier"}: true, {"wire_eu", "wire_us"}: false, {"pay", "courier"}: false} {
		if c.SharesAction(pair[0])(pair[1]) != want || c.SharesAction(pair[1])(pair[0]) != want {
			t.Errorf("%v: kin is not %t both ways", pair, want)
		}
	}
}
