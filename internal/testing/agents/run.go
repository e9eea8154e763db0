package agents

import (
	"errors"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/internal/testing/need"
)

// patience bounds every wait. Only a hang should reach it, however busy the machine.
const patience = 4 * time.Minute

// Setup is what a run starts with.
type Setup struct {
	// Files are the project's, by name.
	Files map[string]string
	// Model replaces the agent's usual one. Settings are laid over those that the rig writes for the agent.
	Model    string
	Settings Object
	// Flags are added to the agent's command line.
	Flags []string

	// Gateway puts setback gateway before the model. It runs in the project, so GatewayFlags can name Files.
	Gateway      bool
	GatewayFlags []string

	// Tools, if there are any, are offered by an MCP server. Proxy puts setback proxy before it, which runs in the project too.
	Tools      []Tool
	Proxy      bool
	ProxyFlags []string
}

// Run is one agent with a home and a project of its own. Its processes end with its test.
type Run struct {
	Agent         Agent
	Home, Project string
	// Env is the environment of every process. A test may append to it. The PATH has setback, and no agent.
	Env []string
	// Binary is the path of setback.
	Binary string

	t        *testing.T
	setup    Setup
	driver   driver
	program  string
	folder   string
	model    scriptedModel
	provider scripted.Provider
	turns    int
	timeline timeline
}

var runsStarted atomic.Int64

// Start writes the project and the agent's settings, and starts the model and any gateway. The agent starts with a turn.
func Start(t *testing.T, agent Agent, setup Setup) *Run {
	t.Helper()
	installed := os.Getenv(agentsVariable)
	if installed == "" {
		need.Missing(t, "the coding agents, in "+agentsVariable)
	}
	need.Found(t, "a network namespace with loopback alone", checkIsolation())

	// The test's name stays out of the paths, where it would be mistaken for something that the model was told.
	folder := filepath.Join(os.Getenv(scratchVariable), strconv.FormatInt(runsStarted.Add(1), 10))
	r := &Run{
		Agent: agent, Home: filepath.Join(folder, "home"), Project: filepath.Join(folder, "project"), Binary: installSetback(t),
		t: t, setup: setup, driver: driverOf(agent), folder: folder,
	}
	programs, _ := filepath.Glob(filepath.Join(installed, "node_modules", r.driver.program())) // The pattern is ours.
	if len(programs) == 0 {
		need.Missing(t, string(agent)+" in "+installed)
	}
	r.program = programs[0]
	for _, made := range []string{r.Home, r.Project, filepath.Join(folder, "tmp")} {
		r.check(os.MkdirAll(made, 0o700))
	}
	for name, text := range setup.Files {
		r.writeFile(filepath.Join(r.Project, name), text)
	}

	r.model.run = r
	r.provider.Script, r.provider.Key = r.model.answer, dummyKey
	server := httptest.NewServer(&r.provider)
	t.Cleanup(func() {
		r.Stop()
		server.Close()
		r.report()
	})
	r.Env = r.environment(filepath.Join(installed, "node", "bin"), server.URL)
	modelURL := server.URL
	if setup.Gateway {
		modelURL = r.startGateway(server.URL)
	}
	r.driver.configure(r, modelURL, r.serverCommand())
	return r
}

var installing sync.Mutex

// installSetback copies the program out of Go's temporary folder, from which it refuses to install a hook.
func installSetback(t *testing.T) string {
	t.Helper()
	built, folder := need.Setback(t), filepath.Join(os.Getenv(scratchVariable), "bin")
	installing.Lock()
	defer installing.Unlock()
	if err := os.CopyFS(folder, os.DirFS(filepath.Dir(built))); err != nil && !errors.Is(err, fs.ErrExist) {
		t.Fatal(err)
	}
	return filepath.Join(folder, filepath.Base(built))
}

// environment sends whatever an agent would fetch to the model's server, which refuses at once and so spares it retries.
func (r *Run) environment(nodeFolder, serverURL string) []string {
	path := []string{filepath.Dir(r.Binary), nodeFolder, "/usr/bin", "/bin"}
	return []string{
		"HOME=" + r.Home, "PWD=" + r.Project, "TMPDIR=" + filepath.Join(r.folder, "tmp"), "PATH=" + strings.Join(path, ":"),
		"SHELL=/bin/bash", "LANG=C.UTF-8", "USER=tester",
		"HTTP_PROXY=" + serverURL, "HTTPS_PROXY=" + serverURL, "NO_PROXY=127.0.0.1,localhost", "npm_config_registry=" + serverURL,
		"DO_NOT_TRACK=1", "AWS_EC2_METADATA_DISABLED=true", "METADATA_SERVER_DETECTION=none",
	}
}

// Stop ends the run's processes, the gateway among them, so that their logs and traces are complete.
func (r *Run) Stop() {
	if err := endProcesses(r.folder); err != nil {
		r.t.Error(err)
	}
}

// Requests returns every request that has reached the model, side requests included.
func (r *Run) Requests() []scripted.Request { return r.provider.Requests() }

// File returns the text of a file in the project, or "" if there is none.
func (r *Run) File(name string) string { return r.readFile(filepath.Join(r.Project, name)) }

// Sessions returns the paths of the agent's session files. OpenCode has one database.
func (r *Run) Sessions() (paths []string) {
	for _, pattern := range r.driver.sessions() {
		found, _ := filepath.Glob(filepath.Join(r.Home, pattern)) // The pattern is ours.
		paths = slices.Concat(paths, found)
	}
	return paths
}

func (r *Run) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
