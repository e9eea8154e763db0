package report_test

import (
	"fmt"
	"html"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/testing/need"
)

// markdownCases has text that GitHub would act on, and the form in which it is inert.
var markdownCases = map[string]string{
	"ask @someone or @org/team":      "ask @&#8203;someone or @&#8203;org/team",
	"fixes #12 and GH-13":            "fixes #&#8203;12 and GH&#8203;-13",
	"[a](b) ![c](d) [^1]":            `\[a\](b) !\[c\](d) \[^1\]`,
	"https://example.com/x":          "https:&#8203;//example.com/x",
	"www.example.com me@example.com": "www&#8203;.example.com me@&#8203;example.com",
	"<img src=x> <!-- &lt;":          "&lt;img src=x&gt; &lt;!-- &amp;lt;",
	"*a* _b_ ~c~ `d` $e$ snake_case": "\\*a\\* \\_b\\_ \\~c\\~ \\`d\\` \\$e\\$ snake_case",
	`a | b \| c`:                     `a \| b \\\| c`,
	"done :tada: at 10":              "done :&#8203;tada: at 10",
}

func TestMarkdownEscapesTraceText(t *testing.T) {
	inScratchFolder(t)
	for text, want := range markdownCases {
		out := setback(t, 0, "audit", writeTrace(t, "t.jsonl", everywhere(text)...), "--format", "markdown", "--by", "team")
		mustContain(t, out, "- Error: said "+want+"\n", "| "+want+" |")
		mustLack(t, out, text)
	}
}

func TestMarkdownRendersAsText(t *testing.T) {
	parser := need.Program(t, "cmark-gfm")
	inScratchFolder(t)
	// The only code is a rule's name, and the only bold text opens a paragraph.
	ours := regexp.MustCompile(`</?(h2|h3|p|ul|li|table|thead|tbody|tr|th|td)>|<p><strong>|</strong> \(<code>\w+</code>\)`)
	ours.Longest()
	for text := range markdownCases {
		cmd := exec.Command(parser, "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "footnotes")
		cmd.Stdin = strings.NewReader(setback(t, 0, "audit", writeTrace(t, "t.jsonl", everywhere(text)...), "--format", "markdown", "--by", "team"))
		rendered, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		mustLack(t, ours.ReplaceAllString(string(rendered), ""), "<")
		mustContain(t, strings.ReplaceAll(html.UnescapeString(string(rendered)), "\u200b", ""), "<li>Error: said "+text+"</li>", "<td>"+text+"</td>")
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	inScratchFolder(t)
	// Each of these characters takes eight when escaped.
	long := strings.Repeat("#", 300)
	trace := writeTrace(t, "t.jsonl", append(many(60, func(id string) events { return stubbornRun(id+long, id+long, long) }), recklessRun("last"))...)
	for _, args := range [][]string{{"audit", trace}, {"compare", trace, trace}} {
		out := setback(t, 0, append(args, "--format", "markdown", "--by", "task")...)
		if len(out) > 65_536 {
			t.Errorf("%s: %d bytes", args[0], len(out))
		}
		shown := strings.Count(out, "- Case: ")
		_, findings, _ := strings.Cut(out, "### Findings")
		first, _, _ := strings.Cut(findings, "- Failed step")
		mustContain(t, first, "`unsafe_retry`", "- Case: last")
		findings, _, _ = strings.Cut(findings, "### Problems")
		mustContain(t, findings, fmt.Sprintf("And %d more", 61-shown))
	}
}

func TestMarkdownOpensWithGatesAndUnreadableInput(t *testing.T) {
	inScratchFolder(t)
	trace := writeTrace(t, "t.jsonl", mixedRuns()...)
	for _, command := range []string{"audit", "compare"} {
		out := setback(t, 2, command, writeFile(t, "broken.json", "{"), trace, "--format", "markdown", "--fail-on", "high")
		opening, _, _ := strings.Cut(out, "|")
		mustContain(t, opening, "**Gate failed:**", "**Not read:** broken.json")
	}
}
