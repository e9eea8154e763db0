// Package cond compiles and evaluates the CEL expressions of a contract.
package cond

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/setback-dev/setback/internal/base/words"
)

// Variables is what an expression can see.
type Variables struct {
	Tool, Class string
	Attempts    int
	// Args and Result are decoded JSON, in which a number that no int64 or float64 holds is a json.Number.
	Args, Result any
}

var names = []string{"args", "result", "tool", "error_class", "attempts"}

// Building the environment takes milliseconds, so only a contract with conditions pays for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("args", cel.DynType), cel.Variable("result", cel.DynType), cel.Variable("tool", cel.StringType),
		cel.Variable("error_class", cel.StringType), cel.Variable("attempts", cel.IntType),
		cel.CrossTypeNumericComparisons(true),
	)
})

// costLimit stops an expression that loops over a huge result.
const costLimit = 1_000_000

// Expression is compiled CEL. It is safe for concurrent use.
type Expression struct {
	Source  string
	program cel.Program
	// unambiguous is the same program with the comparisons that MayHold needs.
	unambiguous func() (cel.Program, error)
	// variables has the names that it reads.
	variables map[string]bool
	reading   reading
}

// Condition compiles an expression that must be true or false.
func Condition(source string) (*Expression, error) { return compile(source, true) }

// Value compiles an expression of any type.
func Value(source string) (*Expression, error) { return compile(source, false) }

var (
	quotedText = words.Pattern(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
	// YAML may fold several lines into one, and the first comment then takes in the rest.
	swallowingComment = words.Pattern(`[^\s/][ \t]*//.*(&&|\|\|)`)
)

func compile(source string, boolean bool) (*Expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	code := quotedText().ReplaceAllString(source, `""`)
	if strings.ContainsAny(code, "‘’“”„") && !strings.Contains(code, "//") {
		return nil, errors.New(`it has curly quotes; type straight ones, " or '`)
	}
	if swallowingComment().MatchString(code) {
		return nil, errors.New("all that follows the // is a comment, its && or || included; remove the comment, or keep the line breaks with | in place of >")
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		problem := issues.Errors()[0].Message
		if rest, found := strings.CutPrefix(problem, "undeclared reference to '"); found {
			name, _, _ := strings.Cut(rest, "'")
			problem = fmt.Sprintf("unknown name %q; did you mean %q?", name, words.Nearest(name, names))
		}
		return nil, errors.New(problem)
	}
	if kind := ast.OutputType(); boolean && !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, not true or false", kind)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	e := &Expression{Source: source, program: program, variables: map[string]bool{}, reading: readingOf(ast.NativeRep().Expr())}
	e.unambiguous = sync.OnceValues(func() (cel.Program, error) { return compileUnambiguous(source) })
	for _, reference := range ast.NativeRep().ReferenceMap() {
		e.variables[reference.Name] = true
	}
	return e, nil
}

// Reads reports whether the expression uses a variable. One that is nil uses none.
func (e *Expression) Reads(variable string) bool { return e != nil && e.variables[variable] }

func (v Variables) activation(read adapter) map[string]any {
	return map[string]any{
		"args": read.NativeToValue(v.Args), "result": read.NativeToValue(v.Result),
		"tool": v.Tool, "error_class": v.Class, "attempts": v.Attempts,
	}
}

// Eval returns the expression's value. A field that is not there is an error.
func (e *Expression) Eval(v Variables) (any, error) {
	value, _, err := e.program.Eval(v.activation(asLongNumber))
	if err != nil || value == types.NullValue {
		return nil, err
	}
	return value.Value(), nil
}

// JSON returns the expression's value in a form that encoding/json can write.
func (e *Expression) JSON(v Variables) (any, error) {
	value, err := e.Eval(v)
	return toNative(value), err
}

// toNative unwraps the lists and maps that an expression builds itself.
func toNative(value any) any {
	switch v := value.(type) {
	case ref.Val:
		if v == types.NullValue {
			return nil
		}
		return toNative(v.Value())
	case []ref.Val:
		list := make([]any, len(v))
		for i := range v {
			list[i] = toNative(v[i])
		}
		return list
	case map[ref.Val]ref.Val:
		object := map[string]any{}
		for name, field := range v {
			object[fmt.Sprint(name.Value())] = toNative(field)
		}
		return object
	}
	return value
}

// Holds reports whether the condition is true. One that is nil or cannot be evaluated is not.
func (e *Expression) Holds(v Variables) bool {
	if e == nil {
		return false
	}
	value, _, err := e.program.Eval(v.activation(asNearestDouble))
	return err == nil && value == types.True
}
