package measure

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// suiteOf has six tasks, whose ids follow a format, and whose runs call the tools.
func suiteOf(id, domain string, tools ...string) string {
	var text strings.Builder
	for i := range 6 {
		events := []string{start(fmt.Sprintf(`"task_id":%q,"labels":{"domain":%q}`, fmt.Sprintf(id, i), domain))}
		for _, tool := range tools {
			events = append(events, fmt.Sprintf(`"type":"tool_call","name":%q,"result":{"status":"success"}`, tool))
		}
		text.WriteString(native(fmt.Sprint(domain, tools[0], i), append(events, succeeded)...))
	}
	return text.String()
}

func setOfFiles(t *testing.T, texts ...string) *Set {
	t.Helper()
	files := map[string]string{}
	for i, text := range texts {
		files[fmt.Sprint(i, ".jsonl")] = text
	}
	return collect(t, folderOf(t, files), audit.Options{})
}

func comparedSets(t *testing.T, a, b *Set) *Comparison {
	t.Helper()
	c, err := Compare(a, b, slices.Concat(measured(t, a, "").Problems, measured(t, b, "").Problems))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyRelatedSuitesArePaired(t *testing.T) {
	flights, orders := []string{"get_flight", "book_flight", "get_user"}, []string{"get_order", "return_order", "get_user"}
	airline, retail := suiteOf("%d", "", flights...), suiteOf("%d", "", orders...)
	for name, c := range map[string]struct {
		a, b   []string
		paired int
		reason string
	}{
		"other tools":        {[]string{airline}, []string{retail}, 0, "only 1 of 5 tools in common"},
		"other domains":      {[]string{suiteOf("%d", "air", flights...)}, []string{suiteOf("%d", "sea", flights...)}, 0, "domains are air and sea"},
		"one domain":         {[]string{suiteOf("%d", "air", flights...)}, []string{suiteOf("%d", "air", orders...)}, 6, ""},
		"one names a domain": {[]string{airline}, []string{suiteOf("%d", "air", flights...)}, 6, ""},
		"one more tool":      {[]string{airline}, []string{suiteOf("%d", "", append(flights, "get_seat")...)}, 6, ""},
		"telling ids":        {[]string{suiteOf("late-refund-%d", "", flights...)}, []string{suiteOf("late-refund-%d", "", orders...)}, 6, ""},
		"two coding agents":  {[]string{suiteOf("%d", "", "Bash", "Read", "Edit")}, []string{suiteOf("%d", "", "exec_command", "apply_patch")}, 6, ""},
		"two suites a side":  {[]string{airline, retail}, []string{retail, airline}, 12, "tools in common"},
		"two suites and one": {[]string{airline, retail}, []string{retail}, 6, "(6 in A, 0 in B)"},
	} {
		got := comparedSets(t, setOfFiles(t, c.a...), setOfFiles(t, c.b...))
		same(t, name, got.PairedTasks, c.paired)
		mentions(t, strings.Join(got.Reading, " "), c.reason)
	}
}

func TestIDsThatTheUserGaveArePaired(t *testing.T) {
	side := func(domain string, tools ...string) *Set {
		set, rows := setOfFiles(t, suiteOf("%d", domain, tools...)), "run,task\n"
		for i := range 6 {
			rows += fmt.Sprintf("%s%s%d,%d\n", domain, tools[0], i, i)
		}
		outcomes, err := ReadOutcomes("outcomes.csv", strings.NewReader(rows))
		if err != nil {
			t.Fatal(err)
		}
		if err := outcomes.Attach(set); err != nil {
			t.Fatal(err)
		}
		return set
	}
	same(t, "paired", comparedSets(t, side("air", "get_flight", "book_flight"), side("sea", "get_ship", "book_ship")).PairedTasks, 6)
}

func TestFlipsGoByMostOfATasksTrials(t *testing.T) {
	trials := func(task string, ends ...string) (text string) {
		for i, end := range ends {
			events := []string{start(fmt.Sprintf(`"task_id":%q`, task)), shipFails, shipFails, end}
			if end == succeeded {
				events = []string{events[0], shipFails, editConfig, shipWorks, end}
			}
			text += native(fmt.Sprint(task, i), events...)
		}
		return text
	}
	a := []string{trials("fixed", failed), trials("broken", succeeded, succeeded, failed), trials("flaky", succeeded, failed), trials("gone", succeeded)}
	b := []string{trials("fixed", succeeded), trials("broken", failed), trials("flaky", failed, failed)}
	c, _, reading := compared(t, a, b)
	stuck := Trials{Judged: 1, Episodes: 1, Findings: 1}
	same(t, "flipped", c.Flipped, []Flip{
		{"broken", Worse, Trials{Judged: 3, Succeeded: 2, Episodes: 3, Recovered: 2, Findings: 1}, stuck},
		{"fixed", Better, stuck, Trials{Judged: 1, Succeeded: 1, Episodes: 1, Recovered: 1}},
	})
	mentions(t, reading, "2 of 3 paired tasks flipped: 1 to failure, and 1 to success")
}
