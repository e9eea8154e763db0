package shell

import "testing"

// powerShellLines maps each line to one that does the same in a POSIX shell.
var powerShellLines = map[string]string{
	`npm test`:              `npm test`,
	`rg FIXME src\ 2>$null`: `rg FIXME src 2>/dev/null`,
	`Set-Location "C:\My App\"; npm.cmd test`:   `cd app; npm test`,
	`$env:CI = '1'; go test ./... -run TestA`:   `export CI=1; go test ./... -run TestA`,
	`& 'C:\Program Files\Git\git.exe' status`:   `git status`,
	`.\gradlew.bat test`:                        `./gradlew test`,
	`$out = go vet ./...`:                       `go vet ./...`,
	"go build `\n  ./cmd/x # it's quick\nls":    `go build ./cmd/x; ls`,
	`npm ci && npm run build > build.log`:       `npm ci && npm run build > build.log`,
	`git commit -m "say ` + "`" + `"hi; rm x"`:  `git commit -m x`,
	"@'\nimport os; print(1)\n'@ | python -":    `echo x | python -`,
	`pytest 2>&1 | select -Last 5`:              `pytest 2>&1 | select-object -Last 5`,
	`(Get-Content a.txt).Count`:                 `get-content a.txt`,
	`pytest; if($LASTEXITCODE -ne 0){ exit 1 }`: `pytest; echo; exit 1`,
	`try { make lint } catch { Write-Host no }`: `make lint; write-host no`,
}

func TestPowerShellIsReadAsTheSameCommands(t *testing.T) {
	for line, posix := range powerShellLines {
		want := sketch(posix)
		if got := sketch(powerShell.translate(line)); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
		if got := sketch(Join([]string{`C:\Program Files\PowerShell\7\pwsh.exe`, "-NoProfile", "-command", line})); got != want {
			t.Errorf("under pwsh: %s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestPowerShellIsKnownWithoutItsWrapper(t *testing.T) {
	for line, want := range map[string]string{
		`$files = rg --files; npm test`:                  "rg/search masked; npm test/test",
		`& "C:\Go\bin\go.exe" vet`:                       "go vet/lint",
		`Set-Location C:\app; pytest 2>$null`:            "cd/setting masked; pytest/test quiet",
		`foreach ($f in $all) { Get-Content $f }`:        "echo/trivial masked; get-content/read",
		`$EDITOR notes.txt`:                              "$editor/other",
		`curl -H Set-Cookie -o a example.com; ls $(pwd)`: "curl/read masked writes[a]; ls/lookup",
		"cat <<'END'\nGet-Content a\nEND":                "cat/read",
	} {
		if got := sketch(line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestCmdIsSetAside(t *testing.T) {
	for line, posix := range map[string]string{
		`cmd.exe /c "npm test"`:                        `npm test`,
		`cmd /d /s /C npm run lint`:                    `npm run lint`,
		`cmd /c 'cd /d app && call mvnw.cmd test'`:     `cd app && mvnw test`,
		`cmd /c 'findstr x a.txt 2>NUL & git status'`:  `findstr x a.txt 2>/dev/null; git status`,
		`cmd /c "echo it's a ^& b"`:                    `echo x`,
		`powershell -Command "cmd /c 'go test ./...'"`: `go test ./...`,
	} {
		if got, want := sketch(line), sketch(posix); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestAPowerShellFileIsAScriptThatIsRun(t *testing.T) {
	if got := Parse(`pwsh -ExecutionPolicy Bypass -File deploy.ps1 -c prod`).Segments[0]; got.Script != "deploy.ps1" || got.Role != Run {
		t.Errorf("got %+v", got)
	}
}

func FuzzWindows(f *testing.F) {
	for line := range powerShellLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, d := range []*dialect{powerShell, cmdExe} {
			for _, s := range Parse(d.translate(line)).Segments {
				if len(s.Words) == 0 {
					t.Errorf("%q has a segment of no words", line)
				}
			}
		}
	})
}
