package contract

import (
	"strings"
	"testing"
)

func TestOnlyAPlainNameIsARead(t *testing.T) {
	for _, tc := range []struct {
		why   string
		want  bool
		names string
	}{
		{"a verb of reading", true, "get_order list_issues search read_file fetch_page find_user_id_by_email lookup_policy search_code"},
		{"any spelling", true, "get-order getOrder GetOrder GET_ORDER getHTTPStatus _fetch_pr WebSearch web_fetch"},
		{"a namespace", true, "mcp__desk__get_order calendar.search_events users.list github/get_issue crm:findContact"},
		{"an act that is a thing here", true, "get_refund_status list_refunds list_deleted_files get_settings get_address"},
		{"two actions", false, "get_or_create_user search_and_replace fetch_and_delete findAndModify read_then_shred get-or-mk"},
		{"a verb of change", false, "search_replace list_add get_set_value listRemove get_v2delete delete.get_item fetch_update"},
		{"a reading word that is not the verb", false, "mark_read add_to_list compact_search_index forget_user getaway listen"},
		{"something is obtained", false, "get_refund get_lock get_next_job get_new_address fetch_token list_item_for_sale"},
		{"it runs what it is given", false, "query run_query execute_sql db.query graphql request"},
		{"no verb of reading", false, "check_out check_in checkout status refund web search.reindexer mcp__search__pay get."},
		{"another script", false, "get_und_löschen get_削除"},
	} {
		for name := range strings.FieldsSeq(tc.names) {
			if got := PlainlyReads(name); got != tc.want {
				t.Errorf("%s (%s): got %t", name, tc.why, got)
			}
		}
	}
	if PlainlyReads("") {
		t.Error("no name at all is a read")
	}
}
