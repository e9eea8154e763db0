package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/surface/hook/install"
)

func hookInstallCommand(s Streams) *cobra.Command {
	var (
		target hookTarget
		flags  hookFlags
	)
	cmd := &cobra.Command{
		Use:   "install [AGENT...]",
		Short: "Add the hook to coding agents' settings",
		Long: `Install adds the hook to the settings of claude-code, codex, gemini-cli or opencode: with no AGENT, of each
that is on this machine. It changes nothing else in them, shows what it changes, and names the steps that are
left to you. Run it again to change the flags, or after moving the program.`,
		Example: `  setback hook install
  setback hook install codex --observe --dry-run
  setback hook install claude-code --project . --contract recovery.yaml`,
		ValidArgs: hookAgentNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			machine, agents, err := target.resolve(cmd, names)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				agents = slices.DeleteFunc(agents, func(a install.Agent) bool { return !machine.Has(a) })
			}
			if len(agents) == 0 {
				return fmt.Errorf("found no coding agent on this machine; name one of %s", strings.Join(hookAgentNames(), ", "))
			}
			program, arguments, err := flags.command()
			if err != nil {
				return err
			}
			return target.change(cmd.Context(), s, agents, "already installed in", func(a install.Agent) (install.Change, error) {
				return machine.Install(a, target.scope(), program, arguments)
			})
		},
	}
	target.register(cmd)
	cmd.Flags().BoolVar(&flags.observe, "observe", false, "have the hook only record")
	cmd.Flags().StringVar(&flags.contract, "contract", "", "the hook's recovery contract: default, strict or a `FILE`")
	cmd.Flags().StringVar(&flags.ledger, "ledger", "", "the hook's ledger: a SQLite `FILE`, or a postgres:// URL without a password")
	return cmd
}

func hookUninstallCommand(s Streams) *cobra.Command {
	var target hookTarget
	cmd := &cobra.Command{
		Use:   "uninstall [AGENT...]",
		Short: "Take the hook out of coding agents' settings",
		Example: `  setback hook uninstall
  setback hook uninstall codex --project .`,
		ValidArgs: hookAgentNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			machine, agents, err := target.resolve(cmd, names)
			if err != nil {
				return err
			}
			return target.change(cmd.Context(), s, agents, "not installed in", func(a install.Agent) (install.Change, error) {
				return machine.Uninstall(a, target.scope())
			})
		},
	}
	target.register(cmd)
	return cmd
}

func hookAgentNames() (names []string) {
	for _, a := range install.Agents() {
		names = append(names, a.Name)
	}
	return names
}

// hookTarget is whose settings a command is about.
type hookTarget struct {
	project string
	dryRun  bool
}

func (t *hookTarget) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.project, "project", "", "change the settings of the project in this `FOLDER`, not the user's")
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "show the changes, and make none")
}

func (t *hookTarget) scope() install.Scope {
	if t.project == "" {
		return install.User
	}
	return install.Project
}

// resolve returns the named agents, or all. The project is the current folder unless one is given.
func (t *hookTarget) resolve(cmd *cobra.Command, names []string) (install.Machine, []install.Agent, error) {
	for _, name := range names {
		if !slices.Contains(hookAgentNames(), name) {
			return install.Machine{}, nil, yamlform.Unknown("agent", name, hookAgentNames())
		}
	}
	agents := slices.DeleteFunc(install.Agents(), func(a install.Agent) bool { return len(names) > 0 && !slices.Contains(names, a.Name) })
	env, err := discover.Here()
	if err != nil {
		return install.Machine{}, nil, err
	}
	if info, err := os.Stat(t.project); cmd.Flags().Changed("project") && (err != nil || !info.IsDir()) {
		return install.Machine{}, nil, fmt.Errorf("--project: there is no folder %q", t.project)
	}
	project, err := filepath.Abs(t.project)
	folder := func(agent string) string {
		path, _ := filepath.Abs(env.Settings(agent))
		return path
	}
	return install.Machine{OS: env.OS, Folder: folder, Project: project}, agents, err
}

// change goes on after an agent's failure, and returns them all.
func (t *hookTarget) change(ctx context.Context, s Streams, agents []install.Agent, unchanged string, plan func(install.Agent) (install.Change, error)) error {
	var failures []error
	for _, a := range agents {
		c, err := plan(a)
		if err == nil && !t.dryRun && !c.IsNone() {
			err = s.apply(ctx, c)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", a.Name, err))
			continue
		}
		if c.IsNone() {
			s.show("%s: nothing changed: %s %s", a.Name, unchanged, c.Path)
		} else {
			s.show("%s: %s %s", a.Name, t.verb(c), c.Path)
		}
		for _, line := range c.Diff() {
			s.show("  %s", line)
		}
		for _, step := range c.Steps {
			s.show("  * %s", step)
		}
	}
	return errors.Join(failures...)
}

func (t *hookTarget) verb(c install.Change) string {
	verb := "change"
	if c.Before == nil {
		verb = "create"
	} else if c.After == nil {
		verb = "remove"
	}
	if t.dryRun {
		return "would " + verb
	}
	return verb + "d"
}

func (s Streams) apply(ctx context.Context, c install.Change) error {
	if c.After == nil {
		return os.Remove(c.Path)
	}
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o750); err != nil {
		return err
	}
	return s.output(ctx, c.Path, func(file io.Writer) error {
		_, err := file.Write(c.After)
		return err
	})
}

// show writes a line to standard output, made plain as by say.
func (s Streams) show(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Out, redact.Plain(redact.Secrets(fmt.Sprintf(format, args...))))
}

// command returns this program's path, and the flags in a form that holds in any folder.
func (f *hookFlags) command() (program string, flags []string, err error) {
	if f.observe {
		flags = append(flags, "--observe")
	}
	if f.contract != "" {
		name, err := installedContract(f.contract)
		if err != nil {
			return "", nil, err
		}
		flags = append(flags, "--contract", name)
	}
	if f.ledger != "" {
		location, err := installedLedger(f.ledger)
		if err != nil {
			return "", nil, fmt.Errorf("--ledger: %w", err)
		}
		flags = append(flags, "--ledger", location)
	}
	if program, err = os.Executable(); err == nil {
		program, err = install.Program(program, os.Args[0])
	}
	return program, flags, err
}

func installedContract(name string) (string, error) {
	if _, err := contract.Load(name); err != nil || name == contract.Default || name == contract.Strict {
		return name, err
	}
	return filepath.Abs(name)
}

func installedLedger(location string) (string, error) {
	if !sqlstore.IsPostgres(location) {
		if strings.Contains(location, "://") || strings.Contains(location, "password=") {
			return "", errors.New("a ledger is a file's path or a postgres:// URL")
		}
		return filepath.Abs(location)
	}
	// A password with raw punctuation defeats a URL parser, so any colon before the last @ counts.
	_, address, _ := strings.Cut(location, "://")
	user := address[:strings.LastIndex(address, "@")+1]
	decoded, err := url.QueryUnescape(address)
	if err != nil || strings.Contains(user, ":") || strings.Contains(strings.ToLower(decoded), "password=") {
		return "", errors.New("a password does not belong in an agent's settings; leave it out of the URL, and put it in ~/.pgpass")
	}
	return location, nil
}
