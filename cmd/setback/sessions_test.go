package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// sessions COUNT OFFSET PROJECT FAILS WORKS adds sessions of Claude Code to the home, at an offset from now.
// In each, the command FAILS is not found, unless it is empty, and then WORKS passes.
func sessions(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 5 {
		ts.Fatalf("usage: sessions COUNT OFFSET PROJECT FAILS WORKS")
	}
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	offset, err := time.ParseDuration(args[1])
	ts.Check(err)
	folder := filepath.Join(ts.Getenv("HOME"), ".claude", "projects", "p")
	ts.Check(os.MkdirAll(folder, 0o700))
	type object = map[string]any
	for n := range count {
		id := fmt.Sprint("s", args[1], "-", n)
		var text bytes.Buffer
		line := func(kind string, content object) {
			ts.Check(json.NewEncoder(&text).Encode(object{
				"type": kind, "sessionId": id, "uuid": fmt.Sprint(text.Len()), "parentUuid": nil, "cwd": args[2],
				"timestamp": time.Now().Add(offset), "message": object{"content": []object{content}},
			}))
		}
		call := func(command, result string, failed bool) {
			line("assistant", object{"type": "tool_use", "id": command, "name": "Bash", "input": object{"command": command}})
			line("user", object{"type": "tool_result", "tool_use_id": command, "is_error": failed, "content": result})
		}
		if program, _, _ := strings.Cut(args[3], " "); program != "" {
			call(args[3], "Exit code 127\nbash: "+program+": command not found", true)
		}
		call(args[4], "3 passed", false)
		ts.Check(os.WriteFile(filepath.Join(folder, id+".jsonl"), text.Bytes(), 0o600))
	}
}
