package geminicli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// projectOf returns the folder in which a session began, or "". The session has only a hash of it,
// so it comes from what Gemini CLI keeps around the chats.
func projectOf(header jsontree.Value, path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	const chats = string(filepath.Separator) + "chats" + string(filepath.Separator)
	if at := strings.LastIndex(path, chats); at >= 0 {
		store := path[:at]
		if root := strings.TrimSpace(smallFile(filepath.Join(store, ".project_root"))); root != "" {
			return root
		}
		for root, name := range jsontree.Parse(smallFile(filepath.Join(store, "..", "..", "projects.json"))).Get("projects").Fields() {
			if name.Is(filepath.Base(store)) || header.Get("projectHash").Is(fmt.Sprintf("%x", sha256.Sum256([]byte(root)))) {
				return root
			}
		}
	}
	return header.Get("directories").First().Str()
}

// smallFile returns "" for anything else, such as a pipe, which could block, or a link, which could lead to a secret.
func smallFile(path string) string {
	const largest = 1 << 20
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return ""
	}
	text, _ := os.ReadFile(path) //nolint:gosec // It lies beside the user's sessions.
	return string(text)
}
