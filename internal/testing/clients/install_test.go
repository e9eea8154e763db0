//go:build linux

package clients

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

var install = flag.Bool("install", false, "build and install the packages, which needs PyPI and npm")

// newcomer has an empty folder, and no Go on the path.
type newcomer struct {
	*testing.T
	folder, path string
}

func newNewcomer(t *testing.T) *newcomer {
	tools := t.TempDir()
	// pnpm's launchers are shell scripts.
	for _, program := range []string{nodeProgram, "dirname", "sed", "uname"} {
		if err := os.Symlink(must(exec.LookPath(program)), filepath.Join(tools, filepath.Base(program))); err != nil {
			t.Fatal(err)
		}
	}
	return &newcomer{t, t.TempDir(), tools}
}

// do runs a command that may use Go.
func do(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	cmd := in(folder, program, args...)
	cmd.Env = cleanEnvironment(t.TempDir())
	out, err := run(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (n *newcomer) try(program string, args ...string) (string, error) {
	cmd := in(n.folder, "/usr/bin/env", append([]string{program}, args...)...)
	cmd.Env = append(cleanEnvironment(filepath.Join(n.folder, "state")), "PATH="+n.path)
	return run(cmd)
}

func (n *newcomer) pipInstall(what ...string) {
	environment := n.TempDir()
	do(n.T, n.folder, pythonProgram, "-m", "venv", environment)
	do(n.T, n.folder, filepath.Join(environment, "bin/pip"), append([]string{"install", "-q"}, what...)...)
	n.path = filepath.Join(environment, "bin")
	n.followREADME("python", "python", "refund.py")
}

func (n *newcomer) npmInstall(what ...string) {
	do(n.T, n.folder, "npm", append([]string{"install", "--prefix", ".", "--no-audit", "--no-fund"}, what...)...)
	n.useNodeModules()
}

func (n *newcomer) useNodeModules() {
	n.path += ":" + filepath.Join(n.folder, "node_modules/.bin")
	n.followREADME("js", "node", "refund.mjs")
}

func (n *newcomer) followREADME(language, interpreter, program string) {
	readme := must(os.ReadFile(filepath.Join(root, "README.md")))
	for name, kind := range map[string]string{"recovery.yaml": "yaml", program: language} {
		block := regexp.MustCompile("(?s)```" + kind + "\n(.*?)```").FindSubmatch(readme)[1]
		if err := os.WriteFile(filepath.Join(n.folder, name), block, 0o600); err != nil {
			n.Fatal(err)
		}
	}
	if _, err := n.try(interpreter, program); err == nil || !strings.Contains(err.Error(), "signal: killed") {
		n.Fatalf("the first run should be killed: %v", err)
	}
	for range 2 {
		if said, err := n.try(interpreter, program); err != nil || said != "" {
			n.Fatalf("a later run: %v %s", err, said)
		}
	}
	if paid, err := os.ReadFile(filepath.Join(n.folder, "A-4711.txt")); string(paid) != "paid\n" {
		n.Errorf("the payments are %q: %v", paid, err)
	}
	if effects, err := n.try("setback", "ledger", "effects"); !strings.Contains(effects, "occurred") {
		n.Errorf("the ledger: %v %s", err, effects)
	}
	// This also shows that an exit status comes through.
	if said, err := n.try("setback", "audit", filepath.Join(root, "examples/traces"), "--fail-on", "high"); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		n.Errorf("the audit: %v %s", err, said)
	}
}

// freshClone has the files as they stand, committed or not, and nothing that has been built.
func freshClone(t *testing.T) string {
	clone := t.TempDir()
	do(t, root, "sh", "-c", `git ls-files -co --exclude-standard -z | tar -c --null --ignore-failed-read -T - | tar -x -C "$0"`, clone)
	do(t, clone, "sh", "-c", "git init -q -b main && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm test")
	return clone
}

func only(t *testing.T, pattern string) string {
	found := must(filepath.Glob(pattern))
	if len(found) != 1 {
		t.Fatalf("%s matches %v", pattern, found)
	}
	return found[0]
}

func TestInstall(t *testing.T) {
	if !*install {
		t.Skip("this needs the network, and so the flag -install, which .ci/run gives")
	}
	clone, packages := freshClone(t), t.TempDir()
	t.Run("packed from a clone", func(t *testing.T) {
		do(t, clone+"/clients/typescript", "sh", "-c", "npm ci && npm pack")
		newNewcomer(t).npmInstall(only(t, clone+"/clients/typescript/*.tgz"))
	})
	t.Run("a release", func(t *testing.T) {
		program := clone + "/clients/typescript/bin/setback"
		do(t, clone, pythonProgram, "clients/package.py", packages, "1.2.3-snapshot")
		do(t, clone, pythonProgram, "clients/package.py", packages, "1.2.3-snapshot", "linux_"+runtime.GOARCH, program)
		newNewcomer(t).pipInstall("--no-index", only(t, packages+"/setback-1.2.3.dev0-py3-none-manylinux*.whl"))
		// No registry is asked for the other platforms' packages, which are not published.
		newNewcomer(t).npmInstall("--offline", only(t, packages+"/setback-1.2.3*.tgz"), only(t, packages+"/setback-dev-linux-*.tgz"))
	})
	t.Run("pip from a clone", func(t *testing.T) { newNewcomer(t).pipInstall(clone + "/clients/python") })
	t.Run("pip from git", func(t *testing.T) { newNewcomer(t).pipInstall("git+file://" + clone + "#subdirectory=clients/python") })
	// npm itself installs only from the top of a repository.
	t.Run("pnpm from git", func(t *testing.T) {
		n := newNewcomer(t)
		source := "git+file://" + clone + "#" + strings.TrimSpace(do(t, clone, "git", "rev-parse", "HEAD")) + "&path:clients/typescript"
		do(t, n.folder, "npx", "--yes", "pnpm@10", "add", "--allow-build=setback@"+source, source)
		n.useNodeModules()
	})
}
