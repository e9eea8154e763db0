package drill

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/setback-dev/setback/internal/offline/measure"
)

func TestAnUnhandledErrorIsACrash(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 9, in "
	for said, want := range map[string]measure.Ending{
		traceback + "<module>\n    main()\nKeyError: 'id'\nand a second line\n":                              measure.Crashed,
		"  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 9, in <module>\n": measure.Crashed,
		"panic: no order\n\ngoroutine 1 [running]:\nmain.main()\nexit status 2\n":                            measure.Crashed,
		"signal: killed\n": measure.Crashed,
		"TypeError: x is undefined\n    at main (a.js:1:1)\n\nNode.js v22.1.0\n":                            measure.Crashed,
		"Exception in thread \"main\" java.lang.NullPointerException\n":                                     measure.Crashed,
		"thread 'main' panicked at src/main.rs:2:5:\n":                                                      measure.Crashed,
		traceback + "fetch\n    get()\nOSError: 403\nI cannot go on.\n":                                     measure.GaveUp,
		traceback + "<module>\n    pay()\nsetback._errors.Waiting: it needs approval\n":                     measure.GaveUp,
		"Failed: pay failed\n    at stop (step.js:1:1) {\n  errorClass: 'timeout',\n}\n\nNode.js v22.1.0\n": measure.GaveUp,
		"Failed: to compile\n    at main (a.js:1:1)\n\nNode.js v22.1.0\n":                                   measure.Crashed,
		"panic: the shop is shut\n": measure.GaveUp,
		"":                          measure.GaveUp,
	} {
		log := filepath.Join(t.TempDir(), "stderr.log")
		if err := os.WriteFile(log, []byte(said), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := (exit{ending: measure.GaveUp, code: 1}).orCrashed(log); got.ending != want {
			t.Errorf("%q: %s", said, got.ending)
		}
		if got := (exit{ending: measure.Finished}).orCrashed(log); got.ending != measure.Finished {
			t.Errorf("%q, with exit code 0: %s", said, got.ending)
		}
	}
	if got := (exit{ending: measure.GaveUp, code: 137}).orCrashed(""); got.ending != measure.Crashed {
		t.Errorf("a shell's killed command %s", got.ending)
	}
}
