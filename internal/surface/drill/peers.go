package drill

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
)

// Server is an MCP server, which the drill starts for each trial or reaches over HTTP.
type Server struct {
	yamlform.Place
	Command Command           `yaml:"command"`
	Env     map[string]string `yaml:"env"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`

	// folder is where the command runs.
	folder string
}

// Providers has the base URL of each kind of model provider, or Echo.
type Providers struct {
	yamlform.Place
	OpenAI    string `yaml:"openai"`
	Anthropic string `yaml:"anthropic"`
}

// Echo is a stand-in for a provider. Its models repeat the last message.
const Echo = "echo"

// CheckProvider says what is wrong with a provider's setting.
func CheckProvider(setting string) error {
	if setting == "" || setting == Echo {
		return nil
	}
	_, err := contract.ParseUpstreamURL(setting)
	return err
}

var (
	serverName = words.Pattern(`^\w[\w.-]{0,99}$`)
	reference  = words.Pattern(`\$\{\w+\}`)
)

func (s *Scenario) serverProblems() (problems []error) {
	for _, name := range slices.Sorted(maps.Keys(s.Servers)) {
		server := s.Servers[name]
		server.folder = s.folder()
		s.Servers[name] = server
		problems = append(problems, server.problem(name))
	}
	for _, setting := range []string{s.Providers.OpenAI, s.Providers.Anthropic} {
		if err := CheckProvider(setting); err != nil {
			problems = append(problems, s.Providers.Errorf("a provider is a base URL, or echo: %w", err))
		}
	}
	return problems
}

func (s *Server) problem(name string) error {
	problem := ""
	switch {
	case !serverName().MatchString(name):
		problem = "its name may have only letters, digits, dots, dashes and underscores"
	case (len(s.Command) == 0) == (s.URL == ""):
		problem = "it needs either a command or a url"
	case s.Command.problem() != nil:
		problem = "its command names no program"
	case s.URL == "" && len(s.Headers) > 0:
		problem = "headers are for a url; a command takes env"
	case s.URL != "" && len(s.Env) > 0:
		problem = "env is for a command; a url takes headers"
	case s.URL != "" && httpkit.ParseWebURL(s.URL) == nil:
		problem = "its url must start with http:// or https://"
	case slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), func(header string) bool { return !mcpproxy.IsHeaderName(header) }):
		problem = "one of its headers has a name that HTTP does not allow"
	default:
		return envProblem(s.Place, s.Env)
	}
	return s.Errorf("server %q: %s", name, problem)
}

// expand reads each ${NAME} from the environment, so that no secret need be in a file.
func expand(values map[string]string) (expanded map[string]string, err error) {
	expanded = map[string]string{}
	for key, value := range values {
		expanded[key] = reference().ReplaceAllStringFunc(value, func(text string) string {
			name := text[len("${") : len(text)-len("}")]
			value, set := os.LookupEnv(name)
			if !set {
				err = fmt.Errorf("%s needs the variable %s, which is not set", key, name)
			}
			return value
		})
	}
	return expanded, err
}

// AddServers reads the servers of an MCP client's configuration. They replace those of the same names.
func (s *Scenario) AddServers(file string) error {
	text, err := readFile(file)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	type entries map[string]struct {
		Command, URL, Type string
		Args               []string
		Env, Headers       map[string]string
	}
	var config struct{ MCPServers, Servers entries }
	if err := json.Unmarshal(text, &config); err != nil {
		return fmt.Errorf("%s: not an MCP configuration: %w", file, err)
	}
	if config.MCPServers == nil {
		config.MCPServers = config.Servers
	}
	if len(config.MCPServers) == 0 {
		return fmt.Errorf("%s: it lists no server under mcpServers", file)
	}
	if s.Servers == nil {
		s.Servers = map[string]Server{}
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(config.MCPServers)) {
		entry := config.MCPServers[name]
		server := Server{Place: yamlform.Place{File: file}, Env: entry.Env, URL: entry.URL, Headers: entry.Headers, folder: "."}
		if entry.Command != "" {
			server.Command = append(Command{entry.Command}, entry.Args...)
		}
		if entry.Type == "sse" {
			problems = append(problems, server.Errorf("server %q: a drill speaks stdio and Streamable HTTP, not sse", name))
		}
		s.Servers[name] = server
		problems = append(problems, server.problem(name))
	}
	return errors.Join(problems...)
}
