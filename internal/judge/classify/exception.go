package classify

import (
	_ "embed"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Exception is what a client knows of one that a tool's function raised.
type Exception struct {
	// Types names its classes, and those of its causes.
	Types []string
	// Method is that of the HTTP request that failed. Redirected and Retried mean that a library had sent another before it.
	Method              string
	Redirected, Retried bool
	// WritesSent counts the attempt's HTTP requests that left, other than GETs and HEADs. It is 0 if the client cannot see them.
	WritesSent uint32
}

// Read returns the exception's class and the fate of the tool's request; either is zero if nothing shows it.
// status is that of the HTTP reply that the exception carries, or 0. A status says more than a type.
func (e Exception) Read(status int) (class failure.Class, fate contract.Fate) {
	if status == 0 {
		class, fate = readExceptionTypes(e.Types)
	}
	switch {
	case e.Retried, fate == contract.Unanswered, e.followsAnotherWrite(fate):
		return class, contract.Unanswered
	case e.mayFollowTheWrite():
		return class, contract.Accepted
	}
	return class, fate
}

// followsAnotherWrite reports whether a request that may have had an effect left before the one that failed.
func (e Exception) followsAnotherWrite(fate contract.Fate) bool {
	if fate == contract.Unsent {
		return e.WritesSent > 0
	}
	return e.WritesSent > 1
}

// mayFollowTheWrite reports whether the request that failed was not the write, which may have gone before it.
func (e Exception) mayFollowTheWrite() bool {
	return e.Redirected || e.Method == http.MethodGet || e.Method == http.MethodHead
}

func readExceptionTypes(types []string) (failure.Class, contract.Fate) {
	for _, known := range exceptionTypes() {
		if slices.Contains(types, known.name) {
			return known.class, known.fate
		}
	}
	return "", 0
}

type exceptionType struct {
	name  string
	class failure.Class
	fate  contract.Fate
}

//go:embed exception.txt
var exceptionSource string

var exceptionTypes = sync.OnceValue(func() (table []exceptionType) {
	fates := map[string]contract.Fate{"unsent": contract.Unsent, "unanswered": contract.Unanswered}
	words.Sections(exceptionSource, func(_ int, label, name string) {
		class, fate, _ := strings.Cut(label, " ")
		table = append(table, exceptionType{name, failure.Class(class), fates[fate]})
	})
	return table
})
