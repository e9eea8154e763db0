package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/offline/report"
)

func (a *auditor) bindOpen(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.open, "open", false, "write the HTML report, to --output or a temporary file, and show it in the browser")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return a.preparePage(cmd) }
}

// preparePage makes the report a page that a browser can be given. A temporary one is in a folder that only its user can read.
func (a *auditor) preparePage(cmd *cobra.Command) error {
	if !a.open {
		return nil
	}
	if (cmd.Flags().Changed("format") && a.reportFormat != report.HTML) || a.outputPath == "-" {
		return usageError(cmd, errors.New("--open shows an HTML file, so it goes with no other --format, and not with --output -"))
	}
	a.reportFormat = report.HTML
	if a.outputPath != "" {
		return nil
	}
	folder, err := os.MkdirTemp("", "setback-report-")
	a.outputPath = filepath.Join(folder, "report.html")
	return err
}

// openPage only warns if there is no browser, since the page has been written.
func (a *auditor) openPage(ctx context.Context) {
	if !a.open {
		return
	}
	path, err := filepath.Abs(a.outputPath)
	a.say("the report is at %s", path)
	if chosen := os.Getenv("BROWSER"); err == nil && chosen != "" {
		// It may be one for the terminal.
		show := exec.CommandContext(ctx, chosen, path) //nolint:gosec // The user names the browser.
		show.Stdin = os.Stdin
		show.Stdout, show.Stderr = a.Out, a.Err
		err = show.Run()
	} else if err == nil {
		err = browser.OpenFile(path)
	}
	if err != nil {
		a.say("warning: no browser was started: %v", err)
	}
}
