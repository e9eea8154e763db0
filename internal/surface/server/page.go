package server

import (
	"embed"
	"io"
	"net/http"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

//go:embed web
var web embed.FS

// With Trusted Types required and no policy allowed, the browser refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// asset is a file of the page: what it shares with the HTML report, and then its own parts.
type asset struct {
	contentType, shared string
	parts               []string
}

func servePage(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	style, script := report.Look()
	file, found := map[string]asset{
		"":         {"text/html", "", []string{"index.html"}},
		"icon.svg": {"image/svg+xml", "", []string{"icon.svg"}},
		"page.css": {"text/css", style, []string{"page.css"}},
		"page.js":  {"text/javascript", script, []string{"parts.js", "press.js", "inbox.js", "runs.js", "audits.js", "shell.js"}},
	}[r.PathValue("name")]
	if !found {
		return problem.New(http.StatusNotFound, "not_found", "the page has no such file")
	}
	w.Header().Set("Content-Type", file.contentType+"; charset=utf-8")
	_, _ = io.WriteString(w, file.shared)
	for _, name := range file.parts {
		text, _ := web.ReadFile("web/" + name)
		_, _ = w.Write(text)
	}
	return nil
}
