package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/setback-dev/setback/internal/offline/report"
)

// checkOutput refuses, before any work is done, a file that cannot be written or is one of the inputs.
func checkOutput(path string, inputs []string) error {
	if path == "" || path == "-" {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	target, err := os.Stat(path)
	if err == nil && target.IsDir() {
		return fmt.Errorf("cannot write %s: it is a folder", path)
	}
	for _, input := range inputs {
		if info, missing := os.Stat(input); err == nil && missing == nil && os.SameFile(info, target) {
			return fmt.Errorf("cannot write %s: it is also an input", path)
		}
	}
	return nil
}

// output writes to a file, or for "" or "-" to standard output.
func (s Streams) output(ctx context.Context, path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(interruptible{ctx, s.Out})
	}
	err := replaceFile(path, func(file io.Writer) error { return write(interruptible{ctx, file}) })
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

type interruptible struct {
	ctx context.Context
	out io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.out.Write(p)
}

// replaceFile puts the new content in place in one step, so that a failure leaves the earlier file whole.
func replaceFile(path string, write func(io.Writer) error) error {
	earlier, missing := os.Stat(path)
	if missing == nil && !earlier.Mode().IsRegular() {
		// A device or a pipe cannot be replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temporary := filepath.Join(filepath.Dir(path), ".setback-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // The umask decides, as for any file that a user asks for.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary) }()
	if missing == nil {
		err = file.Chmod(earlier.Mode().Perm())
	}
	if err == nil {
		err = write(file)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// style chooses colour only for a terminal, and honours NO_COLOR.
func (s Streams) style(format, path string) report.Options {
	opts := report.Options{Format: format, Version: currentVersion()}
	if path == "" || path == "-" {
		opts.Width = terminalWidth(s.Out)
		opts.Colour = opts.Width > 0 && os.Getenv("NO_COLOR") == ""
	}
	return opts
}
