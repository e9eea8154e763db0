package claudecode

import (
	"path/filepath"
	"strings"
	"unicode"
)

// startingFolder returns where a session began, given the first working folder in a file. A subagent
// may begin further down, but its file lies in a folder that is named after where its session began.
func startingFolder(first, file string) string {
	const longestPath = 4096
	if len(first) > longestPath {
		return ""
	}
	file = "/" + filepath.ToSlash(file)
	for folder := first; folder != ""; folder = folder[:max(strings.LastIndexAny(folder, `/\`), 0)] {
		if strings.Contains(file, "/"+strings.Map(dashed, folder)+"/") {
			return folder
		}
	}
	return first
}

func dashed(r rune) rune {
	if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return r
	}
	return '-'
}
