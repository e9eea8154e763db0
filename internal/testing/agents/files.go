package agents

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (r *Run) writeFile(path, text string) {
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	// A project's file may be a program.
	r.check(os.WriteFile(path, []byte(text), 0o700))
}

func (r *Run) writeHome(name, text string) { r.writeFile(filepath.Join(r.Home, name), text) }

// readFile takes a missing file for an empty one.
func (r *Run) readFile(path string) string {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.t.Error(err)
	}
	return string(text)
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

// overlay adds to settings, and to the objects in them, and returns them.
func overlay(settings, more Object) Object {
	for key, value := range more {
		under, hasObject := settings[key].(Object)
		over, isObject := value.(Object)
		if hasObject && isObject {
			value = overlay(under, over)
		}
		settings[key] = value
	}
	return settings
}
