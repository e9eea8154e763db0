package cond

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// To CEL, "500" is not 500, "true" is not true, and "1000" is less than "500". A tool may well see them otherwise.
// The comparisons here give an error wherever the two views could differ.

// MayHold reports whether the condition is anything but certainly false.
func (e *Expression) MayHold(v Variables) bool { return !e.isCertainly(types.False, v) }

// MustHold reports whether the condition is certainly true.
func (e *Expression) MustHold(v Variables) bool { return e.isCertainly(types.True, v) }

func (e *Expression) isCertainly(want types.Bool, v Variables) bool {
	program, err := e.unambiguous()
	if err != nil {
		return false
	}
	value, _, err := program.Eval(v.activation(asError))
	return err == nil && value == want
}

func unambiguousComparisons() map[string]func(a, b ref.Val) ref.Val {
	return map[string]func(a, b ref.Val) ref.Val{
		operators.Equals:        equal,
		operators.NotEquals:     func(a, b ref.Val) ref.Val { return not(equal(a, b)) },
		operators.Less:          less,
		operators.Greater:       func(a, b ref.Val) ref.Val { return less(b, a) },
		operators.LessEquals:    func(a, b ref.Val) ref.Val { return not(less(b, a)) },
		operators.GreaterEquals: func(a, b ref.Val) ref.Val { return not(less(a, b)) },
		operators.In:            isIn,
	}
}

const unambiguousPrefix = "unambiguous"

var unambiguousEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	var functions []cel.EnvOption
	for operator, compare := range unambiguousComparisons() {
		name, operands := unambiguousPrefix+operator, []*cel.Type{cel.DynType, cel.DynType}
		functions = append(functions, cel.Function(name, cel.Overload(name, operands, cel.BoolType, cel.BinaryBinding(compare))))
	}
	return env.Extend(functions...)
})

func compileUnambiguous(source string) (cel.Program, error) {
	env, err := unambiguousEnvironment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	factory, comparisons := ast.NewExprFactory(), unambiguousComparisons()
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if call := e.AsCall(); comparisons[call.FunctionName()] != nil {
			e.SetKindCase(factory.NewCall(e.ID(), unambiguousPrefix+call.FunctionName(), call.Args()...))
		}
	}))
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(checked, cel.CostLimit(costLimit))
}

func inDoubt() ref.Val { return types.NewErr("the values can be compared in two ways") }

func not(v ref.Val) ref.Val {
	if b, known := v.(types.Bool); known {
		return !b
	}
	return v
}

func equal(a, b ref.Val) ref.Val {
	if types.IsError(a) || types.IsError(b) {
		return inDoubt()
	}
	exact := types.Equal(a, b)
	if a.Type() == b.Type() || a == types.NullValue || b == types.NullValue {
		return exact
	}
	// Tools differ on which texts and numbers are true.
	if a.Type() == types.BoolType || b.Type() == types.BoolType {
		return inDoubt()
	}
	if order, numbers := compareAsNumbers(a, b); numbers && exact != types.Bool(order == 0) {
		return inDoubt()
	}
	return exact
}

func less(a, b ref.Val) ref.Val {
	comparer, ordered := a.(traits.Comparer)
	if !ordered {
		return inDoubt()
	}
	exact, known := comparer.Compare(b).(types.Int)
	if !known {
		return inDoubt()
	}
	if order, numbers := compareAsNumbers(a, b); numbers && (order < 0) != (exact < 0) {
		return inDoubt()
	}
	return types.Bool(exact < 0)
}

func isIn(item, collection ref.Val) ref.Val {
	members, iterable := collection.(traits.Iterable)
	if !iterable {
		return inDoubt()
	}
	var found ref.Val = types.False
	for next := members.Iterator(); next.HasNext() == types.True && found != types.True; {
		if same := equal(item, next.Next()); same != types.False {
			found = same
		}
	}
	return found
}

// compareAsNumbers reports false unless each value is a number or spells one.
func compareAsNumbers(a, b ref.Val) (order int, numbers bool) {
	x, y := numberOf(a), numberOf(b)
	if x == nil || y == nil {
		return 0, false
	}
	return x.Cmp(y), true
}

func numberOf(value ref.Val) *big.Float {
	switch v := value.(type) {
	case types.Int:
		return new(big.Float).SetInt64(int64(v))
	case types.Uint:
		return new(big.Float).SetUint64(uint64(v))
	case types.Double:
		if !math.IsNaN(float64(v)) {
			return big.NewFloat(float64(v))
		}
	case types.String:
		text := strings.TrimSpace(string(v))
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return numberOf(types.Int(n))
		}
		if f, err := strconv.ParseFloat(text, 64); err == nil || errors.Is(err, strconv.ErrRange) {
			return numberOf(types.Double(f))
		}
	}
	return nil
}
