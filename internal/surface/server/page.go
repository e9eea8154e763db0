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

func servePage(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	style, script := report.Look()
	var kind, shared string
	var files []string
	switch r.PathValue("name") {
	case "":
		kind, files = "text/html", []string{"index.html"}
	case "icon.svg":
		kind, files = "image/svg+xml", []string{"icon.svg"}
	case "page.css":
		kind, shared, files = "text/css", style, []string{"page.css"}
	case "page.js":
		kind, shared, files = "text/javascript", script, []string{"parts.js", "press.js", "inbox.js", "runs.js", "audits.js", "shell.js"}
	default:
		return problem.New(http.StatusNotFound, "not_found", "the page has no such file")
	}
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	_, _ = io.WriteString(w, shared)
	for _, name := range files {
		text, _ := web.ReadFile("web/" + name)
		_, _ = w.Write(text)
	}
	return nil
}
