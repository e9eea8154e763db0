package cond

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// reading is what an expression takes from args.
type reading struct {
	// whole is the argument that the expression merely passes on, or "".
	whole string
	// names has the arguments that it picks by name. unnamed means that it also uses args in some other way.
	names   []string
	unnamed bool
	// fields has the names that it picks from anything, at any depth.
	fields []string
}

func readingOf(root ast.Expr) (r reading) {
	uses := 0
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.AsIdent() == "args" {
			uses++
		}
		if text, isText := e.AsLiteral().(types.String); isText {
			r.fields = append(r.fields, string(text))
		}
		from, name := pick(e)
		if from == nil {
			return
		}
		r.fields = append(r.fields, name)
		if from.AsIdent() != "args" {
			return
		}
		r.names = append(r.names, name)
		if e == root && !e.AsSelect().IsTestOnly() {
			r.whole = name
		}
	}))
	r.unnamed = uses > len(r.names)
	return r
}

// pick takes apart from.name and from["name"]. For anything else, from is nil.
func pick(e ast.Expr) (from ast.Expr, name string) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName()
	}
	if call := e.AsCall(); call.FunctionName() == operators.Index {
		if text, isText := call.Args()[1].AsLiteral().(types.String); isText {
			return call.Args()[0], string(text)
		}
	}
	return nil, ""
}

// Argument returns the name of the argument that the expression passes on unchanged, or "".
func (e *Expression) Argument() string { return e.reading.whole }

// ReadsOnly reports whether the expression is sure to use no other arguments than these.
func (e *Expression) ReadsOnly(arguments []string) bool {
	return !e.reading.unnamed && !slices.ContainsFunc(e.reading.names, func(name string) bool { return !slices.Contains(arguments, name) })
}

// SpellsOtherwise reports whether the expression looks for this name in another letter case, and so misses it.
func (e *Expression) SpellsOtherwise(name string) bool {
	fields := e.reading.fields
	return !slices.Contains(fields, name) && slices.ContainsFunc(fields, func(field string) bool { return strings.EqualFold(field, name) })
}
