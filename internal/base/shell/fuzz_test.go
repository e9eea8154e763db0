package shell

import (
	"fmt"
	"testing"
)

var plainLines = []string{
	`git status --short`,
	`cd api && go test ./... -run 'TestA|TestB' 2>&1 | tail -20`,
	`make fmt; make lint || true && echo "done: \"\$\\" > out.txt`,
	`grep -rn "a\|b" src/*.go --include='*.go' 2>/dev/null | sort | head -5; ls`,
	`set -eo pipefail; npm test | tee log; npm run build >build.log 2>&1`,
	"git commit -m \"First line\n\nSécond line\"",
	`bash -lc 'pytest -k slow | tail' | grep passed`,
	`a | b || c | d && e`,
	"cat > fix.py <<'END'\nprint('it\\'s $1')\nEND\npython fix.py\n",
	"cd src && sh << 'EOF'\nmake | tail\nEOF",
	"python - <<'PY'\nPY",
}

var otherLines = []string{
	"cat > fix.py <<END\nprint($n)\nEND\npython fix.py",
	"cat <<'END' > fix.py\nEND", "cat <<'END'\nENDING\nEND", "cat <<'END'\nnever closed", "a &&\nb",
	`for f in *.go; do gofmt -l "$f"; done`,
	`X=1 env Y=2 timeout 5 ./run "$(date)" &`,
	`if ! command -v jq; then (cd /; exit 1); fi`,
	`echo "unclosed`,
	`a ;; b`, `a |& b`, `a >> b`, `a &&`, `> x`, `a 12>x`, `time a`, ``,
}

func TestShortCutTakesOnlyPlainLines(t *testing.T) {
	for _, line := range plainLines {
		if plainCommands(line, nil) == nil {
			t.Errorf("%q needs the full parser", line)
		}
	}
	for _, line := range otherLines {
		if plainCommands(line, nil) != nil {
			t.Errorf("%q was taken as plain", line)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, line := range append(plainLines, otherLines...) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		script, full := parsePOSIX(line), &walker{alwaysParse: true}
		full.source(line, scope{})
		if got, want := fmt.Sprintf("%+v", script), fmt.Sprintf("%+v", full.script); got != want {
			t.Errorf("%q: the short cut differs from the parser:\n%s\n%s", line, got, want)
		}
		for _, s := range script.Segments {
			if len(s.Words) == 0 || s.Role == "" {
				t.Errorf("%q has an empty segment: %+v", line, s)
			}
		}
	})
}
