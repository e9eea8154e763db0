package classify

import (
	"html"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// A page's title, and the whole of an error page's message, lie within this many bytes.
const pageWindow = 4 << 10

var (
	pageTitle = words.Pattern(`(?is)<(?:title|h1)[^>]*>(.*?)</`)
	errorRoot = words.Pattern(`(?i)^<\?xml[^>]*>\s*<(?:\w+:)?error(?:response)?[\s>]`)
	markup    = words.Pattern(`(?is)<(?:style|script).*?(?:</(?:style|script)>|$)|<[^>]*>?`)
)

// isPage recognises a document in HTML or XML.
func isPage(text string) bool {
	for _, opening := range []string{"<!doctype html", "<html", "<?xml"} {
		if len(text) > len(opening) && strings.EqualFold(text[:len(opening)], opening) {
			return true
		}
	}
	return false
}

// isErrorPage goes by the root element or the title. An article may have an error for its title too, so a long page must open it with a status.
func isErrorPage(page string) bool {
	if errorRoot().MatchString(page[:min(len(page), pageWindow)]) {
		return true
	}
	match := pageTitle().FindStringSubmatch(page[:min(len(page), pageWindow)])
	if match == nil {
		return false
	}
	const longestStatusTitle = 40
	title := strings.TrimSpace(match[1])
	if len(title) <= longestStatusTitle && statusIn(title) != 0 {
		return true
	}
	return len(page) <= pageWindow && (isErrorText(title) || strings.EqualFold(title, "error") || strings.EqualFold(title, "forbidden"))
}

// pageText returns the words at the top of a page, a line for each element.
func pageText(page string) string {
	return strings.TrimSpace(html.UnescapeString(markup().ReplaceAllString(page[:min(len(page), pageWindow)], "\n")))
}
