package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
)

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// slackPlain is the only way in which an agent's or a tool's words reach a block: as plain text, which
// Slack does not format. The three characters that start a mention are escaped all the same.
func slackPlain(lines ...string) slackBlock {
	const longest = 3000
	var kept []string
	for _, line := range lines {
		if line != "" {
			kept = append(kept, line)
		}
	}
	text := cut(slackEscape(strings.Join(kept, "\n")), longest)
	return slackBlock{"section", slackText{"plain_text", cmp.Or(text, "-")}}
}

func slackEscape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// labelled puts a masked text on one line. It is short, so that a block has room for the others.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ": " + cut(redact.Plain(text), 400)
}

// Title names a kind of escalation for people.
func Title(kind store.Kind) string {
	return cmp.Or(map[store.Kind]string{
		store.KindApproval: "Approval needed", store.KindQuestion: "Question", store.KindUnknownEffect: "Unknown effect",
		store.KindFailure: "Step failed", store.KindNotice: "Still failing", store.KindContradiction: "Contradiction",
		store.KindCleanup: "Clean-up needed",
	}[kind], "Escalation")
}

// otherRuns names the runs of the first few escalations, and counts the rest.
func otherRuns(others []Escalation) string {
	const mostListed = 5
	var names []string
	for i := range min(len(others), mostListed) {
		names = append(names, redact.Excerpt(others[i].Run, 60))
	}
	if more := len(others) - mostListed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// slackBody tells of the first escalation in full, and lists some of the others.
func slackBody(news store.News, list []Escalation, publicURL string) []byte {
	e := &list[0]
	title := map[store.News]string{store.NewsReminder: "Still unanswered: ", store.NewsExpired: "Expired unanswered: "}[news] + Title(e.Kind)
	link := e.URL
	if len(list) > 1 {
		title = fmt.Sprintf("%s (%d steps)", title, len(list))
		link = publicURL + "/#/inbox"
	}
	var made []string
	for _, effect := range e.Effects {
		made = append(made, fmt.Sprintf("%s (%s)", strings.TrimSpace(effect.Tool+" "+effect.Arguments), effect.Effect))
	}
	deadline := ""
	if !e.Deadline.IsZero() {
		deadline = e.Deadline.Format("2 Jan 2006 15:04 MST")
	}
	body, _ := json.Marshal(map[string]any{
		// The notification's text is parsed by Slack, so it holds our own words only.
		"text": "Setback: " + title, "unfurl_links": false, "unfurl_media": false,
		"blocks": []slackBlock{
			{"header", slackText{"plain_text", title}},
			slackPlain(cut(redact.Plain(e.Summary), 600), labelled("Needed", e.Needs), labelled("Check", e.Check),
				labelled("If nobody answers", e.Silence), labelled("Deadline", deadline)),
			// The arguments have a block to themselves, so that as much of them is shown as a webhook has.
			slackPlain("Arguments: " + cmp.Or(redact.Plain(e.Arguments), "none")),
			slackPlain(labelled("Run", redact.Secrets(e.Run)), labelled("Also in", otherRuns(list[1:])), labelled("Tool", e.Tool),
				labelled("It said", e.Message), labelled("Tried", strings.Join(e.Tried, "; ")), labelled("Effects so far", strings.Join(made, ", "))),
			{"section", slackText{"mrkdwn", "<" + slackEscape(link) + "|Open in Setback>"}},
		},
	})
	return body
}
