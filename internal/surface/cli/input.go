package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/setback-dev/setback/internal/format"
)

const pathsArgument = "one or more files or folders, or - for standard input"

// inputFlags are those of every command that reads traces.
type inputFlags struct {
	format, runKey string
	// fewNotes keeps what is said of the input from pushing a short report off the screen.
	fewNotes bool
}

func (f *inputFlags) bind(cmd *cobra.Command) {
	choiceFlag(cmd, &f.format, "input-format", "name", format.Names(), "read only this format, instead of detecting it")
	cmd.Flags().StringVar(&f.runKey, "run-key", "", "join the traces whose spans share this `ATTRIBUTE` into one run, such as gen_ai.conversation.id")
}

// pathsOrPipe lets a command in a pipeline go without a path.
func pathsOrPipe(s Streams) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if isDevice(s.In) {
			return needs(1, -1, pathsArgument)(cmd, args)
		}
		return nil
	}
}

// isDevice reports whether an input is a terminal, the null device, or closed.
func isDevice(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

// areSmallFiles reports whether the paths are files that take only a moment to read.
func areSmallFiles(paths []string) bool {
	const small = 256 << 10
	var total int64
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return false
		}
		total += info.Size()
		if total > small {
			return false
		}
	}
	return len(paths) > 0
}

// read calls a reader with the options for paths, showing progress meanwhile and what went wrong afterwards.
func (f *inputFlags) read(s Streams, paths []string, reader func(format.Options) (format.Tally, error)) error {
	if len(paths) == 0 {
		paths = []string{format.Stdin}
	}
	opts := format.Options{Paths: paths, Stdin: s.In, Format: f.format, RunKey: f.runKey}
	bar := &progress{out: s.Err, showFrom: time.Now().Add(patience)}
	if terminalWidth(s.Err) > 0 {
		opts.Progress = bar.add
	}
	tally, err := reader(opts)
	bar.finish()
	mostWarnings, mostErrors := 50, len(tally.Errors)
	if f.fewNotes {
		mostWarnings, mostErrors = 3, min(mostErrors, 3)
	}
	for _, note := range tally.Warnings[:min(len(tally.Warnings), mostWarnings)] {
		s.say("warning: %s: %s", nameOf(note.Path), note.Message)
	}
	if extra := len(tally.Warnings) - mostWarnings; extra > 0 {
		s.say("warning: and %d more; --format json lists them", extra)
	}
	for _, note := range tally.Errors[:mostErrors] {
		s.say("cannot read %s: %s", nameOf(note.Path), note.Message)
	}
	if extra := len(tally.Errors) - mostErrors; extra > 0 {
		s.say("cannot read %d more; --all lists them", extra)
	}
	return err
}

func nameOf(paths ...string) string {
	if name := strings.Join(paths, ", "); name != "" && name != format.Stdin {
		return name
	}
	return "standard input"
}

// noRuns explains an input in which nothing was found.
func noRuns(paths []string, tally format.Tally) error {
	switch where := nameOf(paths...); {
	case len(tally.Errors) > 0:
		return errUnreadable
	case tally.PassedOver > 0:
		return fmt.Errorf("no runs were found in %s; files passed over as not traces: %d", where, tally.PassedOver)
	default:
		return fmt.Errorf("no runs were found in %s", where)
	}
}

func unreadable(tally format.Tally) error {
	if len(tally.Errors) > 0 {
		return errUnreadable
	}
	return nil
}

// terminalWidth is 0 for anything that is not a terminal.
func terminalWidth(w io.Writer) int {
	const usual = 80
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return usual
}

func openWith[T any](path string, read func(io.Reader) (T, error)) (value T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer func() { _ = file.Close() }()
	return read(file)
}
