package install

import (
	_ "embed"
	"encoding/json"
	"errors"
	"strings"
)

//go:embed plugin.js
var plugin string

// commandLine starts the plugin's line that holds its command, as JSON.
const commandLine = "\nconst hookCommand = "

func pluginFor(c Command) []byte {
	list, _ := json.Marshal(c) //nolint:errchkjson // They are strings.
	return []byte(strings.Replace(plugin, commandLine+"[]", commandLine+string(list), 1))
}

// commandInPlugin refuses a file of someone else's, so that it is never replaced or removed.
func commandInPlugin(text []byte, a Agent) (c Command, err error) {
	_, rest, _ := strings.Cut(string(text), commandLine)
	if json.NewDecoder(strings.NewReader(rest)).Decode(&c) != nil || !c.isFor(a) {
		return nil, errors.New("it is not the plugin that Setback writes; move it away")
	}
	return c, nil
}
