package compat_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
)

func setbackCommand(t *testing.T, args ...string) (stdout string, code int) {
	t.Helper()
	var out, complaints bytes.Buffer
	code = cli.Run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &complaints})
	if code == 2 || complaints.Len() > 0 && args[0] != "audit" {
		t.Fatalf("setback %s: exit %d: %s", strings.Join(args, " "), code, complaints.String())
	}
	return out.String(), code
}

// words lists a command's subcommands and flags, as its help shows them.
func words(t *testing.T, command ...string) (lines []string) {
	t.Helper()
	help, _ := setbackCommand(t, append(command, "--help")...)
	path, section := strings.Join(append([]string{"setback"}, command...), " "), ""
	for line := range strings.Lines(help) {
		fields := strings.Fields(strings.Replace(line, ",", " ", 1))
		switch {
		case len(fields) == 0:
		case line[0] != ' ':
			section = strings.TrimSpace(line)
		case strings.HasSuffix(section, "Commands:") && fields[0] != "help" && fields[0] != "completion":
			lines = append(append(lines, path+" "+fields[0]), words(t, append(command[:len(command):len(command)], fields[0])...)...)
		case strings.HasSuffix(section, "Flags:"):
			for ; len(fields) > 0 && strings.HasPrefix(fields[0], "-"); fields = fields[1:] {
				if fields[0] != "-h" && fields[0] != "--help" {
					lines = append(lines, path+" "+fields[0])
				}
			}
		}
	}
	return lines
}

func TestCommandsAndFlagsOnlyGrow(t *testing.T) { holdPromises(t, "testdata/flags.txt", words(t)) }

func TestContractKeysOnlyGrow(t *testing.T) {
	text, _ := setbackCommand(t, "contract", "schema")
	var schema any
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		t.Fatal(err)
	}
	var lines []string
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(path, item)
			}
		case map[string]any:
			for name, child := range node {
				if name != "properties" {
					walk(path, child)
					continue
				}
				for key, value := range child.(map[string]any) {
					lines = append(lines, fmt.Sprint(path, key))
					walk(path+key+".", value)
				}
			}
		}
	}
	walk("", schema)
	holdPromises(t, "testdata/keys.txt", lines)
}
