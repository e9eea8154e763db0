//go:build linux

package clients

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var conformanceContract = filepath.Join(root, "clients/conformance/recovery.yaml")

// dialogue is one with the agent that dialogues.txt describes.
type dialogue struct {
	*site
	agent  *exec.Cmd
	orders io.WriteCloser
	events *bufio.Reader
	pipe   *os.File
	// unread is an event that has been looked at and left, or "".
	unread string
	// bound has the values of the "$names" met so far.
	bound map[string]any
}

func (s *site) converse() *dialogue {
	d := &dialogue{site: s, bound: map[string]any{}}
	d.start()
	s.Cleanup(d.kill)
	return d
}

func (d *dialogue) start() {
	d.agent = d.agentCommand("conformance")
	d.agent.Stderr = os.Stderr
	d.orders, d.pipe = must(d.agent.StdinPipe()), must(d.agent.StdoutPipe()).(*os.File)
	d.events = bufio.NewReader(d.pipe)
	if err := d.agent.Start(); err != nil {
		d.Fatal(err)
	}
}

// kill returns once the agent's engine has ended too, as it must by itself.
func (d *dialogue) kill() {
	engines := d.engines()
	_ = d.agent.Process.Kill()
	_ = d.agent.Wait()
	d.awaitEnd(engines)
}

func (d *dialogue) awaitEnd(pids []int) {
	for _, pid := range pids {
		d.until("the engine to end", func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			return err != nil || strings.Contains(string(status), "(zombie)")
		})
	}
}

// engines finds the site's by their folder, since an agent that was killed no longer has children.
func (d *dialogue) engines() (pids []int) {
	for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
		folder, _ := os.Readlink(process + "/cwd")
		if command, _ := os.ReadFile(process + "/cmdline"); folder == d.folder && strings.Contains(string(command), "\x00engine\x00") {
			pids = append(pids, must(strconv.Atoi(filepath.Base(process))))
		}
	}
	return pids
}

func (d *dialogue) killSetback() {
	if d.server != nil {
		_ = d.server.Process.Kill()
		_ = d.server.Wait()
		d.serve()
		return
	}
	engines := d.engines()
	if len(engines) != 1 {
		d.Fatalf("the agent has %d engines", len(engines))
	}
	_ = syscall.Kill(engines[0], syscall.SIGKILL)
	d.awaitEnd(engines)
}

func (d *dialogue) play(script string) {
	d.Helper()
	for line := range strings.Lines(script) {
		kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch action := strings.Fields(rest); {
		case kind == ">":
			_, _ = io.WriteString(d.orders, rest+"\n")
		case kind == "<":
			d.expect(rest)
		case kind == "*":
			d.answerWhile(strings.Split(rest, " | "))
		case kind != "!":
		case rest == "kill":
			d.kill()
			d.start()
		case rest == "kill-setback":
			d.killSetback()
		default:
			d.decide(action[0], action[1:]...)
		}
	}
}

// answerWhile takes pairs of "EVENT > ORDER".
func (d *dialogue) answerWhile(pairs []string) {
	d.Helper()
	for answered := 0; ; answered++ {
		got := d.next()
		at := slices.IndexFunc(pairs, func(pair string) bool { return d.isEvent(got, pair) })
		if at < 0 && answered == 0 {
			d.Fatalf("got  %swant %s", got, pairs[0])
		} else if at < 0 {
			d.unread = got
			return
		}
		_, order, _ := strings.Cut(pairs[at], " > ")
		d.play("> " + order)
	}
}

func (d *dialogue) next() string {
	d.Helper()
	if event := d.unread; event != "" {
		d.unread = ""
		return event
	}
	_ = d.pipe.SetReadDeadline(time.Now().Add(patience))
	event, err := d.events.ReadString('\n')
	if err != nil {
		d.Fatalf("the agent said no more: %v", err)
	}
	return event
}

func (d *dialogue) expect(want string) {
	d.Helper()
	if got := d.next(); !d.isEvent(got, want) {
		d.Fatalf("got  %swant %s", got, want)
	}
}

func (d *dialogue) isEvent(got, want string) bool {
	gotName, gotValue, _ := strings.Cut(got, " ")
	wantName, wantValue, _ := strings.Cut(want, " ")
	return gotName == wantName && d.matches(decode(gotValue), decode(wantValue))
}

// decode reads the JSON that a text begins with.
func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Errorf("%q: %w", text, err))
	}
	return value
}

func (d *dialogue) matches(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, same := got.(map[string]any)
		for name, item := range want {
			same = same && d.matches(fields[name], item)
		}
		return same
	case []any:
		items, same := got.([]any)
		same = same && len(items) == len(want)
		for i, item := range want {
			same = same && d.matches(items[i], item)
		}
		return same
	case string:
		text, isText := got.(string)
		if part, isPart := strings.CutPrefix(want, "~"); isPart {
			return isText && strings.Contains(text, part)
		}
		if strings.HasPrefix(want, "$") && d.bound[want] == nil {
			d.bound[want] = got
		}
		return isText && (text == want || text == d.bound[want])
	}
	return got == want
}

func TestConformance(t *testing.T) {
	t.Parallel()
	cases := strings.Split(string(must(os.ReadFile(filepath.Join(root, "clients/conformance/dialogues.txt")))), "\n== ")[1:]
	for _, one := range cases {
		name, script, _ := strings.Cut(one, "\n")
		for _, l := range languages {
			t.Run(l.name+"/private/"+name, func(t *testing.T) {
				t.Parallel()
				newSite(t, l, conformanceContract).converse().play(script)
			})
			if strings.HasSuffix(name, "(private)") {
				continue
			}
			t.Run(l.name+"/server/"+name, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, l, conformanceContract)
				s.useServer()
				s.converse().play(script)
			})
		}
	}
}
